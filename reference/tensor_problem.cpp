#include "reference/tensor_problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/activation_problem.h"

namespace lanewise::reference {
namespace {

constexpr float kEpsilon = 1e-3F;

Sizes with_last(Sizes sizes, int64_t last) {
  if (!sizes.empty()) sizes.back() = last;
  return sizes;
}

void hide_some(StridedTensor& mask, Random& random) {
  for (float& x : mask.storage) {
    if (random.one_in(6) && !std::isnan(x)) x = -INFINITY;
  }
}

// A weighted mean of `values`. A score's error becomes a relative error in its weight.
Expected mix(const std::vector<Expected>& scores, const std::vector<double>& values) {
  double peak = -INFINITY;
  double worst = 0;
  for (const Expected& score : scores) {
    peak = std::max(peak, score.value);
    if (std::isfinite(score.value)) worst = std::max(worst, score.magnitude);
  }
  if (std::isinf(peak)) return {0, 0};
  double total = 0;
  Expected sum{0, 0};
  for (size_t j = 0; j < scores.size(); ++j) {
    const double weight = std::exp(scores[j].value - peak);
    total += weight;
    sum = {sum.value + weight * values[j], sum.magnitude + weight * std::abs(values[j])};
  }
  return {sum.value / total, sum.magnitude / total * (1 + worst / 2)};
}

}  // namespace

TensorProblem::TensorProblem(TensorCall call, int64_t size, Random& random, int64_t compute)
    : call_(call) {
  settings_.compute = compute;
  if (random.one_in(2)) settings_.scale = 0.375F;
  if (call == TensorCall::kAttention) {
    draw_attention(size, random);
    return;
  }
  const Sizes sizes = random_sizes(size, random);
  const bool keeps_rows = call != TensorCall::kCopy && call != TensorCall::kBinary;
  output_ = {sizes, keeps_rows, random};
  inputs[0] = {sizes, keeps_rows, random};
  if (random.one_in(2))
    settings_.activation = sample_activation(random.between(1, LW_ACTIVATION_GELU_TANH));
  if (call == TensorCall::kBinary) {
    settings_.variant = random.between(0, LW_BINARY_DIVIDE);
    inputs[1] = {shrunk(sizes, 0, random), false, random};
    if (random.one_in(2)) std::swap(inputs[0], inputs[1]);
  } else if (call == TensorCall::kSoftmax || call == TensorCall::kNorm) {
    settings_.variant = random.between(0, LW_NORM_RMS);
    if (random.one_in(2)) inputs[1] = {shrunk(sizes, 1, random), true, random};
    if (call == TensorCall::kSoftmax) hide_some(inputs[1], random);
  }
  for (size_t i = 2; i < 4 && (call == TensorCall::kScaleShift || call == TensorCall::kNorm); ++i) {
    if (!random.one_in(3)) inputs[i] = {{sizes.back()}, true, random};
  }
}

void TensorProblem::draw_attention(int64_t size, Random& random) {
  const int64_t batch = random.between(1, 2);
  const int64_t key_heads = random.between(1, 2);
  const int64_t heads = key_heads * random.pick({1, 1, 3});
  const int64_t queries = random.one_in(4) ? 1 : random.between(1, 10 * size * size);
  const int64_t keys = random.between(1, random.one_in(2) ? 20 : 200 + 50 * size);
  const int64_t depth = random.between(1, 20 * size);
  const int64_t width = random.between(1, 20 * size);
  inputs[0] = {{batch, heads, queries, depth}, true, random};
  inputs[1] = {{batch, key_heads, keys, depth}, true, random};
  inputs[2] = {{batch, key_heads, keys, width}, true, random};
  output_ = {{batch, heads, queries, width}, true, random};
  if (random.one_in(2))
    inputs[3] = {shrunk({batch, heads, queries, keys}, 1, random), true, random};
  hide_some(inputs[3], random);
  settings_.variant = random.between(0, LW_CAUSAL_FIRST);
  settings_.key_counts.resize(random.one_in(3) ? batch : 0);
  for (int64_t& count : settings_.key_counts) count = random.between(0, keys);
}

std::string TensorProblem::describe() const {
  constexpr std::array kNames = {"copy", "binary", "scale_shift", "softmax", "norm", "attention"};
  std::string text =
      kNames.at(static_cast<size_t>(call_)) + (" " + std::to_string(settings_.variant));
  for (const StridedTensor& tensor : inputs) {
    text += ";";
    for (size_t i = 0; i < tensor.sizes.size(); ++i)
      text += " " + std::to_string(tensor.sizes[i]) + ":" + std::to_string(tensor.strides[i]);
  }
  return text;
}

template <class Desc>
Desc TensorProblem::writing(float* output) const {
  auto desc = make<Desc>();
  desc.output = output;
  std::ranges::copy(output_.strides, desc.output_stride);
  return desc;
}

lw_attention_desc TensorProblem::attention_desc(const Addresses& addresses, float* output) const {
  auto desc = writing<lw_attention_desc>(output);
  desc.query = input(0, addresses);
  desc.key = input(1, addresses);
  desc.value = input(2, addresses);
  desc.mask = input(3, addresses);
  desc.key_counts = settings_.key_counts.empty() ? nullptr : settings_.key_counts.data();
  desc.causal = static_cast<int32_t>(settings_.variant);
  desc.scale = settings_.scale;
  desc.compute = settings_.compute;
  return desc;
}

lw_plan TensorProblem::plan(const Context& context) const {
  if (call_ == TensorCall::kAttention) return lanewise::plan(attention_desc({}, nullptr), context);
  auto result = make<lw_plan>();
  result.kernel = "rows";
  return result;
}

void TensorProblem::run(const Context& context, float* output,
                        std::span<std::byte> workspace) const {
  Addresses addresses;
  for (size_t i = 0; i < inputs.size(); ++i) addresses[i] = data_or_null(inputs[i].storage);
  run_at(context, addresses, output, workspace);
}

void TensorProblem::run_at(const Context& context, const Addresses& addresses, float* output,
                           std::span<std::byte> workspace) const {
  if (call_ == TensorCall::kCopy) {
    auto desc = writing<lw_copy_desc>(output);
    desc.input = input(0, addresses);
    copy(desc, context);
  } else if (call_ == TensorCall::kBinary) {
    auto desc = writing<lw_binary_desc>(output);
    desc.kind = settings_.variant;
    desc.a = input(0, addresses);
    desc.b = input(1, addresses);
    desc.activation = settings_.activation;
    binary(desc, context);
  } else if (call_ == TensorCall::kScaleShift) {
    auto desc = writing<lw_scale_shift_desc>(output);
    desc.input = input(0, addresses);
    desc.scale = addresses[2];
    desc.bias = addresses[3];
    desc.activation = settings_.activation;
    scale_shift(desc, context);
  } else if (call_ == TensorCall::kSoftmax) {
    auto desc = writing<lw_softmax_desc>(output);
    desc.input = input(0, addresses);
    desc.mask = input(1, addresses);
    desc.scale = settings_.scale;
    softmax(desc, context);
  } else if (call_ == TensorCall::kNorm) {
    auto desc = writing<lw_norm_desc>(output);
    desc.kind = settings_.variant;
    desc.input = input(0, addresses);
    desc.residual = input(1, addresses);
    desc.scale = addresses[2];
    desc.bias = addresses[3];
    desc.epsilon = kEpsilon;
    norm(desc, context);
  } else {
    lw_attention_desc desc = attention_desc(addresses, output);
    desc.workspace = workspace.data();
    desc.workspace_size = workspace.size();
    attention(desc, context);
  }
}

Expected TensorProblem::expected(int64_t element) const {
  const Sizes index = output_.index_of(element);
  if (call_ == TensorCall::kAttention) return expected_attention(index);
  if (call_ == TensorCall::kSoftmax) return expected_softmax(index);
  if (call_ == TensorCall::kNorm) return expected_norm(index);
  const double a = inputs[0].at(index);
  if (call_ == TensorCall::kCopy) return {a, 0};
  const double b = inputs[1].at(index);
  const double term = call_ == TensorCall::kBinary
                          ? std::array{a + b, a - b, a * b, a / b}.at(settings_.variant)
                          : a * inputs[2].at(index, 1);
  const double bias = inputs[3].at(index);
  return {activate(settings_.activation, term + bias),
          std::max(1.0, std::abs(term) + std::abs(bias))};
}

Expected TensorProblem::expected_softmax(const Sizes& index) const {
  std::vector<Expected> scores;
  for (int64_t j = 0; j < output_.columns(); ++j) {
    const Sizes place = with_last(index, j);
    const double term = inputs[0].at(place) * (settings_.scale == 0 ? 1 : settings_.scale);
    scores.push_back({term + inputs[1].at(place), std::abs(term) + std::abs(inputs[1].at(place))});
  }
  std::vector<double> picks(scores.size());
  picks[index.empty() ? 0 : index.back()] = 1;
  return mix(scores, picks);
}

Expected TensorProblem::expected_norm(const Sizes& index) const {
  std::vector<double> row(output_.columns());
  for (int64_t j = 0; j < std::ssize(row); ++j)
    row[j] = inputs[0].at(with_last(index, j)) + inputs[1].at(with_last(index, j));
  const auto count = static_cast<double>(row.size());
  const double mean =
      settings_.variant == LW_NORM_RMS ? 0 : std::reduce(row.begin(), row.end()) / count;
  double variance = 0;
  double largest = 0;
  for (const double x : row) {
    variance += (x - mean) * (x - mean) / count;
    largest = std::max(largest, std::abs(x));
  }
  const double factor = inputs[2].at(index, 1) / std::sqrt(variance + kEpsilon);
  const double bias = inputs[3].at(index);
  return {(row[index.empty() ? 0 : index.back()] - mean) * factor + bias,
          largest * std::abs(factor) + std::abs(bias)};
}

Expected TensorProblem::expected_attention(const Sizes& index) const {
  const auto& [query, key, value, mask] = inputs;
  const int64_t key_head = index[1] / (query.sizes[1] / key.sizes[1]);
  int64_t keys = settings_.key_counts.empty() ? key.sizes[2] : settings_.key_counts[index[0]];
  if (settings_.variant == LW_CAUSAL_FIRST) keys = std::min(keys, index[2] + 1);
  if (settings_.variant == LW_CAUSAL_LAST) keys -= query.sizes[2] - 1 - index[2];
  const double scale =
      settings_.scale == 0 ? 1 / std::sqrt(static_cast<double>(query.sizes[3])) : settings_.scale;
  const float* asked = &query.storage[query.offset(with_last(index, 0))];
  std::vector<Expected> scores;
  std::vector<double> values;
  for (int64_t j = 0; j < keys; ++j) {
    const float* offered = &key.storage[key.offset({index[0], key_head, j, 0})];
    const double added = mask.at(with_last(index, j));
    Expected score{added, std::abs(added)};
    for (int64_t d = 0; d < query.sizes[3]; ++d) {
      const double term = scale * asked[d] * offered[d];
      score = {score.value + term, score.magnitude + std::abs(term)};
    }
    scores.push_back(score);
    values.push_back(value.at({index[0], key_head, j, index[3]}));
  }
  Expected result = mix(scores, values);
  if (settings_.compute == LW_COMPUTE_INT16) {
    // The weights' and values' codes follow the largest value, which is drawn from within 4 of
    // zero.
    result.slack = kInt16Error * (result.magnitude + 20);
  }
  return result;
}

}  // namespace lanewise::reference
