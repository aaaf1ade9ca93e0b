#include "adapters/onnxruntime/program.h"

#include <set>

#include "adapters/onnxruntime/chains.h"
#include "adapters/onnxruntime/formulas.h"
#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {
namespace {

std::vector<Operation> bind_kernels(Graph& graph, const std::vector<Node>& nodes,
                                    const std::vector<ValueId>& results) {
  std::vector<Operation> operations;
  std::vector<std::optional<Operation>> formulas = join_steps(graph, nodes, results);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    if (node.type == kStep) {
      if (auto& formula = formulas[i]) operations.push_back(std::move(*formula));
      continue;
    }
    Site site(graph, node);
    site.lower();
    if (!site.kernel()) reject("node " + node.name + " has no kernel");
    operations.push_back({site.kernel(),
                          {node.inputs.begin(), node.inputs.end()},
                          {node.outputs.begin(), node.outputs.end()},
                          {},
                          bind_kernels(graph, node.fallback, node.outputs),
                          &node});
  }
  return operations;
}

// Values share slots, so that a long program's tensors still fit the cache.
class Slots {
 public:
  explicit Slots(Program& program) : program_(program) {}

  void open(ValueId value) {
    if (value == kNone) return;
    Variable& variable = program_.variables[value];
    require(variable.slot == kNone, "a value is made twice");
    if (idle_.empty()) idle_.push_back(program_.slots++);
    variable.slot = idle_.back();
    idle_.pop_back();
  }

  // Operations release what is `own`, or made by them, but not what is `kept`.
  void assign(std::vector<Operation>& operations, std::set<ValueId> own, std::set<ValueId> kept,
              bool is_fallback) {
    for (const Operation& operation : operations)
      own.insert(operation.outputs.begin(), operation.outputs.end());
    const std::set<ValueId> results = kept;
    for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
      Sizes used = operation->inputs.then(operation->outputs);
      if (!operation->fallback.empty())
        std::ranges::copy(operation->node->reads(), std::back_inserter(used));
      for (const ValueId value : used) {
        if (value != kNone && own.contains(value) && kept.insert(value).second)
          operation->releases.push_back(value);
      }
    }
    for (Operation& operation : operations) {
      for (const ValueId value : operation.inputs)
        require(value == kNone || program_.variables[value].slot != kNone,
                "a value is read before it is made");
      for (const ValueId value : operation.outputs) {
        if (!is_fallback || !results.contains(value)) open(value);
      }
      assign(operation.fallback, {}, {operation.outputs.begin(), operation.outputs.end()}, true);
      for (const ValueId value : operation.releases)
        idle_.push_back(program_.variables[value].slot);
    }
  }

 private:
  Program& program_;
  std::vector<int> idle_;
};

// The value that `part` is cut from along `axis`, and where, if constants say so.
std::pair<ValueId, int64_t> origin_of(const Graph& graph, ValueId part, int64_t axis) {
  const Value& value = graph.values[part];
  if (value.producer == kNone) return {kNone, 0};
  const Node& node = graph.nodes[value.producer];
  const auto number = [&](size_t index) {
    const Value* given = node.input(index) == kNone ? nullptr : &graph.values[node.input(index)];
    return given != nullptr && given->type == Type::kInt64 && given->count() == 1
               ? given->elements<int64_t>()[0]
               : kDynamic;
  };
  if (node.type == "Slice" && number(3) == axis) return {node.input(0), number(1)};
  const int64_t split_axis = node.integer("axis");
  if (node.type != "Split" || (split_axis != axis && split_axis != axis - value.rank()))
    return {kNone, 0};
  int64_t first = 0;
  for (size_t i = 0; node.outputs[i] != part; ++i) {
    const bool is_known = node.outputs[i] != kNone && graph.values[node.outputs[i]].rank() > axis;
    first += is_known ? graph.values[node.outputs[i]].declared()[axis] : 0;
  }
  return {node.input(0), first};
}

// So that the parts of a concatenation are computed in their places. A value that is only cut up
// and joined again, as in a cross-stage block, takes the seats of all its pieces.
void assign_seats(const Node& concat, Program& program) {
  const Graph& graph = program.graph;
  const int64_t rank = graph.values[concat.outputs[0]].rank();
  const int64_t given = concat.integer("axis", 1);
  const int64_t axis = given < 0 ? given + rank : given;
  const auto size_of = [&](ValueId value) {
    const bool is_known = value != kNone && graph.values[value].rank() == rank;
    return is_known && axis >= 0 && axis < rank ? graph.values[value].declared()[axis] : kDynamic;
  };
  Sizes firsts{0};
  for (const ValueId part : concat.inputs) {
    if (size_of(part) < 0) return;
    firsts.push_back(firsts.back() + size_of(part));
  }
  for (size_t i = 0; i < concat.inputs.size(); ++i) {
    ValueId value = concat.inputs[i];
    const ValueId origin = origin_of(graph, value, axis).first;
    const auto continues = [&](size_t j) {
      return origin_of(graph, concat.inputs[j], axis) == std::pair{origin, firsts[j] - firsts[i]};
    };
    size_t end = i;
    while (origin != kNone && end < concat.inputs.size() && continues(end)) ++end;
    if (end > i && firsts[end] - firsts[i] == size_of(origin)) value = origin;
    if (program.variables[value].seat != kNone) continue;
    program.variables[value].seat = static_cast<int>(program.seats.size());
    program.seats.push_back({concat.outputs[0], axis, firsts[i], size_of(value), firsts.back()});
  }
}

}  // namespace

Program::Program(Graph prepared) : graph(std::move(prepared)) {
  graph.link();
  operations = join_chains(graph, bind_kernels(graph, graph.nodes, graph.outputs));
  for (const Value& value : graph.values) {
    Variable& variable = variables.emplace_back(Variable{.type = value.type});
    if (!value.is_constant || value.consumers.empty()) continue;
    variable.is_constant = true;
    variable.slot = static_cast<int>(constants.size());
    constants.push_back(Tensor::dense(value.data, value.type, value.declared()));
  }
  Slots assigner(*this);
  for (const ValueId input : graph.inputs) assigner.open(input);
  assigner.assign(operations, {graph.inputs.begin(), graph.inputs.end()},
                  {graph.outputs.begin(), graph.outputs.end()}, false);
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    require(graph.outputs[i] != kNone && variables[graph.outputs[i]].slot != kNone,
            "the engine asks a part for a value that it lacks");
    variables[graph.outputs[i]].output = i;
  }
  for (const auto& layer : graph.layers) weight_bytes += layer->info().saved_size;
  for (const Node& node : graph.nodes) {
    if (node.type == "Concat") assign_seats(node, *this);
    if (node.type.ends_with("Conv") || node.type.ends_with("Pool"))
      variables[node.inputs[0]].feeds_window = true;
  }
}

}  // namespace lanewise::onnx
