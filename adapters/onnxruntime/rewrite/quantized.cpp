// A QDQ model writes each 8-bit operator as a float one between a dequantising and a quantising
// node. This pass goes through the nodes in order, and has each read the bytes behind its inputs if
// it can. The conversions that nothing then reads are dropped.
#include <cmath>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"
#include "adapters/onnxruntime/rewrite/tables.h"

namespace lanewise::onnx {
namespace {

// The bytes that a float value is decoded from.
struct Source {
  ValueId bytes;
  lw_encoding encoding;
};

bool is_step(const Node& node, int64_t kind) {
  return node.type == kStep && node.integer("kind") == kind && node.integer("by_channel") == 0;
}

// The axis of its weights that counts outputs.
int64_t output_axis(const Node& layer, const Value& weights) {
  if (layer.type == kConv) return layer.integer("transposed");
  return weights.rank() - (layer.integers("transB")[0] != 0 ? 2 : 1);
}

class Joiner {
 public:
  explicit Joiner(Graph& graph) : graph_(graph), tables_(graph) {}

  std::vector<Node> join() && {
    for (const Node& node : graph_.nodes) {
      if (!is_hoisted(node)) add(node);
    }
    return std::move(nodes_);
  }

 private:
  const Node* maker_of(ValueId id) const {
    return makers_.contains(id) ? &nodes_[makers_.at(id)] : nullptr;
  }

  std::optional<Source> source_of(ValueId id) const {
    if (const Node* maker = maker_of(id); maker != nullptr && maker->type == kDequantize)
      return Source{maker->inputs[0], maker->encoding(kInput)};
    if (id == kNone) return std::nullopt;
    const std::optional<Coding>& coding = graph_.values[id].coding;
    if (!coding) return std::nullopt;
    const auto encoding = constant_encoding(graph_, graph_.values[coding->codes].type,
                                            coding->scale, coding->zero_point);
    return encoding ? std::optional(Source{coding->codes, *encoding}) : std::nullopt;
  }

  static void read_bytes(Node& node, size_t input, const Source& source) {
    node.inputs[input] = source.bytes;
    node.set_encoding(input == 0 ? kInput : kOther, source.encoding);
  }

  ValueId add_bytes(int32_t type, ValueId like) {
    return graph_.add_value(static_cast<Type>(type), graph_.values[like].shape);
  }

  // A concatenation's parts are quantised before they are joined.
  bool is_hoisted(const Node& node) const {
    const NodeId producer = node.type == kQuantize ? graph_.values[node.inputs[0]].producer : kNone;
    return producer != kNone && graph_.nodes[producer].type == "Concat" &&
           graph_.only_consumer(node.inputs[0]) != kNone;
  }

  void add(Node node) {
    for (ValueId& input : node.inputs) input = aliases_.contains(input) ? aliases_[input] : input;
    const std::optional<Source> source = source_of(node.input(0));
    if (source && (node.type == "Shape" || node.type == "Size")) node.inputs[0] = source->bytes;
    if (source && (only_moves(node) || pad_with_zero_point(node, *source)))
      return add_before_decoding(std::move(node), *source);
    if (node.type == "Concat" && hoist_quantizing(node)) return;
    if (is_layer(node)) keep_codes(node, source);
    if (const auto other = source_of(node.input(1)); source && other && node.type == kProduct) {
      read_bytes(node, 0, *source);
      read_bytes(node, 1, *other);
    }
    tables_.follow(node);
    if (node.type == kQuantize && !join_quantizing(node)) return;
    for (const ValueId output : node.outputs) {
      if (output != kNone) makers_[output] = nodes_.size();
    }
    nodes_.push_back(std::move(node));
  }

