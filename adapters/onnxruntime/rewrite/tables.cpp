#include "adapters/onnxruntime/rewrite/tables.h"

#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {

Tables::Table Tables::table_of_bytes(ValueId id) {
  if (const auto found = tables_.find(id); found != tables_.end()) return found->second;
  return {id, as_type(run_, range(run_, 0, LW_TABLE_BYTES), graph_.values[id].type)};
}

std::optional<Tables::Table> Tables::table_of_step(const Node& node) {
  const Type type = graph_.values[node.outputs[0]].type;
  if (node.integer("by_channel") != 0 || !(is_real(type) || type == Type::kBool))
    return std::nullopt;
  Table result{kNone, {}};
  std::vector<Tensor> operands;
  lw_step step{static_cast<int32_t>(node.integer("kind")), {}, 0, node.activation()};
  for (const ValueId id : node.inputs) {
    const Value& value = graph_.values[id];
    const auto found = tables_.find(id);
    step.operands[operands.size()] = static_cast<int32_t>(operands.size());
    if (found != tables_.end() && (result.root == kNone || result.root == found->second.root)) {
      result.root = found->second.root;
      result.least_rank = std::max(result.least_rank, found->second.least_rank);
      operands.push_back(found->second.entries);
    } else if (value.as_number()) {
      result.least_rank = std::max(result.least_rank, value.rank());
      operands.push_back(Tensor::dense(value.data, value.type, {}));
    } else {
      return std::nullopt;
    }
  }
  if (result.root == kNone) return std::nullopt;
  std::vector<const Tensor*> pointers;
  pointers.reserve(operands.size());
  for (const Tensor& operand : operands) pointers.push_back(&operand);
  result.entries = run_.temporary(Type::kFloat, {LW_TABLE_BYTES});
  evaluate(run_, pointers, {&step, 1}, result.entries);
  return result;
}

void Tables::follow(const Node& node) {
  std::optional<Table> table;
  if (node.type == kStep) {
    table = table_of_step(node);
  } else if (node.type == kDequantize) {
    table = table_of_bytes(node.inputs[0]);
    table->entries = dequantized(run_, table->entries, node.encoding(kInput));
  } else if (node.type == kQuantize && tables_.contains(node.inputs[0])) {
    table = tables_.at(node.inputs[0]);
    table->entries = quantized(run_, table->entries, node.encoding(kOutput));
  }
  if (table) tables_.insert_or_assign(node.outputs[0], *table);
}

std::optional<Node> Tables::lookup_for(const Node& quantize) const {
  const auto found = tables_.find(quantize.outputs[0]);
  if (found == tables_.end()) return std::nullopt;
  const auto& [root, entries, least_rank] = found->second;
  Node lookup{quantize.name,
              kLookup,
              1,
              {root},
              quantize.outputs,
              {{"table", std::string(reinterpret_cast<const char*>(entries.data), LW_TABLE_BYTES)},
               {"least_rank", least_rank}}};
  lookup.set_encoding(kInput, {static_cast<int32_t>(graph_.values[root].type), 0, 1});
  lookup.set_encoding(kOutput, {static_cast<int32_t>(entries.type), 0, 1});
  return lookup;
}

bool changes_nothing(const Node& lookup) {
  const std::string table = lookup.text("table");
  for (size_t i = 0; i < table.size(); ++i) {
    if (static_cast<uint8_t>(table[i]) != i) return false;
  }
  return lookup.integer("least_rank") == 0 &&
         lookup.encoding(kInput).type == lookup.encoding(kOutput).type;
}

}  // namespace lanewise::onnx
