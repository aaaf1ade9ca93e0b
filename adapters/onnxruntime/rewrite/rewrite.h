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

bool is_dequantize(const Node& node);
// The output of a constant's DequantizeLinear becomes a constant with a Coding, if one node reads
// it.
void fold_coded_constants(Graph& graph);
inline bool is_folded(const Graph& graph, const Node& node) {
  return node.output(0) != kNone && graph.values[node.outputs[0]].coding;
}
// Gives such a constant its floats, if it lacks them.
void decode(Graph& graph, ValueId id);

// Each element of its outputs is one of its first input's, so it may as well work on bytes.
bool only_moves(const Node& node);
// Has nodes read and write bytes, where they stand between conversions.
void join_quantized_groups(Graph& graph);
// Drops the steps, conversions and the like that joining has left without a reader.
void drop_unread(Graph& graph);
// Changes the part's own 8-bit tensors to this type.
void prefer_type(Graph& graph, Type wanted);

// Folds scales, biases, residuals, activations and quantising into the layers and norms before
// them.
void fuse_endings(Graph& graph);

// Where only one token of a transformer's output is used, its last layers compute just that one.
void select_tokens_early(Graph& graph);

// Projections of one input, such as queries, keys and values, become one layer that converts it
// once.
void join_projections(Graph& graph);

}  // namespace lanewise::onnx
