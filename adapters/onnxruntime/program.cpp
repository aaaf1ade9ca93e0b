#include "adapters/onnxruntime/program.h"

#include <algorithm>

#include "adapters/onnxruntime/int16.h"
#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {
namespace {

// Calls visit(desc, packed_size) if the operation's layer can be made before any run.
template <class Visit>
void with_description(const Operation& operation, Visit visit) {
  if (const auto* dense = std::get_if<Dense>(&operation.kind)) {
    visit(operation.complete(dense->desc), lw_dense_packed_size);
  } else if (const auto* conv = std::get_if<Conv>(&operation.kind)) {
    if (operation.inputs.size() == 1)
      visit(operation.complete(conv->for_input(conv->desc.input_size_hint)), lw_conv_packed_size);
  }
}

Memory pack_layers(std::vector<Operation>& operations) {
  std::vector<size_t> starts{0};
  for (const Operation& operation : operations) {
    size_t bytes = 0;
    with_description(
        operation, [&](const auto& desc, auto packed_size) { check(packed_size(&desc, &bytes)); });
    starts.push_back(starts.back() +
                     (bytes + LW_LAYER_ALIGNMENT - 1) / LW_LAYER_ALIGNMENT * LW_LAYER_ALIGNMENT);
  }
  Memory memory(starts.back());
  for (size_t i = 0; i < operations.size(); ++i) {
    with_description(operations[i], [&](auto desc, auto /*packed_size*/) {
      std::vector<float> joined;
      if (const auto* dense = std::get_if<Dense>(&operations[i].kind)) joined = dense->join_parts();
      if (!joined.empty()) desc.weights = joined.data();
      desc.memory = memory.data() + starts[i];
      desc.memory_size = starts[i + 1] - starts[i];
      operations[i].layer = std::make_shared<Layer>(desc);
    });
  }
  return memory;
}

// The engine drops its constants, so the program needs a copy of each that an operation may read.
void keep_constants(const Graph& graph, const Operation& operation, Program& program) {
  for (const ValueId id : operation.reads()) {
    const Value& value = graph.values[id];
    if (value.is_constant && !program.constants.contains(id)) {
      const auto elements = value.elements<float>();
      program.constants[id] = {value.shape.value_or(Sizes{}), {elements.begin(), elements.end()}};
    } else if (!value.is_constant && value.producer == kNone &&
               std::ranges::count(program.inputs, id) == 0) {
      throw std::logic_error("node " + operation.name + " reads " + value.name +
                             ", which the engine does not hand over");
    }
  }
  for (const Operation& part : operation.unfused) keep_constants(graph, part, program);
}

}  // namespace

Program compile(const Graph& graph, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                const Options& options) {
  Matches matches = match_graph(graph);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!matches.refusals[i].empty())
      throw std::logic_error("node " + graph.nodes[i].name + " was claimed, but " +
                             matches.refusals[i]);
  }
  Program program;
  program.operations = fuse(graph, std::move(matches.operations));
  program.inputs = std::move(inputs);
  program.outputs = std::move(outputs);
  if (std::ranges::count(program.outputs, kNone) > 0)
    throw std::logic_error("the engine asks a part for a value that it lacks");
  for (const Value& value : graph.values) program.types.push_back(value.type);
  for (ValueId& input : program.inputs) {
    if (input != kNone && graph.values[input].is_constant) input = kNone;
  }
  for (Operation& operation : program.operations) {
    // Weights that come with each run would not repay Winograd's transform.
    if (auto* conv = std::get_if<Conv>(&operation.kind))
      conv->desc.algorithm =
          operation.inputs.size() == 1 ? options.algorithm : int64_t{LW_CONV_DIRECT};
    keep_constants(graph, operation, program);
  }
  if (options.is_int16) use_int16(program);
  program.weights = pack_layers(program.operations);
  return program;
}

}  // namespace lanewise::onnx
