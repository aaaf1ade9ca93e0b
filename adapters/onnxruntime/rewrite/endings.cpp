#include <cmath>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

// Where a layer's scale and bias apply.
struct Channels {
  int64_t count;
  int64_t later_axes;
  int64_t rank;  // Of the output, as it is declared.
  bool are_axis_1;
};

// A packed layer cannot be taken apart again, so its own description must be enough.
Channels channels_of(const Graph& graph, const Node& layer) {
  if (layer.type == kConv) {
    const lw_conv_desc desc = describe_conv(layer);
    return {desc.output_channels, desc.window.rank, desc.window.rank + 2, true};
  }
  const Sizes rows = layer.integers("rows");
  const bool is_matrix = rows.empty() ? layer.integer("is_gemm") != 0 : rows.size() == 1;
  const int64_t declared = std::max<int64_t>(graph.values[layer.outputs[0]].rank(), 1);
  return {layer.integer("N"), 0, is_matrix ? 2 : declared, is_matrix};
}

// A finite constant as one number for each channel; empty if it varies along another axis.
Floats for_each_channel(const Value& value, const Channels& channels, bool is_by_channel) {
  if (!value.is_constant || value.type != Type::kFloat || value.rank() > channels.rank) return {};
  const auto numbers = value.elements<float>();
  if (!std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); })) return {};
  if (numbers.size() == 1 && !is_by_channel) return Floats(channels.count, numbers[0]);
  const int64_t axis = is_by_channel ? 0 : value.rank() - 1 - channels.later_axes;
  const bool fits = axis >= 0 && axis < value.rank() && std::ssize(numbers) == channels.count &&
                    value.declared()[axis] == channels.count &&
                    (!is_by_channel || channels.are_axis_1);
  return fits ? Floats(numbers.begin(), numbers.end()) : Floats{};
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

bool varies(const Floats& numbers) {
  return std::ranges::adjacent_find(numbers, std::not_equal_to()) != numbers.end();
}

// Continues the layer's ending with x * scale + bias, if that loses nothing. Either may be empty.
bool append(Node& layer, int64_t channels, const Floats& scale, const Floats& bias) {
  Floats own_scale = layer.floats("scale");
  Floats own_bias = layer.floats("bias");
  const auto at = [](const Floats& numbers, int64_t i, float otherwise) {
    return numbers.empty() ? otherwise : numbers[i];
  };
  const bool are_trained = varies(own_bias) && (varies(scale) || varies(bias));
  for (int64_t i = 0; i < channels; ++i) {
    if (!can_merge(at(own_scale, i, 1), at(own_bias, i, 0), at(scale, i, 1), at(bias, i, 0),
                   are_trained))
      return false;
  }
  if (!scale.empty()) own_scale.resize(scale.size(), 1);
  for (size_t i = 0; i < scale.size(); ++i) {
    own_scale[i] *= scale[i];
    if (!own_bias.empty()) own_bias[i] *= scale[i];
  }
  if (!bias.empty()) own_bias.resize(bias.size());
  for (size_t i = 0; i < bias.size(); ++i) own_bias[i] += bias[i];
  layer.attributes["scale"] = own_scale;
  layer.attributes["bias"] = own_bias;
  return true;
}

// As far as their shapes are known, neither is broadcast.
bool look_alike(const Value& a, const Value& b) {
  return a.shape && b.shape && std::ranges::equal(*a.shape, *b.shape, [](int64_t x, int64_t y) {
           return x == y || (x != 1 && y != 1);
         });
}

// With an activation, a layer must run again for each slice of a larger residual. Images rarely
// differ so, but one row may well be added to many.
bool may_activate(const Graph& graph, const Node& layer) {
  if (layer.input(kResidual) == kNone) return true;
  const Value& output = graph.values[layer.outputs[0]];
  return look_alike(output, graph.values[layer.inputs[kResidual]]) &&
         (layer.type == kConv || std::ranges::count(output.declared(), kDynamic) == 0);
}

