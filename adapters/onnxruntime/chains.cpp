#include "adapters/onnxruntime/chains.h"

#include "adapters/onnxruntime/operators/layer.h"

namespace lanewise::onnx {
namespace {

// A longer one would join small images, and their many weights, to the large ones before them.
constexpr size_t kMostLayers = 3;

// Null unless the node is a packed convolution that can run in bands.
const Layer* layer_of(const Graph& graph, const Node& node) {
  const bool is_plain =
      node.type == kConv && node.integer("is_unpacked") == 0 && node.integer("transposed") == 0;
  return is_plain ? packed_layer(graph, node) : nullptr;
}

bool is_depthwise(const Node& node) {
  return node.integer("group", 1) > 1 && node.integers("weight_shape")[1] == 1;
}

// `next` reads the output of `last` as its x.
bool can_follow(const Graph& graph, const Node& last, const Node& next) {
  const Layer* before = layer_of(graph, last);
  const Layer* after = layer_of(graph, next);
  if (before == nullptr || after == nullptr || !(is_depthwise(last) || is_depthwise(next)))
    return false;
  const lw_layer_info from = before->info();
  const lw_layer_info to = after->info();
  return graph.only_consumer(last.outputs[0]) != kNone && last.input(kResidual) == kNone &&
         std::ranges::count(next.inputs, last.outputs[0]) == 1 &&
         next.input(kInputScale) == kNone && next.input(kInputZeroPoint) == kNone &&
         from.output.type == to.input.type && from.output_channels == to.input_channels &&
         from.rank == to.rank;
}

Operation chain_of(const Graph& graph, std::vector<Operation> members) {
  if (members.size() == 1) return std::move(members[0]);
  std::vector<const Layer*> layers;
  layers.reserve(members.size());
  for (const Operation& member : members) layers.push_back(layer_of(graph, *member.node));
  const Node& first = *members.front().node;
  const Node& last = *members.back().node;
  return {[layers](Run& run) { run_chain(run, layers); },
          {first.input(0), last.input(kResidual), first.input(kInputScale),
           first.input(kInputZeroPoint)},
          members.back().outputs,
          {},
          std::move(members),
          &last};
}

}  // namespace

std::vector<Operation> join_chains(const Graph& graph, std::vector<Operation> operations) {
  // Each takes the place of its last layer, by which its residual is ready.
  std::vector<std::vector<Operation>> chains;
  std::map<ValueId, size_t> ends;
  for (Operation& operation : operations) {
    const Node& node = *operation.node;
    std::vector<Operation> members;
    if (const auto found = ends.find(node.input(0)); found != ends.end()) {
      std::vector<Operation>& before = chains[found->second];
      if (!before.empty() && before.size() < kMostLayers &&
          can_follow(graph, *before.back().node, node))
        members.swap(before);
    }
    if (layer_of(graph, node) != nullptr && node.output(0) != kNone)
      ends[node.output(0)] = chains.size();
    members.push_back(std::move(operation));
    chains.push_back(std::move(members));
  }
  operations.clear();
  for (std::vector<Operation>& members : chains) {
    if (!members.empty()) operations.push_back(chain_of(graph, std::move(members)));
  }
  return operations;
}

}  // namespace lanewise::onnx
