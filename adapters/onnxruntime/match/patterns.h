#pragma once

#include "adapters/onnxruntime/operation.h"

namespace lanewise::onnx {

// The activation, norm or attention that ends in `result`, with its nodes, if there is one.
std::optional<Operation> match_pattern(const Graph& graph, ValueId result);

}  // namespace lanewise::onnx
