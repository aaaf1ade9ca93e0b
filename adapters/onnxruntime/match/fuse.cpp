#include <algorithm>
#include <cmath>

#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {
namespace {

// Where an operation's scale and bias apply.
struct Channels {
  int64_t count;
  int64_t later_axes;
  int64_t rank;  // Of the output, as it is declared.
  bool are_axis_1;
  std::optional<Sizes> assumed;  // What all that takes from the declared shape.
};

bool is_layer(const Operation& operation) {
  const auto* pool = std::get_if<Pool>(&operation.kind);
  if (pool != nullptr) return pool->keeps_axes;
  return operation.is<Dense, Conv>() && operation.inputs.size() == 1;
}

std::optional<Channels> channels_of(const Graph& graph, const Operation& operation) {
  const Sizes shape = graph.values[operation.output].shape.value_or(Sizes{});
  const int64_t rank = std::ssize(shape);
  // A packed layer cannot be taken apart again, so its own description must be enough.
  if (const auto* dense = std::get_if<Dense>(&operation.kind)) {
    return Channels{dense->desc.output_channels,
                    0,
                    dense->is_gemm ? 2 : std::max<int64_t>(rank, 1),
                    dense->is_gemm,
                    {}};
  }
  if (const auto* conv = std::get_if<Conv>(&operation.kind);
      conv != nullptr && is_layer(operation)) {
    const int axes = conv->desc.window.rank;
    return Channels{conv->desc.output_channels, axes, axes + 2, true, {}};
  }
  const auto along = [&](int64_t axis, int64_t count) -> std::optional<Channels> {
    if (count <= 0) return std::nullopt;
    Sizes assumed(rank, kDynamic);
    assumed[axis] = count;
    return Channels{count, rank - 1 - axis, rank, axis == 1, assumed};
  };
  if (is_layer(operation) && rank > 2) return along(1, shape[1]);
  if (operation.is<Elementwise>() && rank >= 2) return along(1, std::ssize(operation.ending.scale));
  const auto* norm = std::get_if<Norm>(&operation.kind);
  const bool is_bare_norm = norm != nullptr && operation.inputs.size() == 1 && rank > 0;
  if (is_bare_norm && (norm->axis == -1 || norm->axis == rank - 1))
    return along(rank - 1, shape.back());
  return std::nullopt;
}

// A finite constant as one number for each channel; empty if it varies along another axis.
std::vector<float> by_channel(const Value& value, const Channels& channels) {
  if (!value.is_constant || value.rank() > channels.rank) return {};
  const auto numbers = value.elements<float>();
  if (!std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); })) return {};
  std::vector<float> all(numbers.begin(), numbers.end());
  if (all.size() == 1) {
    all.assign(channels.count, numbers[0]);
    return all;
  }
  const int64_t axis = value.rank() - 1 - channels.later_axes;
  const bool fits = axis >= 0 && std::ssize(all) == channels.count &&
                    value.shape.value_or(Sizes{})[axis] == channels.count;
  return fits ? all : std::vector<float>{};
}

// Whether (x * s + b) * m + c may become x * (s * m) + (b * m + c). No product may overflow or
// vanish. Unless b * m + c is exact, it is rounded before x can cancel b. Between trained weights
// that loses about 1e-6 if b is small. But a formula, such as 1 - p + 1e-8, may count on the order.
bool can_merge(float s, float b, float m, float c, bool are_trained) {
  constexpr float kLargestBias = 16;
  const auto is_tame = [](float x) {
    return x == 0 || (std::abs(x) >= 0x1p-60F && std::abs(x) <= 0x1p60F);
  };
  if (m == 1 && c == 0) return true;
  if (m != 1 && (s != 1 || b != 0) && !(is_tame(s) && is_tame(m))) return false;
  if (b == 0) return true;
  int exponent = 0;
  const bool is_exact = c == 0 && std::abs(m) <= 1 && std::abs(std::frexp(m, &exponent)) == 0.5F;
  return is_exact || (are_trained && std::max(std::abs(b), std::abs(b * m)) <= kLargestBias);
}

bool varies(const std::vector<float>& numbers) {
  return std::ranges::adjacent_find(numbers, std::not_equal_to()) != numbers.end();
}

