// x86 multiplies u8 inputs and ARM s8, and a layer must copy an input of the other type. But u8 and
// s8 differ only by 128 in the zero point, so a tensor that no one else sees may be either.
#include <numeric>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

// Values that are moved or joined into each other, and so have one type.
class Families {
 public:
  explicit Families(size_t count) : parents_(count), is_fixed_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void join(ValueId a, ValueId b) {
    if (is_fixed(a)) fix(b);
    parents_[root_of(a)] = root_of(b);
  }
  void fix(ValueId id) { is_fixed_[root_of(id)] = true; }
  bool is_fixed(ValueId id) { return is_fixed_[root_of(id)]; }

 private:
  ValueId root_of(ValueId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  std::vector<ValueId> parents_;
  std::vector<bool> is_fixed_;
};

bool has_encoding(const Node& node, const char* name) {
  return is_byte(static_cast<Type>(node.encoding(name).type));
}

// The name of the encoding that goes with an input, or null if it has none.
const char* encoding_of_input(const Node& node, size_t input) {
  if (is_layer(node) && node.input(kInputZeroPoint) != kNone) return nullptr;
  const char* name = input == 0 ? kInput : input == 1 ? kOther : nullptr;
  return name != nullptr && has_encoding(node, name) ? name : nullptr;
}

Families find_families(const Graph& graph) {
  Families families(graph.values.size());
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].producer == kNone || graph.values[id].is_graph_output) families.fix(id);
  }
  for (const Node& node : graph.nodes) {
    const size_t moved = node.type == "Concat" ? node.inputs.size() : only_moves(node) ? 1 : 0;
    const bool reads_only_sizes = node.type == "Shape" || node.type == "Size";
    for (size_t i = moved; i < node.inputs.size() && !reads_only_sizes; ++i) {
      if (node.inputs[i] != kNone && encoding_of_input(node, i) == nullptr)
        families.fix(node.inputs[i]);
    }
    for (const ValueId output : node.outputs) {
      if (output == kNone) continue;
      if (moved == 0 && !has_encoding(node, kOutput)) families.fix(output);
      for (size_t i = 0; i < moved; ++i) families.join(output, node.inputs[i]);
    }
  }
  return families;
}

void flip(Node& node, const char* name) {
  lw_encoding encoding = node.encoding(name);
  const bool is_signed = encoding.type == LW_TYPE_S8;
  encoding.type = is_signed ? LW_TYPE_U8 : LW_TYPE_S8;
  encoding.zero_point += is_signed ? 128 : -128;
  node.set_encoding(name, encoding);
  if (node.type != kLookup) return;
  std::string table = node.text("table");
  if (std::string_view(name) == kInput) {
    std::rotate(table.begin(), table.begin() + LW_TABLE_BYTES / 2, table.end());
  } else {
    for (char& entry : table) entry = static_cast<char>(entry ^ 0x80);
  }
  node.attributes["table"] = table;
}

}  // namespace

void prefer_type(Graph& graph, Type wanted) {
  Families families = find_families(graph);
  const auto changes = [&](ValueId id) {
    return id != kNone && is_byte(graph.values[id].type) && graph.values[id].type != wanted &&
           !families.is_fixed(id);
  };
  for (Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (const char* name = encoding_of_input(node, i); name != nullptr && changes(node.inputs[i]))
        flip(node, name);
    }
    if (has_encoding(node, kOutput) && changes(node.outputs[0])) flip(node, kOutput);
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (changes(id)) graph.values[id].type = wanted;
  }
}

}  // namespace lanewise::onnx
