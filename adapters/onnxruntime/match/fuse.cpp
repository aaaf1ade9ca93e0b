#include <algorithm>
#include <cmath>

#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {
namespace {

// Where an operation's scale and bias apply.
struct Channels {
  int64_t count;
  int64_t later_axes;
  int64_t rank;  // The output has at least this many axes.
};

bool is_layer(const Operation& operation) {
  const auto* pool = std::get_if<Pool>(&operation.kind);
  if (pool != nullptr) return pool->keeps_axes && pool->desc.channels > 0;
  return operation.is<Dense, Conv>() && operation.inputs.size() == 1;
}

std::optional<Channels> channels_of(const Graph& graph, const Operation& operation) {
  const Sizes shape = graph.values[operation.output].shape.value_or(Sizes{});
  const int64_t rank = std::ssize(shape);
  const auto by_window = [](int64_t count, const lw_window& window) {
    return Channels{count, window.rank, window.rank + 2};
  };
  if (is_layer(operation)) {
    if (const auto* conv = std::get_if<Conv>(&operation.kind))
      return by_window(conv->desc.output_channels, conv->desc.window);
    if (const auto* pool = std::get_if<Pool>(&operation.kind))
      return by_window(pool->desc.channels, pool->desc.window);
    return Channels{std::get<Dense>(operation.kind).desc.output_channels, 0,
                    std::max<int64_t>(rank, 1)};
  }
  if (operation.is<Elementwise>() && !operation.ending.scale.empty() && rank >= 2)
    return Channels{std::ssize(operation.ending.scale), rank - 2, rank};
  const auto* norm = std::get_if<Norm>(&operation.kind);
  if (norm != nullptr && norm->axis == -1 && operation.inputs.size() == 1 && rank > 0 &&
      shape.back() > 0)
    return Channels{shape.back(), 0, rank};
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

// Continues an ending with x * scale + bias. Either may be empty.
void append(Ending& ending, const std::vector<float>& scale, const std::vector<float>& bias) {
  if (!scale.empty()) ending.scale.resize(scale.size(), 1);
  if (!bias.empty()) ending.bias.resize(bias.size());
  for (size_t i = 0; i < scale.size(); ++i) {
    ending.scale[i] *= scale[i];
    if (!ending.bias.empty()) ending.bias[i] *= scale[i];
  }
  for (size_t i = 0; i < bias.size(); ++i) ending.bias[i] += bias[i];
}

// As far as their shapes are known, neither is broadcast.
bool look_alike(const Value& a, const Value& b) {
  return a.shape && b.shape && std::ranges::equal(*a.shape, *b.shape, [](int64_t x, int64_t y) {
           return x == y || (x != 1 && y != 1);
         });
}

bool absorb_elementwise(const Graph& graph, Operation& host, const Ending& next) {
  if (next.scale.empty()) {
    const bool can_activate = is_layer(host) || host.is<Elementwise, Binary, BatchNorm>();
    if (can_activate) host.ending.activation = next.activation;
    return can_activate;
  }
  const std::optional<Channels> channels = channels_of(graph, host);
  const bool is_axis_1 = channels && channels->rank - channels->later_axes == 2;
  if (!is_axis_1 || channels->count != std::ssize(next.scale) || host.ending.residual != kNone)
    return false;
  append(host.ending, next.scale, next.bias);
  return true;
}

bool absorb_binary(const Graph& graph, Operation& host, const Operation& next, int64_t operation) {
  const std::optional<Channels> channels = channels_of(graph, host);
  if (!channels || next.inputs.size() != 2 || host.ending.residual != kNone) return false;
  const ValueId other = next.inputs[next.inputs[0] == host.output ? 1 : 0];
  const std::vector<float> constant = by_channel(graph.values[other], *channels);
  if (operation == LW_BINARY_MULTIPLY && !constant.empty()) {
    append(host.ending, constant, {});
  } else if (operation == LW_BINARY_ADD && !constant.empty()) {
    append(host.ending, {}, constant);
  } else if (operation == LW_BINARY_ADD && is_layer(host) &&
             look_alike(graph.values[host.output], graph.values[other])) {
    host.ending.residual = other;
  } else {
    return false;
  }
  return true;
}

// `next` is the only reader of the host's output, and has absorbed nothing.
bool absorb(const Graph& graph, Operation& host, const Operation& next) {
  if (host.ending.activation.kind != LW_ACTIVATION_NONE) return false;
  if (next.is<Elementwise>()) return absorb_elementwise(graph, host, next.ending);
  const auto* binary = std::get_if<Binary>(&next.kind);
  return binary != nullptr && absorb_binary(graph, host, next, binary->operation);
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
      if (!absorb(graph, *host, operation)) continue;
      // The host takes the later place, by which its residual is ready.
      host->output = operation.output;
      std::swap(*host, operation);
      host->output = kNone;
      break;
    }
    producers[operation.output] = &operation;
  }
  std::erase_if(operations, [](const Operation& operation) { return operation.output == kNone; });
  return operations;
}

}  // namespace lanewise::onnx