// Continues the host's ending with x * scale + bias, if that loses nothing. Either may be empty.
bool append(Ending& ending, int64_t channels, const std::vector<float>& scale,
            const std::vector<float>& bias) {
  const auto at = [](const std::vector<float>& numbers, int64_t i, float otherwise) {
    return numbers.empty() ? otherwise : numbers[i];
  };
  const bool are_trained = varies(ending.bias) && (varies(scale) || varies(bias));
  for (int64_t i = 0; i < channels; ++i) {
    if (!can_merge(at(ending.scale, i, 1), at(ending.bias, i, 0), at(scale, i, 1), at(bias, i, 0),
                   are_trained))
      return false;
  }
  if (!scale.empty()) ending.scale.resize(scale.size(), 1);
  for (size_t i = 0; i < scale.size(); ++i) {
    ending.scale[i] *= scale[i];
    if (!ending.bias.empty()) ending.bias[i] *= scale[i];
  }
  if (!bias.empty()) ending.bias.resize(bias.size());
  for (size_t i = 0; i < bias.size(); ++i) ending.bias[i] += bias[i];
  return true;
}

// As far as their shapes are known, neither is broadcast.
bool look_alike(const Value& a, const Value& b) {
  return a.shape && b.shape && std::ranges::equal(*a.shape, *b.shape, [](int64_t x, int64_t y) {
           return x == y || (x != 1 && y != 1);
         });
}

bool absorb_activation(Operation& host, const Operation& next) {
  host.ending.activation = next.ending.activation;
  host.least_rank = std::max(host.least_rank, next.least_rank);
  return is_layer(host) || host.is<Elementwise, Binary, BatchNorm>();
}

bool absorb_binary(const Graph& graph, Operation& host, const Channels& channels,
                   const Operation& next, int64_t operation) {
  if (next.inputs.size() != 2) return false;
  const ValueId id = next.inputs[next.inputs[0] == host.output ? 1 : 0];
  const Value& other = graph.values[id];
  if (const std::vector<float> constant = by_channel(other, channels); !constant.empty()) {
    host.least_rank = std::max(host.least_rank, other.rank());
    return (operation == LW_BINARY_MULTIPLY && append(host.ending, channels.count, constant, {})) ||
           (operation == LW_BINARY_ADD && append(host.ending, channels.count, {}, constant));
  }
  host.ending.residual = id;
  return operation == LW_BINARY_ADD && is_layer(host) &&
         look_alike(graph.values[host.output], other);
}

// `next` is the only reader of the host's output, and has absorbed nothing. On failure, the host is
// left half changed.
bool absorb(const Graph& graph, Operation& host, const Operation& next) {
  if (host.ending.activation.kind != LW_ACTIVATION_NONE) return false;
  const Ending& ending = next.ending;
  if (next.is<Elementwise>() && ending.scale.empty()) return absorb_activation(host, next);
  const std::optional<Channels> channels = channels_of(graph, host);
  if (!channels || host.ending.residual != kNone) return false;
  // One value's stale shape may contradict another's.
  const auto is_kept = [](int64_t before, int64_t now) {
    return before == kDynamic || before == now;
  };
  if (host.assumed &&
      !std::ranges::equal(*host.assumed, channels->assumed.value_or(Sizes{}), is_kept))
    return false;
  host.assumed = channels->assumed;
  if (const auto* binary = std::get_if<Binary>(&next.kind))
    return absorb_binary(graph, host, *channels, next, binary->operation);
  return next.is<Elementwise>() && channels->are_axis_1 &&
         channels->count == std::ssize(ending.scale) &&
         append(host.ending, channels->count, ending.scale, ending.bias);
}

}  // namespace

std::vector<Operation> fuse(const Graph& graph, std::vector<Operation> operations) {
  std::vector<int> readers(graph.values.size());
  for (const Operation& operation : operations) {
    for (const ValueId input : operation.inputs) ++readers[input];
  }
  std::vector<Operation*> producers(graph.values.size());
  for (Operation& operation : operations) {
    for (const ValueId input : operation.inputs) {
      Operation* host = producers[input];
      if (host == nullptr || readers[input] != 1 || graph.values[input].is_graph_output) continue;
      Operation joined = *host;
      if (!absorb(graph, joined, operation)) continue;
      joined.output = operation.output;
      if (joined.assumed) joined.unfused = {*host, operation};
      // It takes the later place, by which its residual is ready.
      operation = std::move(joined);
      host->output = kNone;
      break;
    }
    producers[operation.output] = &operation;
  }
  std::erase_if(operations, [](const Operation& operation) { return operation.output == kNone; });
  return operations;
}

}  // namespace lanewise::onnx