  bool pad_with_zero_point(Node& node, const Source& source) {
    if (node.type != "Pad" || node.input(1) == kNone ||
        (node.input(2) != kNone && graph_.values[node.inputs[2]].as_number() != 0.0F))
      return false;
    const auto zero = static_cast<uint8_t>(source.encoding.zero_point);
    node.inputs.resize(std::max<size_t>(node.inputs.size(), 3));
    node.inputs[2] = graph_.add_constant(static_cast<Type>(source.encoding.type), {}, &zero);
    return true;
  }

  void add_before_decoding(Node node, const Source& source) {
    const std::vector<ValueId> floats = node.outputs;
    node.inputs[0] = source.bytes;
    for (ValueId& output : node.outputs) {
      if (output == kNone || !is_real(graph_.values[output].type)) continue;
      output = add_bytes(source.encoding.type, output);
    }
    add(node);
    for (size_t i = 0; i < floats.size(); ++i) {
      if (node.outputs[i] == floats[i]) continue;
      Node decoding{node.name, kDequantize, 1, {node.outputs[i]}, {floats[i]}};
      decoding.set_encoding(kInput, source.encoding);
      add(std::move(decoding));
    }
  }

  bool hoist_quantizing(Node concat) {
    const NodeId reader = graph_.only_consumer(concat.outputs[0]);
    if (reader == kNone || !is_hoisted(graph_.nodes[reader])) return false;
    const Node& whole = graph_.nodes[reader];
    for (ValueId& part : concat.inputs) {
      const ValueId bytes = add_bytes(whole.encoding(kOutput).type, part);
      add({whole.name, kQuantize, 1, {part}, {bytes}, whole.attributes});
      part = aliases_.contains(bytes) ? aliases_[bytes] : bytes;
    }
    concat.outputs = whole.outputs;
    nodes_.push_back(std::move(concat));
    return true;
  }

  // It multiplies bytes if its input has them too. A dense layer otherwise decodes them as it runs.
  void keep_codes(Node& layer, const std::optional<Source>& source) {
    const ValueId id = layer.input(kWeights);
    const std::optional<Coding> coding = id == kNone ? std::nullopt : graph_.values[id].coding;
    if (!coding || !is_byte(graph_.values[coding->codes].code_type())) return;
    const Value& codes = graph_.values[coding->codes];
    const int64_t outputs = output_axis(layer, codes);
    const bool is_by_output =
        coding->block == 0 && (coding->axis == kNone || coding->axis == outputs);
    Node coded = layer;
    coded.inputs.resize(kWeights);
    coded.inputs.insert(coded.inputs.end(), {coding->codes, coding->scale, coding->zero_point});
    coded.attributes["is_coded"] = int64_t{1};
    if (source && is_by_output && has_finite_scales(*coding) && sums_fit_int32(graph_, coded)) {
      read_bytes(coded, 0, *source);
    } else if (const int64_t block = decoded_block(layer, *coding, is_by_output); block != 0) {
      coded.attributes["block_size"] = block;
      coded.attributes["coded_block"] = coding->block;
      coded.attributes["bits"] = int64_t{codes.type == Type::kOther ? 4 : 8};
    } else {
      return;
    }
    layer = std::move(coded);
  }

  bool has_finite_scales(const Coding& coding) const {
    Value scales = graph_.values[coding.scale];
    if (scales.type != Type::kFloat) scales.convert(Type::kFloat);
    return std::ranges::all_of(scales.elements<float>(), [](float x) { return std::isfinite(x); });
  }

  // The largest of the library's blocks that lies within each scale's, or 0 if there is none.
  int64_t decoded_block(const Node& layer, const Coding& coding, bool is_by_output) const {
    const Value& codes = graph_.values[coding.codes];
    const bool is_along_k = coding.block != 0 && coding.axis >= codes.rank() - 2 &&
                            coding.axis != output_axis(layer, codes);
    if (layer.type != kDense || !(is_by_output || is_along_k)) return 0;
    const int64_t span = is_by_output ? layer.integer("K") : coding.block;
    const int64_t block = std::min(span & -span, kLargestBlock);
    return block >= kSmallestBlock ? block : is_by_output ? kSmallestBlock : 0;
  }

