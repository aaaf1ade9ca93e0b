// Which nodes were taken, and why the others were not.
#pragma once

#include "adapters/onnxruntime/match/match.h"

namespace lanewise::onnx {

class Report {
 public:
  // The engine may ask about a graph more than once, and the last answer stands.
  void record(const std::string& graph_name, const Graph& graph, const Matches& matches);
  // A line for each node: its name, its operator, "taken" or "left", and the reason, between tabs.
  void write(const std::string& path) const;

 private:
  std::map<std::string, std::string> lines_;
};

}  // namespace lanewise::onnx
