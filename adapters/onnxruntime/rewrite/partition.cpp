// Decides which nodes to take. Our parts and the engine's take turns, so no path can leave a part
// and come back to it.
#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

// A pattern's nodes, or a single one. All are taken or none.
struct Unit {
  std::vector<NodeId> nodes;
  Work work = Work::kNone;
};

// Empty if it can be taken.
std::string refusal_of(Graph& graph, const Node& node) {
  if (!node.obstacle.empty()) return node.obstacle;
  if (is_folded(graph, node)) return "";
  try {
    std::vector<Node> spelling;
    spell_out(graph, node, spelling);
    return "";
  } catch (const std::invalid_argument& refusal) {
    return refusal.what();
  }
}

bool is_product(const Node& node) {
  // The engine fuses nothing into a QLinear operator.
  return node.provider.empty() && !node.type.starts_with("QLinear") &&
         std::ranges::any_of(std::array{"Conv", "Gemm", "MatMul"}, [&](const char* word) {
           return node.type.find(word) != std::string::npos;
         });
}

bool is_quantize(const Node& node) {
  return node.type == "QuantizeLinear" || node.type == "com.microsoft.QuantizeLinear";
}

std::string left_with(const Node& other, const std::string& reason) {
  return "its quantised group stays with " + other.name + ", which is left since " + reason;
}

// A node that reads dequantised inputs, with their conversions and its own, and any clamp before
// that. Empty if it reads none.
std::vector<NodeId> quantized_group(const Graph& graph, NodeId id) {
  std::vector<NodeId> group;
  const Node& node = graph.nodes[id];
  for (const ValueId input : node.reads()) {
    const NodeId producer = graph.values[input].producer;
    if (producer != kNone && is_dequantize(graph.nodes[producer]) &&
        graph.only_consumer(input) == id)
      group.push_back(producer);
  }
  if (group.empty()) return group;
  group.push_back(id);
  const auto reader_of = [&](ValueId value) {
    return value == kNone ? kNone : graph.only_consumer(value);
  };
  for (const ValueId output : node.outputs) {
    const NodeId next = reader_of(output);
    const bool clamps =
        next != kNone && (graph.nodes[next].type == "Relu" || graph.nodes[next].type == "Clip");
    const NodeId last = clamps ? reader_of(graph.nodes[next].output(0)) : next;
    if (last != kNone && is_quantize(graph.nodes[last])) group.insert(group.end(), {next, last});
  }
  return group;
}

// The engine turns such a group into one integer kernel, but only if it has all of it.
void leave_whole_groups(const Graph& graph, std::vector<std::string>& refusals) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::vector<NodeId> group = quantized_group(graph, id);
    const auto left =
        std::ranges::find_if(group, [&](NodeId each) { return !refusals[each].empty(); });
    if (left == group.end()) continue;
    const std::string reason = left_with(graph.nodes[*left], refusals[*left]);
    // Without its weights, a layer finds faults of its own that are only their consequence.
    if (is_dequantize(graph.nodes[*left])) refusals[id] = reason;
    for (const NodeId member : group) {
      if (refusals[member].empty()) refusals[member] = reason;
    }
  }
}

// In order. Leaves out those with a node that is refused.
std::vector<Unit> find_units(Graph& graph, std::vector<std::string>& refusals) {
  std::vector<Unit> units(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    refusals[id] = refusal_of(graph, graph.nodes[id]);
  leave_whole_groups(graph, refusals);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    units[id] = {{id},
                 refusals[id].empty() ? find_operator(graph.nodes[id].type)->work : Work::kNone};
  }
  for (const Match& match : find_patterns(graph)) {
    for (const NodeId member : match.members) units[member].nodes.clear();
    units[match.members.back()] = {match.members, find_operator(match.replacement[0].type)->work};
  }
  std::erase_if(units, [&](const Unit& unit) {
    if (std::ranges::all_of(unit.nodes, [&](NodeId id) { return refusals[id].empty(); }))
      return unit.nodes.empty();
    for (const NodeId id : unit.nodes) {
      if (refusals[id].empty()) refusals[id] = "the engine may fuse it with a node that is left";
    }
    return true;
  });
  return units;
}

