#include "adapters/onnxruntime/rewrite/rewrite.h"

#include "adapters/onnxruntime/operators/layer.h"

namespace lanewise::onnx {
namespace {

void spell_out_all(Graph& graph) {
  std::vector<std::vector<Node>> spellings(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) spellings[i] = {graph.nodes[i]};
  for (Match& match : find_patterns(graph)) {
    for (const NodeId member : match.members) spellings[member].clear();
    spellings[match.members.back()] = std::move(match.replacement);
  }
  std::vector<Node> nodes;
  for (const std::vector<Node>& spelling : spellings) {
    for (const Node& node : spelling) spell_out(graph, node, nodes);
  }
  graph.nodes = std::move(nodes);
  graph.link();
}

// A small dense layer would lose accuracy and gain nothing. Convolutions decide for themselves.
void use_int16(Graph& graph) {
  constexpr int64_t kFewestChannels = 32;
  for (Node& node : graph.nodes) {
    const bool is_large = std::min(node.integer("K"), node.integer("N")) >= kFewestChannels;
    if (is_layer(node) && node.input(kWeights) != kNone && node.integer("block_size") == 0 &&
        node.integer("is_coded") == 0 && (node.type == kConv || is_large))
      node.attributes["is_int16"] = int64_t{1};
  }
}

}  // namespace

void spell_out(Graph& graph, const Node& node, std::vector<Node>& nodes) {
  if (node.type != kStep) {
    Site site(graph, node);
    site.lower();
    if (!site.kernel()) {
      for (const Node& each : site.spelling()) spell_out(graph, each, nodes);
      return;
    }
  }
  Node kept = node;
  kept.fallback.clear();
  for (const Node& each : node.fallback) spell_out(graph, each, kept.fallback);
  nodes.push_back(std::move(kept));
}

void rewrite(Graph& part) {
  fold_coded_constants(part);
  std::erase_if(part.nodes, [&](const Node& node) { return is_folded(part, node); });
  part.link();
  spell_out_all(part);
  join_quantized_groups(part);
  fuse_endings(part);
  drop_unread(part);
  prefer_type(part,
              std::string_view(Context().isa()).starts_with("neon") ? Type::kInt8 : Type::kUint8);
  select_tokens_early(part);
  if (part.is_int16) use_int16(part);
  join_projections(part);
  for (ValueId& input : part.inputs) {
    if (input != kNone && part.values[input].is_constant) input = kNone;
  }
}

}  // namespace lanewise::onnx
