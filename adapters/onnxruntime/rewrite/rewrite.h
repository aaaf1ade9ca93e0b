// From the engine's nodes to the parts that the provider claims, and from a part to the graph that
// a Program runs.
#pragma once

#include <set>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

struct Claims {
  std::vector<std::vector<NodeId>> parts;  // Each can run as one.
  std::vector<std::string> refusals;       // For each node: why it is in none, or else empty.
};

Claims partition(Graph& graph);

// All the passes below, in order.
void rewrite(Graph& part);
// Then packs its layers and copies its other constants, letting go of the engine's one by one.
void pack(Graph& part, int64_t conv_algorithm);

// Nodes that are one call here, and what takes their place.
struct Match {
  std::vector<NodeId> members;
  std::vector<Node> replacement;
};
std::vector<Match> find_patterns(Graph& graph);

// Appends `node`, spelt out until only steps and nodes with kernels are left. Throws a Refusal.
void spell_out(Graph& graph, const Node& node, std::vector<Node>& nodes);

// Folds scales, biases, residuals and activations into the layers and norms before them.
void fuse_endings(Graph& graph);

// Where only one token of a transformer's output is used, its last layers compute just that one.
void select_tokens_early(Graph& graph);

// Projections of one input, such as queries, keys and values, become one layer that converts it
// once.
void join_projections(Graph& graph);

}  // namespace lanewise::onnx
