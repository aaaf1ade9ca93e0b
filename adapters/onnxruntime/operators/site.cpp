#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {
namespace {

const std::map<std::string_view, Operator>& all_operators() {
  static const auto kAll = [] {
    std::map<std::string_view, Operator> all;
    for (const std::span<const Operator> table :
         {attention_operators(), microsoft_attention_operators(), convolution_operators(),
          dense_operators(), elementwise_operators(), indexing_operators(), joining_operators(),
          norm_operators(), pool_operators(), product_operators(), qlinear_operators(),
          quantize_operators(), reduction_operators(), resize_operators(), rotary_operators(),
          shape_operators()}) {
      for (const Operator& row : table) all.emplace(row.type, row);
    }
    return all;
  }();
  return kAll;
}

}  // namespace

const Operator* find_operator(std::string_view type) {
  const auto found = all_operators().find(type);
  return found == all_operators().end() ? nullptr : &found->second;
}

std::string operator_names() {
  std::string names;
  for (const auto& [type, row] : all_operators()) {
    if (!type.starts_with("lanewise.")) (names += names.empty() ? "" : ",") += type;
  }
  return names;
}

void Site::lower() {
  const Operator* row = find_operator(node.type);
  refuse_unless(row != nullptr, "Lanewise has no such operator");
  refuse_unless(node.version <= row->newest_version, "this version of the operator is too new");
  for (const ValueId input : node.inputs) {
    refuse_unless(input == kNone || graph.values[input].type != Type::kOther,
                  "an input has a type that Lanewise lacks");
  }
  refuse_unless(output().type != Type::kOther, "its output has a type that Lanewise lacks");
  refuse_unless(has(0), "it lacks an input");
  row->lower(*this);
}

std::vector<Node> Site::spelling() const {
  std::vector<Node> nodes = added_;
  for (Node& each : nodes) {
    for (auto* values : {&each.inputs, &each.outputs}) {
      for (ValueId& id : *values) id = given_.contains(id) ? given_.at(id) : id;
    }
  }
  return nodes;
}

const Value& Site::value(size_t input) const {
  refuse_unless(has(input), "it lacks an input");
  return graph.values[node.inputs[input]];
}

const Value& Site::output(size_t index) const {
  refuse_unless(node.output(index) != kNone, "it lacks an output");
  return graph.values[node.outputs[index]];
}

bool Site::uses(size_t index) const {
  return node.output(index) != kNone &&
         (!output(index).consumers.empty() || output(index).is_graph_output);
}

Term Site::input(size_t index) {
  refuse_unless(has(index), "it lacks an input");
  return optional(index);
}

Term Site::real(size_t index) {
  refuse_unless(is_real(value(index).type), "an input is not float32 or float16");
  return optional(index);
}

void Site::require_reals(size_t least, size_t count) {
  for (size_t i = 0; i < std::max(least, std::min(count, node.inputs.size())); ++i) {
    if (i < least || has(i)) real(i);
  }
}

void Site::require_at_most(size_t inputs, size_t outputs) const {
  for (size_t i = inputs; i < node.inputs.size(); ++i) {
    if (has(i)) throw Refusal("Lanewise lacks its input " + std::to_string(i));
  }
  for (size_t i = outputs; i < node.outputs.size(); ++i) {
    if (uses(i)) throw Refusal("its output " + std::to_string(i) + " is used");
  }
}

bool Site::flag(const char* name, bool otherwise) const {
  const int64_t given = node.integer(name, otherwise ? 1 : 0);
  if (given != 0 && given != 1) throw Refusal(std::string("its ") + name + " is not 0 or 1");
  return given == 1;
}

Floats Site::floats(size_t input, const char* reason) const {
  Value given = value(input);
  refuse_unless(given.is_constant && is_real(given.type), reason);
  if (given.type != Type::kFloat) given.convert(Type::kFloat);
  return {given.elements<float>().begin(), given.elements<float>().end()};
}