// A product that is left keeps its bias and activation, and the transpositions before it.
void leave_what_the_engine_fuses(const Graph& graph, std::vector<Unit>& units,
                                 std::vector<std::string>& refusals) {
  std::vector<bool> is_host(graph.nodes.size());
  for (size_t i = 0; i < is_host.size(); ++i)
    is_host[i] = !refusals[i].empty() && is_product(graph.nodes[i]);
  for (Unit& unit : units) {
    const auto is_inside = [&](NodeId id) { return std::ranges::count(unit.nodes, id) > 0; };
    const auto continues_host = [&](ValueId input) {
      const Value& value = graph.values[input];
      return value.producer != kNone && is_host[value.producer] && !value.is_graph_output &&
             std::ranges::all_of(value.consumers, is_inside);
    };
    const Node& first = graph.nodes[unit.nodes[0]];
    const NodeId reader = first.type == "Transpose" ? graph.only_consumer(first.outputs[0]) : kNone;
    const bool is_operand =
        reader != kNone && is_host[reader] && graph.nodes[reader].type.ends_with("MatMul");
    const bool is_ending =
        unit.work == Work::kElementwise && std::ranges::any_of(first.reads(), continues_host);
    if (!is_operand && !is_ending) continue;
    for (const NodeId id : std::exchange(unit.nodes, {})) {
      refusals[id] = "the engine may fuse it with a node that is left";
      is_host[id] = is_ending;
    }
  }
  std::erase_if(units, [](const Unit& unit) { return unit.nodes.empty(); });
}

// Gives each node the earliest turn that it can take. The engine's turns are the even ones.
std::vector<int> earliest_turns(const Graph& graph, const std::vector<Unit>& units) {
  std::vector<int> turns(graph.nodes.size());
  const auto ready_at = [&](NodeId id) {
    int turn = 0;
    for (const ValueId input : graph.nodes[id].reads()) {
      const NodeId producer = graph.values[input].producer;
      if (producer != kNone) turn = std::max(turn, turns[producer]);
    }
    return turn;
  };
  auto next = units.begin();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (next == units.end() || next->nodes.back() != id) {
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

// The one node that reads a DequantizeLinear, which should run wherever that does.
NodeId dequantized_for(const Graph& graph, const Node& node) {
  return is_dequantize(node) && node.output(0) != kNone ? graph.only_consumer(node.outputs[0])
                                                        : kNone;
}

}  // namespace

Claims partition(Graph& graph) {
  fold_coded_constants(graph);
  Claims claims{{}, std::vector<std::string>(graph.nodes.size())};
  std::vector<Unit> units = find_units(graph, claims.refusals);
  leave_what_the_engine_fuses(graph, units, claims.refusals);
  const std::vector<int> turns = earliest_turns(graph, units);
  std::map<int, Unit> parts;
  for (const Unit& unit : units) {
    const NodeId last = unit.nodes.back();
    const NodeId reader = dequantized_for(graph, graph.nodes[last]);
    if (reader != kNone && !claims.refusals[reader].empty()) {
      claims.refusals[last] = left_with(graph.nodes[reader], claims.refusals[reader]);
      continue;
    }
    Unit& part = parts[turns[reader == kNone ? last : reader]];
    part.nodes.insert(part.nodes.end(), unit.nodes.begin(), unit.nodes.end());
    part.work = std::max(part.work, unit.work);
  }
  for (auto& [turn, part] : parts) {
    if (part.work == Work::kHeavy ||
        (part.work != Work::kNone && part.nodes.size() == graph.nodes.size())) {
      claims.parts.push_back(std::move(part.nodes));
      continue;
    }
    for (const NodeId node : part.nodes)
      claims.refusals[node] = "it is cheap, and its neighbours stay with the engine";
  }
  return claims;
}

}  // namespace lanewise::onnx