  // It becomes the 8-bit form of what comes before it. False if nothing is left to do.
  bool join_quantizing(Node& node) {
    const ValueId output = node.outputs[0];
    std::optional<Node> joined = tables_.lookup_for(node);
    if (joined && changes_nothing(*joined)) {
      joined = Node{node.name, "Identity", 1, joined->inputs, node.outputs};
      aliases_[output] = joined->inputs[0];
      if (!graph_.values[output].is_graph_output) return false;
    }
    if (const Node* maker = maker_of(node.inputs[0]); !joined && maker != nullptr) {
      joined = maker->type == kStep ? as_byte_binary(*maker) : as_resampling(*maker);
      if (joined) joined->set_encoding(kOutput, node.encoding(kOutput));
    }
    if (!joined) return true;
    node = std::move(*joined);
    node.outputs = {output};
    return true;
  }

  std::optional<Node> as_byte_binary(const Node& last) const {
    const bool clamps =
        is_step(last, LW_STEP_ACTIVATE) && last.activation().kind <= LW_ACTIVATION_CLAMP;
    const Node* step = clamps ? maker_of(last.inputs[0]) : &last;
    constexpr std::array<int64_t, 3> kKinds = {LW_STEP_ADD, LW_STEP_SUBTRACT, LW_STEP_MULTIPLY};
    for (int64_t kind = 0; step != nullptr && kind < std::ssize(kKinds); ++kind) {
      const auto a = source_of(step->input(0));
      const auto b = source_of(step->input(1));
      if (!is_step(*step, kKinds[kind]) || !a || !b) continue;
      Node binary{step->name, kByteBinary, 1, step->inputs, {}, {{"kind", kind}}};
      read_bytes(binary, 0, *a);
      read_bytes(binary, 1, *b);
      if (clamps) binary.set_activation(last.activation());
      return binary;
    }
    return std::nullopt;
  }

  std::optional<Node> as_resampling(Node node) const {
    constexpr std::array<std::string_view, 4> kTypes = {"AveragePool", "GlobalAveragePool",
                                                        "Resize", "Upsample"};
    const std::optional<Source> source = source_of(node.input(0));
    if (!source || std::ranges::count(kTypes, node.type) == 0) return std::nullopt;
    read_bytes(node, 0, *source);
    return node;
  }

  Graph& graph_;
  Tables tables_;
  std::vector<Node> nodes_;
  std::map<ValueId, size_t> makers_;  // Among `nodes_`.
  std::map<ValueId, ValueId> aliases_;
};

}  // namespace

bool only_moves(const Node& node) {
  constexpr std::array<std::string_view, 13> kTypes = {
      "DepthToSpace", "Flatten",      "Gather", "GlobalMaxPool", "Identity",  "MaxPool",  "Reshape",
      "Slice",        "SpaceToDepth", "Split",  "Squeeze",       "Transpose", "Unsqueeze"};
  if (node.type == "Resize" || node.type == "Upsample")
    return node.text("mode", "nearest") == "nearest";
  return std::ranges::count(kTypes, node.type) > 0;
}

void drop_unread(Graph& graph) {
  constexpr std::array<std::string_view, 9> kTypes = {
      kStep,         kQuantize,           kDequantize, kLookup,   kByteBinary,
      "AveragePool", "GlobalAveragePool", "Resize",    "Upsample"};
  std::vector<bool> is_read(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId output = node->outputs[0];
    if (std::ranges::count(kTypes, node->type) > 0 && !is_read[output] &&
        !graph.values[output].is_graph_output) {
      node->outputs.clear();
      continue;
    }
    for (const ValueId input : node->reads()) is_read[input] = true;
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  graph.link();
}

void join_quantized_groups(Graph& graph) {
  graph.nodes = Joiner(graph).join();
  drop_unread(graph);
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.reads()) decode(graph, input);
  }
}

}  // namespace lanewise::onnx
