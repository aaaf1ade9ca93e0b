// The ways in which exporters spell out what is one call here.
#include <cmath>
#include <numbers>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/pattern.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

// Empty unless they are a constant's.
Sizes second_input(const Graph& graph, const Node& node) {
  if (node.input(1) == kNone || graph.values[node.inputs[1]].type != Type::kInt64) return {};
  const auto numbers = graph.values[node.inputs[1]].elements<int64_t>();
  return {numbers.begin(), numbers.end()};
}

Sizes axes_of(const Graph& graph, const Node& node) {
  return node.input(1) == kNone ? node.integers("axes") : second_input(graph, node);
}

bool is_last_axis(const Graph& graph, const Node& node, int64_t axis) {
  return axis == -1 || (axis >= 0 && axis == graph.values[node.inputs[0]].rank() - 1);
}

bool averages_rows(const Graph& graph, const Node& node) {
  const Sizes axes = axes_of(graph, node);
  return node.integer("keepdims", 1) == 1 && axes.size() == 1 && is_last_axis(graph, node, axes[0]);
}

int64_t softmax_axis(const Node& node) { return node.integer("axis", node.version < 13 ? 1 : -1); }

bool weighs_rows(const Graph& graph, const Node& node) {
  return is_last_axis(graph, node, softmax_axis(node));
}

bool gates_hard_swish(const Graph& /*graph*/, const Node& node) {
  return std::abs(node.attribute("alpha", 0.2F) * 6 - 1) < 1e-6F &&
         node.attribute("beta", 0.5F) == 0.5F;
}

bool is_between_floats(const Graph& graph, const Node& node) {
  return is_real(graph.values[node.inputs[0]].type) && is_real(graph.values[node.outputs[0]].type);
}

// A product with constant weights is better as a dense layer.
bool has_no_weights(const Graph& graph, const Node& node) {
  return node.input(1) != kNone && !is_constant_matrix(graph.values[node.inputs[1]]);
}

bool cuts_into_groups(const Graph& graph, const Node& node) {
  const Sizes sizes = second_input(graph, node);
  return node.integer("allowzero") == 0 && sizes.size() == 3 && sizes[0] == 0 && sizes[1] > 0 &&
         sizes[2] == -1;
}

// A size of 0 would copy one of the groups'.
bool ignores_its_inputs_shape(const Graph& graph, const Node& node) {
  const NodeId producer = node.input(1) == kNone ? kNone : graph.values[node.inputs[1]].producer;
  const Sizes sizes = second_input(graph, node);
  return producer != kNone ? graph.nodes[producer].type == "Shape"
                           : !sizes.empty() && std::ranges::count(sizes, 0) == 0;
}

Pattern call(std::string_view type, const Pattern& x, Pattern::Test test = nullptr) {
  return {type, {x}, test};
}

Pattern half_times(const Pattern& x, const Pattern& gate) {
  return Pattern::either({(x * gate) * 0.5, (x * 0.5) * gate, x * (gate * 0.5)});
}

Pattern mean(const Pattern& x) { return call("ReduceMean", x, averages_rows); }

Pattern over_root_mean_square(const Pattern& x) {
  const Pattern square = Pattern::either({{"Pow", {x, 2.0}}, x * x});
  const Pattern root = call("Sqrt", mean(square) + Pattern(kConstant));
  return Pattern::either({x / root, x * (1.0 / root), x * call("Reciprocal", root)});
}

Pattern attention(const Pattern& query, const Pattern& keys) {
  const auto maybe_cast = [](const Pattern& x) {
    return Pattern::either({call("Cast", x, is_between_floats), x});
  };
  const Pattern product("MatMul", {query, keys}, has_no_weights);
  const Pattern scaled =
      Pattern::either({product / Pattern(kConstant), product * Pattern(kConstant), product});
  const Pattern condition(kCondition);
  const Pattern scores = Pattern::either({{"Where", {condition, scaled, Pattern(kFill)}},
                                          {"Where", {condition, Pattern(kFill), scaled}},
                                          scaled});
  const Pattern weights = maybe_cast(
      call("Softmax", maybe_cast(Pattern::either({scores + Pattern(kMask), scores})), weighs_rows));
  // The library gives zeros for a query that sees no key, as PyTorch's guard does.
  const Pattern guarded("Where", {call("IsNaN", weights), 0.0, weights});
  return {"MatMul", {Pattern::either({guarded, weights}), Pattern(kValues)}, has_no_weights};
}

// A pattern that was found, on its way to the nodes that replace it.
struct Found : Finding {
  Site& site;  // At its last node.

  Term term(Unknown unknown) const { return {&site, values[unknown]}; }
  const Value& value(Unknown unknown) const { return site.graph.values[values[unknown]]; }
  float number(Unknown unknown, float otherwise) const {
    return values[unknown] == kNone ? otherwise : value(unknown).as_number().value_or(otherwise);
  }
  std::vector<const Node*> all(std::string_view type) const {
    std::vector<const Node*> found;
    for (const NodeId id : nodes) {
      if (site.graph.nodes[id].type == type) found.push_back(&site.graph.nodes[id]);
    }
    return found;
  }
  // A constant with more axes than x would add some, unless x surely has as many.
  bool give(const Term& result) const {
    const bool has_enough =
        constant_rank == 0 || (value(kX).is_constant && value(kX).rank() >= constant_rank);
    site.give(has_enough ? result
                         : site.add("Expand", {result, site.constant(Sizes(constant_rank, 1))}));
    return true;
  }
};

// False if the pattern does not serve after all.
using Replace = bool (*)(const Found&);

