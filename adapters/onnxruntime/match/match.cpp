#include "adapters/onnxruntime/match/match.h"

#include <algorithm>

#include "adapters/onnxruntime/match/patterns.h"
#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

// The engine turns such nodes into 8-bit kernels, but only if they stay with it.
bool follows_quantized(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.inputs, [&](ValueId input) {
    if (input == kNone || graph.values[input].producer == kNone) return false;
    const Node& producer = graph.nodes[graph.values[input].producer];
    if (producer.type.ends_with("DequantizeLinear") || producer.type == "DynamicQuantizeLinear")
      return true;
    const NodeId before =
        producer.type == "Cast" ? graph.values[producer.inputs[0]].producer : kNone;
    return before != kNone && graph.nodes[before].type.ends_with("Integer");
  });
}

Operation match_ending_at(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  if (!node.obstacle.empty()) throw Refusal(node.obstacle);
  refuse_unless(!node.outputs.empty() && node.outputs[0] != kNone, "it has no first output");
  std::optional<Operation> operation = match_pattern(graph, node.outputs[0]);
  const std::vector<NodeId> members = operation ? operation->nodes : std::vector{id};
  for (const NodeId member : members) {
    refuse_unless(!follows_quantized(graph, graph.nodes[member]),
                  "the engine fuses it into an 8-bit kernel");
  }
  if (!operation) operation = match_node({graph, node});
  operation->nodes = members;
  operation->output = node.outputs[0];
  operation->name = node.name;
  return std::move(*operation);
}

}  // namespace

Matches match_graph(const Graph& graph) {
  Matches matches{{}, std::vector<std::string>(graph.nodes.size())};
  std::vector<bool> is_taken(graph.nodes.size());
  // Backwards, so that a pattern is met before its parts.
  for (auto id = static_cast<NodeId>(graph.nodes.size()) - 1; id >= 0; --id) {
    if (is_taken[id]) continue;
    try {
      matches.operations.push_back(match_ending_at(graph, id));
      for (const NodeId node : matches.operations.back().nodes) is_taken[node] = true;
    } catch (const Refusal& refusal) {
      matches.refusals[id] = refusal.what();
    }
  }
  std::ranges::reverse(matches.operations);
  return matches;
}

}  // namespace lanewise::onnx
