#include "adapters/onnxruntime/rewrite/pattern.h"

#include <algorithm>
#include <cmath>

namespace lanewise::onnx {
namespace {

// Exporters round differently the constants that a float cannot hold.
constexpr double kFloatTolerance = 1e-5;
constexpr double kHalfTolerance = 0x1p-11;

}  // namespace

std::optional<Finding> Pattern::find(const Graph& graph, ValueId result) const {
  Finding finding;
  finding.tolerance = graph.values[result].type == Type::kHalf ? kHalfTolerance : kFloatTolerance;
  if (!fits(graph, result, finding)) return std::nullopt;
  std::vector<NodeId>& nodes = finding.nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  const auto is_inside = [&](NodeId node) { return std::ranges::binary_search(nodes, node); };
  for (const NodeId node : nodes) {
    const ValueId id = graph.nodes[node].outputs[0];
    const Value& value = graph.values[id];
    const bool escapes = value.is_graph_output ||
                         !std::ranges::all_of(value.consumers, is_inside) ||
                         std::ranges::count(finding.values, id) > 0;
    if (id != result && escapes) return std::nullopt;
  }
  return finding;
}

bool Pattern::fits(const Graph& graph, ValueId id, Finding& finding) const {
  if (id == kNone) return false;
  const Value& value = graph.values[id];
  if (operands_.empty()) return fits_leaf(value, id, finding);
  if (!type_.empty()) return value.producer != kNone && fits_node(graph, value.producer, finding);
  return std::ranges::any_of(
      operands_, [&](const Pattern& choice) { return choice.fits(graph, id, finding); });
}

bool Pattern::fits_leaf(const Value& value, ValueId id, Finding& finding) const {
  if (unknown_ == kQueryScale || unknown_ == kKeyScale) {
    if (!value.shape || value.declared() != Sizes(value.rank(), 1)) return false;
  } else if (unknown_.value_or(kConstant) >= kConstant) {
    const std::optional<float> number = value.as_number();
    const double tolerance = static_cast<float>(number_) == number_ ? 0 : finding.tolerance;
    if (!number || (!unknown_ && !(std::abs(*number - number_) <= tolerance * number_)))
      return false;
    finding.constant_rank = std::max(finding.constant_rank, value.rank());
  }
  if (!unknown_) return true;
  ValueId& bound = finding.values[*unknown_];
  if (bound == kNone) bound = id;
  return bound == id;
}

bool Pattern::fits_node(const Graph& graph, NodeId id, Finding& finding) const {
  const Node& node = graph.nodes[id];
  if (node.type != type_ || node.input(0) == kNone || node.integer("broadcast") != 0) return false;
  if (test_ != nullptr && !test_(graph, node)) return false;
  const size_t orders = type_ == "Add" || type_ == "Mul" ? 2 : 1;
  for (size_t swap = 0; swap < orders; ++swap) {
    Finding attempt = finding;
    size_t fitted = 0;
    while (fitted < operands_.size() &&
           operands_[fitted].fits(graph, node.input(fitted ^ swap), attempt))
      ++fitted;
    if (fitted < operands_.size()) continue;
    finding = std::move(attempt);
    finding.nodes.push_back(id);
    return true;
  }
  return false;
}

}  // namespace lanewise::onnx