Sizes Site::integers(size_t input, const char* reason) const {
  const Value& given = value(input);
  refuse_unless(given.is_constant && given.type == Type::kInt64, reason);
  return {given.elements<int64_t>().begin(), given.elements<int64_t>().end()};
}

std::vector<Term> Site::add(std::string_view type, const std::vector<Term>& inputs,
                            Attributes attributes, const std::vector<Type>& outputs) {
  const Operator* row = find_operator(type);
  Node added{node.name, std::string(type),    row == nullptr ? 1 : row->newest_version, {},
             {},        std::move(attributes)};
  for (const Term& input : inputs)
    added.inputs.push_back(input.number ? graph.add_constant(Type::kFloat, {}, &*input.number)
                                        : input.id);
  std::vector<Term> results;
  for (const Type each : outputs) {
    added.outputs.push_back(each == Type::kOther ? kNone : graph.add_value(each, output().shape));
    results.emplace_back(this, added.outputs.back());
  }
  added_.push_back(std::move(added));
  return results;
}

Term Site::add(std::string_view type, const std::vector<Term>& inputs, Attributes attributes,
               Type output) {
  return add(type, inputs, std::move(attributes), std::vector{output})[0];
}

Term Site::step(int64_t kind, const std::vector<Term>& operands, std::optional<Type> type) {
  const bool compares = kind >= LW_STEP_EQUAL && kind <= LW_STEP_LESS_EQUAL;
  const Type usual = compares ? Type::kBool : type_of(operands[kind == LW_STEP_SELECT ? 1 : 0]);
  return add(kStep, operands, {{"kind", kind}}, type.value_or(usual));
}

Term Site::constant(const Floats& vector) {
  return {this, graph.add_constant(Type::kFloat, {std::ssize(vector)}, vector.data())};
}

Term Site::constant(const Sizes& vector) {
  return {this, graph.add_constant(Type::kInt64, {vector.size()}, vector.begin())};
}

Term Site::integer(int64_t number) { return {this, graph.add_constant(Type::kInt64, {}, &number)}; }

Type Site::type_of(const Term& term) const {
  refuse_unless(term.is_present(), "it lacks an input");
  return term.number ? Type::kFloat : widened(graph.values[term.id].type);
}

void Site::give(const Term& term, size_t index) {
  if (node.output(index) == kNone) return;
  const auto makes_it = [&](const Node& each) {
    return std::ranges::count(each.outputs, term.id) > 0;
  };
  const bool is_free =
      !term.number && std::ranges::any_of(added_, makes_it) && !given_.contains(term.id);
  given_[is_free ? term.id : add("Identity", {term}, {}, type_of(term)).id] = node.outputs[index];
}

Term apply(int64_t kind, const std::vector<Term>& operands) {
  const auto owner = std::ranges::find_if(operands, &Term::site);
  refuse_unless(owner != operands.end(), "it lacks an input");
  for (const Term& operand : operands) refuse_unless(operand.is_present(), "it lacks an input");
  return owner->site->step(kind, operands);
}

Term operator+(const Term& a, const Term& b) { return apply(LW_STEP_ADD, {a, b}); }
Term operator-(const Term& a, const Term& b) { return apply(LW_STEP_SUBTRACT, {a, b}); }
Term operator*(const Term& a, const Term& b) { return apply(LW_STEP_MULTIPLY, {a, b}); }
Term operator/(const Term& a, const Term& b) { return apply(LW_STEP_DIVIDE, {a, b}); }
Term operator<(const Term& a, const Term& b) { return apply(LW_STEP_LESS, {a, b}); }

Term activated(const Term& x, const lw_activation& activation) {
  if (lw_activate(nullptr, activation, 0, nullptr, nullptr) != LW_OK)
    throw Refusal(lw_last_error());
  const Term result = apply(LW_STEP_ACTIVATE, {x});
  x.site->last_added().set_activation(activation);
  return result;
}

}  // namespace lanewise::onnx
