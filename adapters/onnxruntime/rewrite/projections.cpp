#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"

namespace lanewise::onnx {
namespace {

// Only these convert their input.
bool is_projection(const Node& node) {
  return node.type == kDense && node.input(kResidual) == kNone && node.integer("is_coded") == 0 &&
         (node.integer("is_int16") != 0 || node.integer("block_size") != 0);
}

bool can_join(const Node& a, const Node& b) {
  const auto agrees = [&](const char* name) { return a.integer(name) == b.integer(name); };
  constexpr std::array kNames = {"K",          "is_gemm",        "weight_rank", "least_rank",
                                 "block_size", "accuracy_level", "bits"};
  return std::ranges::all_of(kNames, agrees) && a.integers("rows") == b.integers("rows") &&
         (a.input(kZeroPoints) == kNone) == (b.input(kZeroPoints) == kNone);
}

void append(Node& whole, const Node& part, const char* name, float otherwise) {
  Floats all = whole.floats(name);
  const Floats own = part.floats(name);
  if (all.empty() && own.empty()) return;
  all.resize(whole.integer("N"), otherwise);
  all.insert(all.end(), own.begin(), own.end());
  all.resize(whole.integer("N") + part.integer("N"), otherwise);
  whole.attributes[name] = all;
}

// Adds a projection's columns to `whole`, and returns what is left to do in its place.
std::vector<Node> join(Graph& graph, Node& whole, const Node& part) {
  const int64_t first = whole.integer("N");
  const int64_t end = first + part.integer("N");
  append(whole, part, "scale", 1);
  append(whole, part, "bias", -0.0F);
  whole.attributes["N"] = end;
  whole.attributes["transB"] = whole.integers("transB").then(part.integers("transB"));
  whole.inputs.insert(whole.inputs.end(), part.inputs.begin() + kWeights, part.inputs.end());
  whole.name += (whole.name.empty() ? "" : " + ") + part.name;

  Site site(graph, part);
  const Term columns = site.add("Slice", {{&site, whole.outputs[0]},
                                          site.constant(Sizes{first}),
                                          site.constant(Sizes{end}),
                                          site.constant(Sizes{-1})});
  site.give(part.activation().kind == LW_ACTIVATION_NONE ? columns
                                                         : activated(columns, part.activation()));
  return site.spelling();
}

}  // namespace

// Each column's arithmetic is its own, so the bits stay the same.
void join_projections(Graph& graph) {
  std::map<ValueId, std::vector<const Node*>> readers;
  for (const Node& node : graph.nodes) {
    if (is_projection(node)) readers[node.inputs[0]].push_back(&node);
  }
  std::vector<Node> result;
  std::map<ValueId, size_t> wholes;
  for (const Node& node : graph.nodes) {
    const auto joins = [&](const Node* other) { return can_join(node, *other); };
    const ValueId input = is_projection(node) ? node.inputs[0] : kNone;
    if (readers[input].size() < 2 || !std::ranges::all_of(readers[input], joins)) {
      result.push_back(node);
      continue;
    }
    if (wholes.try_emplace(input, result.size()).second) {
      Node& whole = result.emplace_back(
          Node{"", kDense, 1, {input}, {graph.add_value(Type::kFloat)}, node.attributes});
      for (const char* own : {"N", "transB", "scale", "bias"}) whole.attributes.erase(own);
      whole.inputs.resize(kWeights, kNone);
      whole.set_activation({});
    }
    std::ranges::move(join(graph, result[wholes[input]], node), std::back_inserter(result));
  }
  graph.nodes = std::move(result);
}

}  // namespace lanewise::onnx
