// Our parts and the engine's take turns, so no path can leave a part and come back to it.
#include <algorithm>

#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {
namespace {

// Gives each node the earliest turn that it can take. The engine's turns are the even ones.
std::vector<int> earliest_turns(const Graph& graph, const std::vector<Operation>& operations) {
  std::vector<int> turns(graph.nodes.size());
  const auto ready_at = [&](NodeId id) {
    int turn = 0;
    for (const auto* read : {&graph.nodes[id].inputs, &graph.nodes[id].captured}) {
      for (const ValueId input : *read) {
        const NodeId producer = input == kNone ? kNone : graph.values[input].producer;
        if (producer != kNone) turn = std::max(turn, turns[producer]);
      }
    }
    return turn;
  };
  auto next = operations.begin();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (next == operations.end() || next->nodes.back() != id) {
      turns[id] = (ready_at(id) + 1) & ~1;
      continue;
    }
    // The earlier nodes of a pattern were counted as the engine's.
    int turn = 0;
    for (const NodeId node : next->nodes) turns[node] = 0;
    for (const NodeId node : next->nodes) turn = std::max(turn, ready_at(node) | 1);
    for (const NodeId node : next->nodes) turns[node] = turn;
    ++next;
  }
  return turns;
}

struct Part {
  std::vector<NodeId> nodes;
  bool computes = false;
  bool has_heavy_work = false;
};

}  // namespace

std::vector<std::vector<NodeId>> partition(const Graph& graph, Matches& matches) {
  const std::vector<int> turns = earliest_turns(graph, matches.operations);
  std::map<int, Part> parts;
  for (const Operation& operation : matches.operations) {
    Part& part = parts[turns[operation.nodes.back()]];
    part.nodes.insert(part.nodes.end(), operation.nodes.begin(), operation.nodes.end());
    part.computes |= !operation.is<Reshape>();
    part.has_heavy_work |= operation.is<Dense, Conv, MatMul, Softmax, Norm, Attention>();
  }
  std::vector<std::vector<NodeId>> claimed;
  for (auto& [turn, part] : parts) {
    if (part.has_heavy_work || (part.computes && part.nodes.size() == graph.nodes.size())) {
      claimed.push_back(std::move(part.nodes));
      continue;
    }
    for (const NodeId node : part.nodes)
      matches.refusals[node] = "it is cheap, and its neighbours stay with the engine";
  }
  return claimed;
}

}  // namespace lanewise::onnx
