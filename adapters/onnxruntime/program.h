// A part of a graph, ready to be planned for any shapes. It keeps nothing of the engine's.
#pragma once

#include "adapters/onnxruntime/memory.h"
#include "adapters/onnxruntime/operation.h"
#include "adapters/onnxruntime/options.h"

namespace lanewise::onnx {

struct Program {
  Memory weights;  // Of all the layers, which it outlives.
  std::vector<Operation> operations;
  std::vector<ValueId> inputs;  // In the engine's order; kNone for one that is not read.
  std::vector<ValueId> outputs;
  std::vector<Type> types;  // Of each value.

  struct Constant {
    Sizes sizes;
    std::vector<float> elements;
  };
  std::map<ValueId, Constant> constants;  // Those that were not packed.

  // One that the graph does not have.
  ValueId add_value() {
    types.push_back(Type::kFloat);
    return static_cast<ValueId>(types.size() - 1);
  }
};

Program compile(const Graph& graph, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                const Options& options);

}  // namespace lanewise::onnx
