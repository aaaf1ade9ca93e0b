#include "adapters/onnxruntime/report.h"

#include <filesystem>
#include <fstream>
#include <system_error>

namespace lanewise::onnx {

std::string escaped(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= ' ' && code != 0x7F && letter != '\\') {
      result += letter;
    } else {
      result += {'\\', 'x', kDigits[code >> 4], kDigits[code & 15]};
    }
  }
  return result;
}

namespace {

std::string line_of(const Node& node, const std::string& refusal) {
  return escaped(node.name) + '\t' + escaped(node.type) +
         (refusal.empty() ? "\ttaken\t" : "\tleft\t") + escaped(refusal) + '\n';
}

}  // namespace

void Report::record(const std::string& graph_name, const Graph& graph, const Claims& claims) {
  // The engine offers the subgraphs in the same order each time, and then the main graph.
  Page& page = pages_[{graph_name, namesakes_[graph_name]++}];
  if (graph_name.empty()) namesakes_.clear();
  const auto name_of = [&](const Node& node) { return graph.values[node.outputs[0]].name; };
  page.lines.clear();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool is_ours = node.provider == kProviderName && !node.outputs.empty();
    const auto part = is_ours ? page.parts.find(name_of(node)) : page.parts.end();
    page.lines += part == page.parts.end() ? line_of(node, claims.refusals[i]) : *part->second;
  }
  for (const std::vector<NodeId>& part : claims.parts) {
    const auto lines = std::make_shared<std::string>();
    for (const NodeId id : part) {
      *lines += line_of(graph.nodes[id], "");
      page.parts[name_of(graph.nodes[id])] = lines;
    }
  }
}

void Report::write(const std::string& path) const {
  std::ofstream file(std::filesystem::path(path), std::ios::binary);
  for (const auto& [name, page] : pages_) file << page.lines;
  file.close();
  if (!file)
    throw std::system_error(errno, std::generic_category(),
                            "Lanewise cannot write the report " + path);
}

}  // namespace lanewise::onnx
