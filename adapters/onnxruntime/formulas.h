// Joins runs of element-wise steps into formulas, each of which passes over memory once.
#pragma once

#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

// For each of `nodes`: the formula that ends in it, if one does. `results` are read from outside.
std::vector<std::optional<Operation>> join_steps(const Graph& graph, const std::vector<Node>& nodes,
                                                 const std::vector<ValueId>& results);

}  // namespace lanewise::onnx
