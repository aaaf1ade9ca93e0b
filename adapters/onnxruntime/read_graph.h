#pragma once

#include "adapters/onnxruntime/engine.h"
#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

// Its nodes are in the order of source.GetNodes().
Graph read_graph(Ort::ConstGraph source);

// The values of `graph` that have these names; kNone for a name that it lacks.
std::vector<ValueId> find_values(const Graph& graph, const std::vector<Ort::ConstValueInfo>& named);

}  // namespace lanewise::onnx
