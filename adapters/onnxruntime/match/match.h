// From a graph's nodes to operations, and from those to the parts that the provider claims.
#pragma once

#include "adapters/onnxruntime/operation.h"

namespace lanewise::onnx {

struct Matches {
  std::vector<Operation> operations;  // Each after those that it reads from.
  std::vector<std::string> refusals;  // For each node: why it is in none, or else empty.
};

// The operators that a node may be on its own, between commas.
std::string operator_names();

Matches match_graph(const Graph& graph);

// Sets of nodes that can each run as one. Adds refusals for those that are not worth taking.
std::vector<std::vector<NodeId>> partition(const Graph& graph, Matches& matches);

// Folds scales, biases, residuals and activations into the operations before them.
std::vector<Operation> fuse(const Graph& graph, std::vector<Operation> operations);

}  // namespace lanewise::onnx
