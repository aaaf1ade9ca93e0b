// A part of a graph, ready to be planned for any shapes. It keeps nothing of the engine's.
#pragma once

#include "adapters/onnxruntime/memory.h"
#include "adapters/onnxruntime/operation.h"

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
};

// `algorithm` is LW_CONV_AUTO or LW_CONV_DIRECT.
Program compile(const Graph& graph, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                int64_t algorithm);

}  // namespace lanewise::onnx