// The engine wraps a product in reshapes. Doing the second one first lets what follows it join.
bool absorb_reshape(const Graph& graph, Node& dense, const Node& reshape) {
  const Value& shape = graph.values[reshape.inputs[1]];
  if (shape.type != Type::kInt64 || shape.count() < 2 || !dense.integers("rows").empty())
    return false;
  const Sizes sizes(shape.elements<int64_t>().begin(), shape.elements<int64_t>().end());
  if (sizes.back() != dense.integer("N") || std::ranges::count(sizes, 0) > 0) return false;
  dense.attributes["rows"] = sizes.before(sizes.size() - 1);
  dense.attributes.erase("least_rank");
  return true;
}

bool is_dynamic_scale(const Graph& graph, ValueId id) {
  const NodeId producer = graph.values[id].producer;
  return producer != kNone && graph.nodes[producer].type == "DynamicQuantizeLinear" &&
         graph.nodes[producer].output(1) == id;
}

// The factor is the scale of a DynamicQuantizeLinear, perhaps times the weights' own.
bool absorb_dynamic_scale(const Graph& graph, Node& layer, ValueId factor, const Channels& channels,
                          bool is_bare) {
  if (layer.encoding(kInput).scale != 1 || layer.inputs[kInputScale] != kNone ||
      !layer.floats("bias").empty())
    return false;
  layer.inputs[kInputScale] = factor;
  if (is_dynamic_scale(graph, factor)) return true;
  const NodeId producer = graph.values[factor].producer;
  if (producer == kNone || is_bare) return false;
  const Node& product = graph.nodes[producer];
  if (product.type != kStep || product.integer("kind") != LW_STEP_MULTIPLY ||
      product.integer("by_channel") != 0)
    return false;
  const size_t first = is_dynamic_scale(graph, product.inputs[0]) ? 0 : 1;
  const Value& constant = graph.values[product.inputs[1 - first]];
  const Floats scale = for_each_channel(constant, channels, false);
  layer.inputs[kInputScale] = product.inputs[first];
  return is_dynamic_scale(graph, product.inputs[first]) && !scale.empty() &&
         (layer.type == kConv || constant.rank() <= 1) && append(layer, channels.count, scale, {});
}

bool absorb_arithmetic(const Graph& graph, Node& layer, const Node& next, bool is_bare) {
  const int64_t kind = next.integer("kind");
  const bool is_by_channel = next.integer("by_channel") != 0;
  const bool is_first = next.inputs[0] == layer.outputs[0];
  if (std::ranges::count(next.inputs, layer.outputs[0]) != 1 || (is_by_channel && !is_first))
    return false;
  const Channels channels = channels_of(graph, layer);
  const auto numbers = [&](ValueId id) {
    return is_bare ? Floats{} : for_each_channel(graph.values[id], channels, is_by_channel);
  };
  if (kind == LW_STEP_MULTIPLY_ADD && is_by_channel) {
    const Floats scale = numbers(next.inputs[1]);
    const Floats bias = numbers(next.inputs[2]);
    return !scale.empty() && !bias.empty() && append(layer, channels.count, scale, bias);
  }
  if (kind != LW_STEP_ADD && kind != LW_STEP_MULTIPLY) return false;
  const ValueId id = next.inputs[is_first ? 1 : 0];
  const Value& other = graph.values[id];
  if (const Floats constant = numbers(id); !constant.empty()) {
    if (other.rank() > std::max<int64_t>(layer.integer("least_rank"), 1))
      layer.attributes["least_rank"] = other.rank();
    return kind == LW_STEP_ADD ? append(layer, channels.count, {}, constant)
                               : append(layer, channels.count, constant, {});
  }
  if (kind == LW_STEP_MULTIPLY)
    return !is_by_channel && absorb_dynamic_scale(graph, layer, id, channels, is_bare);
  layer.inputs[kResidual] = id;
  const Value& output = graph.values[layer.outputs[0]];
  return !is_by_channel && (look_alike(output, other) || !output.shape || !other.shape);
}

