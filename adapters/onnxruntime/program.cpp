#include "adapters/onnxruntime/program.h"

#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {
namespace {

template <class Desc>
void pack(Desc desc, Operation& operation) {
  const size_t excess =
      operation.name.size() - std::min<size_t>(operation.name.size(), LW_MAX_NAME_BYTES);
  desc.name = operation.name.c_str() + excess;
  desc.scale = data_or_null(operation.ending.scale);
  desc.bias = data_or_null(operation.ending.bias);
  desc.activation = operation.ending.activation;
  operation.layer.emplace(desc);
}

void pack_weights(Operation& operation, int64_t algorithm) {
  if (const auto* dense = std::get_if<Dense>(&operation.kind)) {
    pack(dense->desc, operation);
  } else if (const auto* pool = std::get_if<Pool>(&operation.kind)) {
    if (pool->desc.channels > 0) pack(pool->desc, operation);
  } else if (auto* conv = std::get_if<Conv>(&operation.kind)) {
    // Weights that come with each run would not repay Winograd's transform.
    const bool is_constant = operation.inputs.size() == 1;
    conv->desc.algorithm = is_constant ? algorithm : int64_t{LW_CONV_DIRECT};
    if (is_constant) pack(conv->desc, operation);
  }
}

}  // namespace

Program compile(const Graph& graph, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                int64_t algorithm) {
  Matches matches = match_graph(graph);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!matches.refusals[i].empty())
      throw std::logic_error("node " + graph.nodes[i].name + " was claimed, but " +
                             matches.refusals[i]);
  }
  Program program{
      fuse(graph, std::move(matches.operations)), std::move(inputs), std::move(outputs), {}, {}};
  for (const Value& value : graph.values) program.types.push_back(value.type);
  for (ValueId& input : program.inputs) {
    if (input != kNone && graph.values[input].is_constant) input = kNone;
  }
  for (Operation& operation : program.operations) {
    pack_weights(operation, algorithm);
    for (const ValueId id : operation.reads()) {
      const Value& value = graph.values[id];
      if (!value.is_constant || program.constants.contains(id)) continue;
      const auto elements = value.elements<float>();
      program.constants[id] = {value.shape.value_or(Sizes{}), {elements.begin(), elements.end()}};
    }
  }
  return program;
}

}  // namespace lanewise::onnx