template <const std::string_view& kType>
bool as_operator(const Found& found) {
  return found.give(found.site.add(kType, {found.term(kX)}));
}

constexpr std::string_view kGelu = "Gelu";
constexpr std::string_view kTanhGelu = "com.microsoft.FastGelu";
constexpr std::string_view kSwish = "Swish";
constexpr std::string_view kHardSwish = "HardSwish";
constexpr std::string_view kMish = "Mish";

template <int64_t kKind>
bool as_norm(const Found& found) {
  const float epsilon = found.number(kConstant, 0);
  Sizes axes;
  for (const Node* node : found.all("ReduceMean"))
    axes.push_back(axes_of(found.site.graph, *node)[0]);
  // An axis that is counted from the front is the last only if the declared rank is right.
  if (!std::isfinite(epsilon) || epsilon <= 0 || axes != Sizes(axes.size(), axes[0]) ||
      (axes[0] >= 0 && found.constant_rank > 1))
    return false;
  return found.give(found.site.add(kNorm, {found.term(kX)},
                                   {{"kind", kKind}, {"axis", axes[0]}, {"epsilon", epsilon}}));
}

bool as_group_norm(const Found& found) {
  Site& site = found.site;
  const Node& norm = *found.all("InstanceNormalization")[0];
  const Term result = site.add(
      "GroupNormalization", {found.term(kX), {&site, norm.input(1)}, {&site, norm.input(2)}},
      {{"num_groups", second_input(site.graph, *found.all("Reshape")[0])[1]},
       {"epsilon", norm.attribute("epsilon", 1e-5F)}});
  site.give(site.add("Reshape", {result, site.input(1)}, site.node.attributes));
  return true;
}

bool as_attention(const Found& found) {
  Site& site = found.site;
  std::vector<Term> inputs;
  for (const Unknown unknown : {kX, kKeys, kValues, kMask, kCondition, kQueryScale, kKeyScale})
    inputs.push_back(found.term(unknown));
  const float scale =
      found.all("Div").empty() ? found.number(kConstant, 1) : 1 / found.number(kConstant, 1);
  // Adding so low a number is the same as putting it in a score's place.
  const float fill = found.number(kFill, -INFINITY);
  if (!std::isnormal(scale) || !(fill <= -1e30F) || found.all("Softmax").size() > 1) return false;
  const bool fills_where =
      found.values[kFill] != kNone && found.all("Where")[0]->input(1) == found.values[kFill];
  site.give(site.add(kAttention, inputs,
                     {{"scale", scale},
                      {"fill", fill},
                      {"fills_where", int64_t{fills_where}},
                      {"axis", softmax_axis(*found.all("Softmax")[0])},
                      {"least_rank", found.constant_rank}}));
  for (const NodeId id : found.nodes) site.last_added().fallback.push_back(site.graph.nodes[id]);
  return true;
}

std::vector<std::pair<Pattern, Replace>> all_patterns() {
  using std::numbers::sqrt2;
  const Pattern x(kX);
  const Pattern keys(kKeys);
  const Pattern error_function = call("Erf", Pattern::either({x / sqrt2, x * (1 / sqrt2)}));
  const Pattern cube = Pattern::either({{"Pow", {x, 3.0}}, (x * x) * x});
  const Pattern tangent = call("Tanh", (x + cube * 0.044715) * std::sqrt(2 / std::numbers::pi));
  const Pattern groups = call("InstanceNormalization", call("Reshape", x, cuts_into_groups));
  return {
      {half_times(x, error_function + 1.0), as_operator<kGelu>},
      {half_times(x, tangent + 1.0), as_operator<kTanhGelu>},
      {x * call("Sigmoid", x), as_operator<kSwish>},
      {x * call("HardSigmoid", x, gates_hard_swish), as_operator<kHardSwish>},
      {x * call("Tanh", call("Softplus", x)), as_operator<kMish>},
      {over_root_mean_square(x - mean(x)), as_norm<LW_NORM_LAYER>},
      {over_root_mean_square(x), as_norm<LW_NORM_RMS>},
      {call("Reshape", groups, ignores_its_inputs_shape), as_group_norm},
      {attention(Pattern::either({x * Pattern(kQueryScale), x}),
                 Pattern::either({keys * Pattern(kKeyScale), keys})),
       as_attention},
      {attention(x, keys), as_attention},
  };
}

std::optional<Match> match_ending_at(Graph& graph, const Node& node,
                                     const std::vector<bool>& is_matched) {
  static const auto kPatterns = all_patterns();
  if (node.output(0) == kNone || !is_real(graph.values[node.outputs[0]].type)) return std::nullopt;
  for (const auto& [pattern, replace] : kPatterns) {
    const std::optional<Finding> finding = pattern.find(graph, node.outputs[0]);
    if (!finding || std::ranges::any_of(finding->nodes, [&](NodeId id) { return is_matched[id]; }))
      continue;
    Site site(graph, node);
    if (replace({*finding, site})) return Match{finding->nodes, site.spelling()};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Match> find_patterns(Graph& graph) {
  std::vector<Match> matches;
  std::vector<bool> is_matched(graph.nodes.size());
  // Backwards, so that a pattern is met before its parts.
  for (auto id = static_cast<NodeId>(graph.nodes.size()) - 1; id >= 0; --id) {
    std::optional<Match> match =
        is_matched[id] ? std::nullopt : match_ending_at(graph, graph.nodes[id], is_matched);
    if (!match) continue;
    for (const NodeId member : match->members) is_matched[member] = true;
    matches.push_back(std::move(*match));
  }
  return matches;
}

}  // namespace lanewise::onnx
