// A classifier reads one token of its last block, whose dense layers and norms take each token on
// its own. A kToken node cuts their inputs down to that one, if a run's shapes allow.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

bool selects_a_token(const Graph& graph, const Node& node) {
  return node.type == "Gather" && node.integer("axis") == 1 &&
         graph.values[node.inputs[1]].count() == 1;
}

// How many channels it gives, if it takes each token on its own. Otherwise 0.
int64_t width_of(const Graph& graph, const Node& node) {
  if (node.type == kNorm) {
    const auto is_vector = [&](ValueId id) {
      return id == kNone || (graph.values[id].is_constant && graph.values[id].rank() == 1);
    };
    const bool is_plain = node.integer("axis") == -1 && node.input(1) != kNone &&
                          is_vector(node.input(1)) && is_vector(node.input(2));
    return is_plain && graph.values[node.input(1)].count() > 1 ? graph.values[node.input(1)].count()
                                                               : 0;
  }
  const Sizes rows = node.integers("rows");
  const bool keeps_axes =
      rows.empty() ? node.integer("is_gemm") == 0 : rows.size() == 2 && std::ranges::min(rows) > 0;
  return node.type == kDense && node.encoding(kInput).type == LW_TYPE_F32 && keeps_axes &&
                 node.integer("weight_rank", 2) == 2 && node.integer("least_rank") <= 3
             ? node.integer("N")
             : 0;
}

// The nodes that serve only the Gather, from the last back. The Reshapes among them just flatten
// tokens for a layer that gives them their `rows` again.
std::vector<NodeId> find_tail(const Graph& graph, NodeId gather) {
  std::vector<NodeId> tail;
  const auto is_inside = [&](NodeId id) {
    return id == gather || std::ranges::count(tail, id) > 0;
  };
  for (NodeId id = gather - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    if (node.output(0) == kNone) continue;
    const Value& output = graph.values[node.outputs[0]];
    if (output.is_graph_output || output.consumers.empty() ||
        !std::ranges::all_of(output.consumers, is_inside))
      continue;
    const Node& reader = graph.nodes[output.consumers[0]];
    const NodeId source = graph.values[node.inputs[0]].producer;
    const bool only_flattens = node.type == "Reshape" && output.consumers.size() == 1 &&
                               !reader.integers("rows").empty() &&
                               reader.inputs[kResidual] != node.outputs[0] && source != kNone &&
                               width_of(graph, graph.nodes[source]) == reader.integer("K") &&
                               graph.values[node.inputs[1]].is_constant;
    if (only_flattens || width_of(graph, node) > 0) tail.push_back(id);
  }
  return tail;
}

// Gives the nodes that go before the Gather, and changes it to suit them. The tail's own are
// left without outputs.
std::vector<Node> narrow(Graph& graph, std::vector<NodeId> tail, Node& gather) {
  std::ranges::reverse(tail);
  std::vector<Node> before;
  std::vector<Node> after;
  Node token{gather.name, kToken, 1, {gather.inputs[1]}, {graph.add_value(Type::kInt64)}};
  std::map<ValueId, ValueId> made;  // What stands for each of the tail's values.
  const auto narrowed = [&](ValueId id, const Sizes& sizes) {
    if (id == kNone || made.contains(id)) return id == kNone ? id : made[id];
    if (!sizes.empty()) {
      const ValueId shape = graph.add_constant(Type::kInt64, {sizes.size()}, sizes.begin());
      before.push_back({gather.name, "Reshape", 5, {id, shape}, {graph.add_value(Type::kFloat)}});
      id = before.back().outputs[0];
    }
    token.inputs.push_back(id);
    return token.outputs.emplace_back(graph.add_value(Type::kFloat));
  };
  for (const NodeId id : tail) {
    Node node = graph.nodes[id];
    graph.nodes[id].outputs.clear();
    if (node.type == "Reshape" && made.contains(node.inputs[0])) {
      made[node.outputs[0]] = made[node.inputs[0]];
    } else if (node.type == "Reshape") {
      before.push_back(node);
    } else {
      const Sizes rows = node.integers("rows");
      node.inputs[0] =
          narrowed(node.inputs[0], rows.empty() ? rows : rows.then({node.integer("K")}));
      if (node.type == kDense) node.inputs[kResidual] = narrowed(node.inputs[kResidual], {});
      if (!rows.empty()) {
        token.attributes["rows"] = rows;
        node.attributes["rows"] = rows.with(1, -1);
      }
      node.attributes.erase("is_gemm");
      made[node.outputs[0]] = node.outputs[0];
      after.push_back(std::move(node));
    }
  }
  gather.inputs[1] = token.outputs[0];
  before.push_back(std::move(token));
  std::ranges::move(after, std::back_inserter(before));
  return before;
}

// Regrouping tokens on the way would mix them up.
bool keeps_its_rows(const Graph& graph, const std::vector<NodeId>& tail) {
  std::vector<Sizes> rows;
  for (const NodeId id : tail) {
    if (graph.nodes[id].type == kDense) rows.push_back(graph.nodes[id].integers("rows"));
  }
  return !rows.empty() && std::ranges::count(rows, rows[0]) == std::ssize(rows);
}

}  // namespace

void select_tokens_early(Graph& graph) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!selects_a_token(graph, graph.nodes[id])) continue;
    const std::vector<NodeId> tail = find_tail(graph, id);
    if (!keeps_its_rows(graph, tail)) continue;
    const std::vector<Node> steps = narrow(graph, tail, graph.nodes[id]);
    graph.nodes.insert(graph.nodes.begin() + id, steps.begin(), steps.end());
    std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
    id += static_cast<NodeId>(steps.size() - tail.size());
    graph.link();
  }
}

}  // namespace lanewise::onnx
