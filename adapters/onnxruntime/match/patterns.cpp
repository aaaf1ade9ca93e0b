// The ways in which exporters spell out what is one call here.
#include "adapters/onnxruntime/match/patterns.h"

#include <cmath>
#include <numbers>

#include "adapters/onnxruntime/match/formula.h"
#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

bool is_last_axis(const Graph& graph, const Node& node, int64_t axis) {
  return axis == -1 || (axis >= 0 && axis == graph.values[node.inputs[0]].rank() - 1);
}

bool averages_rows(const Graph& graph, const Node& node) {
  const Site site{graph, node};
  if (!site.is_constant_or_absent(1) || node.integer("keepdims", 1) != 1) return false;
  const Sizes axes = site.axes();
  return axes.size() == 1 && is_last_axis(graph, node, axes[0]);
}

int64_t softmax_axis(const Node& node) { return node.integer("axis", node.version < 13 ? 1 : -1); }

bool weighs_rows(const Graph& graph, const Node& node) {
  return is_last_axis(graph, node, softmax_axis(node));
}

bool gates_hard_swish(const Graph& /*graph*/, const Node& node) {
  return std::abs(node.attribute("alpha", 0.2F) * 6 - 1) < 1e-6F &&
         node.attribute("beta", 0.5F) == 0.5F;
}

Formula call(std::string_view type, const Formula& x, Formula::Test test = nullptr) {
  return {type, {x}, test};
}

Formula half_times(const Formula& x, const Formula& gate) {
  return Formula::either({(x * gate) * 0.5, (x * 0.5) * gate, x * (gate * 0.5)});
}

Formula mean(const Formula& x) { return call("ReduceMean", x, averages_rows); }

Formula over_root_mean_square(const Formula& x) {
  const Formula square = Formula::either({{"Pow", {x, 2.0}}, x * x});
  const Formula root = call("Sqrt", mean(square) + Formula(kConstant));
  return Formula::either({x / root, x * (1.0 / root), x * call("Reciprocal", root)});
}

using Build = std::optional<Operation> (*)(const Graph&, const Finding&);

template <int64_t kKind>
std::optional<Operation> build_activation(const Graph& /*graph*/, const Finding& found) {
  Operation operation{Elementwise{}, {found.values[kX]}};
  operation.ending.activation.kind = kKind;
  return operation;
}

// A node of a pattern on its own, with nothing to pack.
Operation general_step(const Graph& graph, const Node& node) {
  const Site site{graph, node};
  Operation operation = node.type == "MatMul"       ? Operation{MatMul{}, site.floats()}
                        : node.type == "ReduceMean" ? match_any_mean(site)
                                                    : match_node(site);
  operation.output = node.outputs[0];
  operation.name = node.name;
  return operation;
}

template <int64_t kKind>
std::optional<Operation> build_norm(const Graph& graph, const Finding& found) {
  const float epsilon = graph.values[found.values[kConstant]].elements<float>()[0];
  if (!std::isfinite(epsilon) || epsilon <= 0) return std::nullopt;
  std::vector<const Node*> means;
  Sizes axes;
  for (const NodeId id : found.nodes) {
    if (graph.nodes[id].type != "ReduceMean") continue;
    means.push_back(&graph.nodes[id]);
    axes.push_back(Site{graph, graph.nodes[id]}.axes()[0]);
  }
  // An axis that is counted from the front is the last only if the declared rank is right.
  const int64_t axis = std::ranges::max(axes);
  if (axis >= 0 && found.constant_rank > 1) return std::nullopt;
  Operation operation{Norm{kKind, axis, epsilon, false}, {found.values[kX]}};
  if (std::ranges::min(axes) == axis) return operation;

  const Node& centring = graph.nodes[graph.values[means[0]->outputs[0]].consumers[0]];
  if (kKind != LW_NORM_LAYER || means.size() != 2) return std::nullopt;
  Operation rest{Norm{LW_NORM_RMS, axes[1], epsilon, false}, {centring.outputs[0]}};
  rest.output = graph.nodes[found.nodes.back()].outputs[0];
  operation.assumed = Sizes(axis + 1, kDynamic);
  operation.unfused = {general_step(graph, *means[0]), general_step(graph, centring), rest};
  return operation;
}

std::optional<Operation> build_attention(const Graph& graph, const Finding& found) {
  std::vector<ValueId> inputs{found.values[kX], found.values[kKeys], found.values[kValues]};
  for (const ValueId input : inputs) {
    if (graph.values[input].rank() < 2 || graph.values[input].rank() > 4) return std::nullopt;
  }
  if (const ValueId mask = found.values[kMask]; mask != kNone) {
    if (!graph.values[mask].shape || graph.values[mask].rank() > 4) return std::nullopt;
    inputs.push_back(mask);
  }
  float scale = 1;
  if (found.values[kConstant] != kNone)
    scale = graph.values[found.values[kConstant]].elements<float>()[0];
  Operation operation{Attention{scale, -1}, inputs};
  auto& attention = std::get<Attention>(operation.kind);
  for (const NodeId id : found.nodes) {
    const Node& node = graph.nodes[id];
    if (node.type == "Div") attention.scale = 1 / scale;
    if (node.type == "Softmax") attention.axis = softmax_axis(node);
    operation.unfused.push_back(general_step(graph, node));
  }
  if (!std::isnormal(attention.scale)) return std::nullopt;
  return operation;
}

std::vector<std::pair<Formula, Build>> all_patterns() {
  using std::numbers::sqrt2;
  const Formula x(kX);
  const Formula error_function = call("Erf", Formula::either({x / sqrt2, x * (1 / sqrt2)}));
  const Formula cube = Formula::either({{"Pow", {x, 3.0}}, (x * x) * x});
  const Formula tangent = call("Tanh", (x + cube * 0.044715) * std::sqrt(2 / std::numbers::pi));

  const Formula product("MatMul", {x, Formula(kKeys)});
  const Formula scores =
      Formula::either({product / Formula(kConstant), product * Formula(kConstant), product});
  const Formula weights =
      call("Softmax", Formula::either({scores + Formula(kMask), scores}), weighs_rows);
  return {
      {half_times(x, error_function + 1.0), build_activation<LW_ACTIVATION_GELU>},
      {half_times(x, tangent + 1.0), build_activation<LW_ACTIVATION_GELU_TANH>},
      {x * call("Sigmoid", x), build_activation<LW_ACTIVATION_SILU>},
      {x * call("HardSigmoid", x, gates_hard_swish), build_activation<LW_ACTIVATION_HARD_SWISH>},
      {over_root_mean_square(x - mean(x)), build_norm<LW_NORM_LAYER>},
      {over_root_mean_square(x), build_norm<LW_NORM_RMS>},
      {Formula("MatMul", {weights, Formula(kValues)}), build_attention},
  };
}

}  // namespace

std::optional<Operation> match_pattern(const Graph& graph, ValueId result) {
  static const auto kPatterns = all_patterns();
  for (const auto& [formula, build] : kPatterns) {
    const std::optional<Finding> found = formula.find(graph, result);
    if (!found) continue;
    std::optional<Operation> operation = build(graph, *found);
    if (!operation) continue;
    operation->nodes = found->nodes;
    operation->least_rank = found->constant_rank;
    return operation;
  }
  return std::nullopt;
}

}  // namespace lanewise::onnx