// A norm takes a scale and then a bias, and copes with any shapes.
bool absorb_into_norm(const Graph& graph, Node& norm, const Node& next) {
  const size_t input = next.integer("kind") == LW_STEP_MULTIPLY ? 1
                       : next.integer("kind") == LW_STEP_ADD    ? 2
                                                                : 0;
  if (next.type != kStep || input == 0 || next.integer("by_channel") != 0) return false;
  const ValueId other = next.inputs[next.inputs[0] == norm.outputs[0] ? 1 : 0];
  norm.inputs.resize(3, kNone);
  if (!graph.values[other].is_constant || graph.values[other].rank() > 1 ||
      norm.inputs[input] != kNone || norm.inputs[2] != kNone)
    return false;
  norm.inputs[input] = other;
  return true;
}

// `next` is the only reader of the host's output. On failure, the host is left half changed.
bool absorb(const Graph& graph, Node& host, const Node& next, const std::set<ValueId>& bare) {
  if (host.type == kNorm) return absorb_into_norm(graph, host, next);
  if (host.input(kWeights) == kNone) return false;
  const bool is_bare = bare.contains(host.inputs[kWeights]);
  if (const int32_t type = host.encoding(kOutput).type; type != LW_TYPE_F32) {
    host.set_encoding(kOutput, {});
    return type == LW_TYPE_S32 && next.type == kStep && next.integer("kind") == LW_STEP_TO_FLOAT;
  }
  if (next.type == kQuantize) {
    host.set_encoding(kOutput, next.encoding(kOutput));
    return !is_bare && host.encoding(kInput).type != LW_TYPE_F32 &&
           host.inputs[kResidual] == kNone && host.inputs[kInputScale] == kNone;
  }
  if (host.activation().kind != LW_ACTIVATION_NONE) return false;
  if (next.type == kStep && next.integer("kind") == LW_STEP_ACTIVATE) {
    host.set_activation(next.activation());
    return !is_bare && may_activate(graph, host);
  }
  if (host.inputs[kResidual] != kNone) return false;
  if (next.type == "Reshape" && host.type == kDense) return absorb_reshape(graph, host, next);
  return next.type == kStep && absorb_arithmetic(graph, host, next, is_bare);
}

// Layers with `bare` weights take only a residual, which is not packed.
std::vector<Node> with_endings(const Graph& graph, const std::set<ValueId>& bare) {
  std::vector<Node> nodes = graph.nodes;
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const ValueId input : graph.nodes[id].reads()) {
      const NodeId producer = graph.values[input].producer;
      if (producer == kNone || graph.only_consumer(input) != id) continue;
      if (!is_layer(nodes[producer]) && nodes[producer].type != kNorm) continue;
      Node joined = nodes[producer];
      if (!absorb(graph, joined, nodes[id], bare)) continue;
      // It takes the later place, by which its residual is ready.
      joined.outputs = nodes[id].outputs;
      nodes[id] = std::move(joined);
      nodes[producer].outputs.clear();
      break;
    }
  }
  std::erase_if(nodes, [](const Node& node) { return node.outputs.empty(); });
  return nodes;
}

}  // namespace

void fuse_endings(Graph& graph) {
  // Large weights that several endings follow are packed once, without any.
  constexpr int64_t kManyWeights = 1 << 16;
  std::vector<Node> nodes = with_endings(graph, {});
  std::map<ValueId, const Node*> users;
  std::set<ValueId> bare;
  for (const Node& node : nodes) {
    const ValueId weights = is_layer(node) ? node.input(kWeights) : kNone;
    if (weights == kNone || graph.values[weights].count() < kManyWeights) continue;
    const Node& first = *users.try_emplace(weights, &node).first->second;
    if (first.attributes != node.attributes &&
        first.integers("input_size_hint") == node.integers("input_size_hint"))
      bare.insert(weights);
  }
  graph.nodes = bare.empty() ? std::move(nodes) : with_endings(graph, bare);
  graph.link();
}

}  // namespace lanewise::onnx
