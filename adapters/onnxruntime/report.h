// Which nodes were taken, and why the others were not.
#pragma once

#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {

// A name cannot start a new field or line, or steer a terminal.
std::string escaped(std::string_view text);

class Report {
 public:
  // The engine may ask about a graph again, with a node in the place of each part that was taken.
  void record(const std::string& graph_name, const Graph& graph, const Claims& claims);
  // A line for each node: its name, its operator, "taken" or "left", and the reason, between tabs.
  void write(const std::string& path) const;

 private:
  struct Page {
    std::string lines;
    // The lines of each part that was taken, under the name of each of its values.
    std::map<std::string, std::shared_ptr<const std::string>> parts;
  };

  std::map<std::pair<std::string, int>, Page> pages_;  // By graph, and which of that name it is.
  std::map<std::string, int> namesakes_;
};

}  // namespace lanewise::onnx
