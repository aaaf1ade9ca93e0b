#include "adapters/onnxruntime/report.h"

#include <cstdio>
#include <system_error>

namespace lanewise::onnx {
namespace {

// A name cannot start a new field or line, or steer a terminal.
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

}  // namespace

void Report::record(const std::string& graph_name, const Graph& graph, const Matches& matches) {
  std::string& lines = lines_[graph_name];
  lines.clear();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const std::string& refusal = matches.refusals[i];
    lines += escaped(graph.nodes[i].name) + '\t' + escaped(graph.nodes[i].type) +
             (refusal.empty() ? "\ttaken\t" : "\tleft\t") + escaped(refusal) + '\n';
  }
}

void Report::write(const std::string& path) const {
  std::FILE* file = std::fopen(path.c_str(), "we");
  bool is_written = file != nullptr;
  for (const auto& [name, lines] : lines_)
    is_written = is_written && std::fputs(lines.c_str(), file) >= 0;
  if (file != nullptr && std::fclose(file) != 0) is_written = false;
  if (!is_written)
    throw std::system_error(errno, std::generic_category(),
                            "Lanewise cannot write the report " + path);
}

}  // namespace lanewise::onnx
