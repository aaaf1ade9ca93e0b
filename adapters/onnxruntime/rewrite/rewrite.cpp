#include "adapters/onnxruntime/rewrite/rewrite.h"

#include "adapters/onnxruntime/memory.h"
#include "adapters/onnxruntime/operators/site.h"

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

// The engine drops its constants, so the part needs a copy of each that is still read.
void keep_constants(Graph& graph) {
  graph.link();
  for (Value& value : graph.values) {
    if (value.consumers.empty()) {
      value.is_constant = false;
      value.owner = nullptr;
    } else if (value.is_constant && !value.owner) {
      const Value engines = value;
      value.convert(value.type);
      if (engines.is_in_a_file) release_pages(engines.data, value.count() * bytes_of(value.type));
    }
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

void prepare(Graph& part, int64_t conv_algorithm) {
  spell_out_all(part);
  fuse_endings(part);
  if (part.is_int16) use_int16(part);
  pack_layers(part, conv_algorithm);
  for (ValueId& input : part.inputs) {
    if (input != kNone && part.values[input].is_constant) input = kNone;
  }
  keep_constants(part);
}

}  // namespace lanewise::onnx
