// Joins a depthwise convolution with those before and after it, so that their wide tensors stay in
// the cache. That changes no bit, and a compiled model does not record it.
#pragma once

#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

// A chain keeps its layers' own operations as its fallback.
std::vector<Operation> join_chains(const Graph& graph, std::vector<Operation> operations);

}  // namespace lanewise::onnx
