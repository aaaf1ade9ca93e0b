// The calls over strided tensors, with any ranks, sizes and strides.
#include <optional>

#include "reference/tensor_problem.h"
#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {
namespace {

using namespace reference;

constexpr double kMostElements = 1e4;

// Mostly a variation on `model`, since unrelated sizes are always refused.
Sizes draw_sizes(Fields& fields, Sizes model) {
  if (fields.flag()) model.resize(fields.choice(LW_MAX_RANK + 1), 1);
  for (int64_t& size : model) {
    if (fields.flag()) size = fields.size(0, &size == &model.back() || model.size() == 4 ? 150 : 5);
  }
  return model;
}

// Nothing if it is too large to hold. Sizes that make no sense get no memory, and must be refused.
std::optional<StridedTensor> draw_tensor(Fields& fields, const Sizes& sizes, Random& random) {
  StridedTensor tensor;
  tensor.sizes = sizes;
  tensor.strides.resize(sizes.size());
  const bool has_strides = fields.flag();
  for (int64_t& stride : tensor.strides) stride = has_strides ? fields.size(0, 200) : 0;
  const auto is_negative = [](int64_t x) { return x < 0; };
  if (std::ranges::any_of(sizes, is_negative) || std::ranges::any_of(tensor.strides, is_negative))
    return tensor;
  const bool is_dense = std::ranges::count(tensor.strides, 0) == std::ssize(sizes);
  double count = 1;
  double span = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    if (is_dense) tensor.strides[i] = static_cast<int64_t>(std::min(count, 1e18));
    count *= static_cast<double>(std::max<int64_t>(sizes[i], 1));
    span += static_cast<double>(std::max<int64_t>(sizes[i] - 1, 0)) *
            static_cast<double>(tensor.strides[i]);
  }
  // No address space holds this much, so the library must refuse it too.
  if (std::max(count, span) > 1e17) return tensor;
  if (std::max(count, span) > kMostElements) return std::nullopt;
  if (std::ranges::count(sizes, 0) == 0)
    tensor.storage = random_tensor(static_cast<int64_t>(span), random);
  return tensor;
}

Sizes output_sizes(TensorCall call, const std::array<StridedTensor, 4>& inputs) {
  Sizes sizes = inputs[0].sizes;
  if (call == TensorCall::kAttention && !sizes.empty() && !inputs[2].sizes.empty())
    sizes.back() = inputs[2].sizes.back();
  if (call != TensorCall::kBinary) return sizes;
  Sizes other = inputs[1].sizes;
  if (other.size() > sizes.size()) std::swap(sizes, other);
  for (size_t i = 0; i < other.size(); ++i) {
    int64_t& size = sizes[sizes.size() - other.size() + i];
    if (size == 1) size = other[i];
  }
  return sizes;
}

}  // namespace

void fuzz_tensors(Fields& fields) {
  const auto call = static_cast<TensorCall>(fields.choice(kTensorCalls));
  const bool attends = call == TensorCall::kAttention;
  Random random(1);
  std::array<StridedTensor, 4> inputs;
  Sizes sizes = attends ? Sizes{1, 2, 3, 4} : Sizes{2, 3};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_by_column = i >= 2 && !attends;
    const bool is_needed = i == 0 || (i == 1 && call == TensorCall::kBinary) || (i < 3 && attends);
    const bool is_taken = attends || call == TensorCall::kNorm ||
                          call == (i == 1 ? TensorCall::kSoftmax : TensorCall::kScaleShift);
    if (!is_needed && !(is_taken && fields.flag())) continue;
    if (is_by_column) {
      const int64_t columns = inputs[0].sizes.empty() ? 1 : inputs[0].sizes.back();
      if (columns > 0 && columns < kMostElements) inputs[i] = {{columns}, true, random};
      continue;
    }
    sizes = draw_sizes(fields, sizes);
    const std::optional<StridedTensor> drawn = draw_tensor(fields, sizes, random);
    if (!drawn) return;
    inputs[i] = *drawn;
  }
  const std::optional<StridedTensor> output =
      draw_tensor(fields, output_sizes(call, inputs), random);
  if (!output) return;
  TensorProblem::Settings settings{fields.small(0, 3), fields.number(), fields.activation(), {}};
  if (attends) settings.compute = fields.small(0, 3);
  if (attends && inputs[0].sizes.size() == 4 && !inputs[0].storage.empty() && fields.flag()) {
    settings.key_counts.resize(inputs[0].sizes[0]);
    for (int64_t& count : settings.key_counts) count = fields.size(0, 150);
  }

  const TensorProblem problem(call, inputs, *output, settings);
  Tensor result = problem.initial_output();
  try {
    problem.run(fields.context(), result.data(), {});
  } catch (const Error& error) {
    is_accepted(error.status());
    demand(result == output->storage, "a refusal changed the output");
    return;
  }
  const std::string error = Verdict(problem, 6).find_error(result);
  demand(error.empty(), problem.describe() + ": " + error);
  for (int64_t i = 0; i < output->count(); ++i) {
    const int64_t place = output->offset(output->index_of(i));
    result[place] = output->storage[place];
  }
  demand(result == output->storage, problem.describe() + ": it wrote into a gap");
}

}  // namespace lanewise::fuzz
