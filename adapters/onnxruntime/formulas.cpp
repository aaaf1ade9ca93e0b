#include "adapters/onnxruntime/formulas.h"

#include <set>

#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

struct Formula {
  std::vector<lw_step> steps;
  Sizes inputs;
  // For each input: kNone, or the input along whose axis 1 it runs.
  Sizes follows;
  Type type;

  void operator()(Run& run) const;
};

// The layout of an operand that is not broadcast; channels-last rather than row-major.
Order order_of_result(std::span<const Tensor* const> operands, const Sizes& sizes) {
  const Tensor* chosen = nullptr;
  const auto rank_of = [](const Tensor& tensor) {
    return std::pair{tensor.distinct().count(), !tensor.is_row_major()};
  };
  for (const Tensor* operand : operands) {
    if (operand->sizes == sizes && (chosen == nullptr || rank_of(*operand) > rank_of(*chosen)))
      chosen = operand;
  }
  const bool is_whole = chosen != nullptr && chosen->distinct().sizes == sizes;
  return is_whole ? chosen->order() : row_major(sizes.size());
}

void Formula::operator()(Run& run) const {
  std::array<const Tensor*, LW_MAX_INPUTS> all;
  std::vector<Tensor> changed;
  const auto change = [&](int64_t i, Tensor tensor) {
    changed.reserve(2 * LW_MAX_INPUTS);
    all[i] = &changed.emplace_back(std::move(tensor));
  };
  Sizes sizes;
  bool is_plain = true;
  for (int64_t i = 0; i < inputs.size(); ++i) {
    all[i] = &run.input(i);
    if (follows[i] != kNone) change(i, along_channels(*all[i], run.input(follows[i])));
    if (all[i]->sizes != sizes) sizes = broadcast_sizes(sizes, all[i]->sizes);
    is_plain = is_plain && all[i]->is_row_major();
  }
  const std::span operands = std::span(all).first(inputs.size());
  const Order order = is_plain ? row_major(sizes.size()) : order_of_result(operands, sizes);
  Tensor output;
  for (int64_t i = 0; i < inputs.size(); ++i) {
    const Tensor& operand = *all[i];
    if (operand.type == type && operand.sizes == sizes && follows[i] == kNone &&
        operand.is_dense(order) && run.can_overwrite(i)) {
      output = operand;
    } else if (!is_plain && operand.type == Type::kFloat && !sizes.empty()) {
      // Vectors could not follow its strides.
      const Tensor once = operand.distinct().with_rank(sizes.size());
      if (once.strides[order.back()] > 1) change(i, as_dense(run, once, order));
    }
  }
  if (!output.is_present()) output = run.place(sizes, order, type);
  evaluate(run, operands, steps, output);
  run.give(std::move(output));
}

bool is_by_channel(const Node& step) { return step.integer("by_channel") != 0; }

// `members` are in order. Nothing if it would pass the library's limits.
std::optional<Formula> formula_of(const Graph& graph, const std::vector<const Node*>& members) {
  Formula formula{{}, {}, {}, widened(graph.values[members.back()->outputs[0]].type)};
  // Steps count from kFirstStep until the number of inputs is known.
  constexpr int32_t kFirstStep = 1 << 20;
  std::map<std::pair<ValueId, int64_t>, int32_t> numbers;
  const auto number_of = [&](ValueId id, int64_t follows) {
    const auto [place, is_new] = numbers.try_emplace({id, follows}, formula.inputs.size());
    if (!is_new) return place->second;
    const Value& value = graph.values[id];
    if (const auto number = value.as_number(); number && value.rank() == 0) {
      place->second = kFirstStep + static_cast<int32_t>(formula.steps.size());
      formula.steps.push_back({LW_STEP_CONSTANT, {}, *number, {}});
    } else {
      formula.inputs.push_back(id);
      formula.follows.push_back(follows);
    }
    return place->second;
  };
  for (const Node* node : members) {
    lw_step step{static_cast<int32_t>(node->integer("kind")), {}, 0, node->activation()};
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const bool follows = i > 0 && is_by_channel(*node) && step.operands[0] < kFirstStep;
      step.operands[i] = number_of(node->inputs[i], follows ? step.operands[0] : kNone);
    }
    numbers[{node->outputs[0], kNone}] = kFirstStep + static_cast<int32_t>(formula.steps.size());
    formula.steps.push_back(step);
  }
  if (formula.inputs.size() > LW_MAX_INPUTS || formula.steps.size() > LW_MAX_STEPS)
    return std::nullopt;
  for (lw_step& step : formula.steps) {
    for (int32_t& operand : step.operands) {
      if (operand >= kFirstStep)
        operand += static_cast<int32_t>(formula.inputs.size()) - kFirstStep;
    }
  }
  return formula;
}

// Inside a formula, a value is computed again for each element that it is broadcast to.
bool looks_smaller(const Value& value, const Value& result) {
  if (!value.shape || !result.shape) return false;
  const Sizes all = result.declared();
  Sizes own = value.declared();
  own.insert(own.begin(), std::max<int64_t>(0, all.size() - own.size()), 1);
  return !std::ranges::equal(own, all, [](int64_t a, int64_t b) { return a != 1 || b == 1; });
}

// A formula's integers have 64 bits, so narrower ones would not wrap.
bool fits_a_formula(Type type) {
  return is_real(type) || type == Type::kBool || type == Type::kInt64;
}

}  // namespace

std::vector<std::optional<Operation>> join_steps(const Graph& graph, const std::vector<Node>& nodes,
                                                 const std::vector<ValueId>& results) {
  // From the last node back, a step joins the formula that has all its readers.
  std::map<ValueId, std::set<NodeId>> readers;
  for (const ValueId result : results) readers[result].insert(kNone);
  std::vector<std::vector<const Node*>> members(nodes.size());
  for (auto id = static_cast<NodeId>(nodes.size()) - 1; id >= 0; --id) {
    const Node& node = nodes[id];
    NodeId last = kNone;
    if (node.type == kStep) {
      require(!node.inputs.empty() && node.inputs.size() <= 3 && node.outputs.size() == 1 &&
                  std::ranges::count(node.inputs, kNone) == 0 && node.outputs[0] != kNone,
              "a step lacks its operands");
      const Value& value = graph.values[node.outputs[0]];
      const std::set<NodeId>& own = readers[node.outputs[0]];
      last = own.size() == 1 && fits_a_formula(value.type) ? *own.begin() : kNone;
      std::vector<const Node*> joined{&node};
      if (last != kNone) joined.insert(joined.end(), members[last].begin(), members[last].end());
      if (last == kNone || looks_smaller(value, graph.values[nodes[last].outputs[0]]) ||
          !formula_of(graph, joined)) {
        last = id;
        joined.assign(1, &node);
      }
      members[last] = std::move(joined);
    }
    // Only a tensor shows where its axis 1 is.
    for (const ValueId input : node.reads())
      readers[input].insert(is_by_channel(node) ? kNone : last);
  }
  std::vector<std::optional<Operation>> operations(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (members[i].empty()) continue;
    if (const std::optional<Formula> formula = formula_of(graph, members[i]))
      operations[i] = {*formula, formula->inputs, {nodes[i].outputs[0]}, {}, {}, &nodes[i]};
  }
  return operations;
}

}  // namespace lanewise::onnx
