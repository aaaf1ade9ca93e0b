// Formulas, such as x * sigmoid(x), and finding them among a graph's nodes.
#pragma once

#include <array>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

// What a formula's variables stand for.
enum Variable { kX, kConstant, kKeys, kValues, kMask, kVariables };

struct Finding {
  std::array<ValueId, kVariables> values = {kNone, kNone, kNone, kNone, kNone};
  std::vector<NodeId> nodes;
  int64_t constant_rank = 0;  // The largest, since a constant with more axes than x would add some.
};

class Formula {
 public:
  using Test = bool (*)(const Graph&, const Node&);

  // Any value, but the same one wherever it appears. kConstant is any single number.
  explicit Formula(Variable variable) : variable_(variable) {}
  Formula(double number) : number_(number) {}
  // A node of this type that passes `test`, and whose first inputs are `operands`.
  Formula(std::string_view type, std::vector<Formula> operands, Test test = nullptr)
      : type_(type), operands_(std::move(operands)), test_(test) {}

  // The first of these that fits.
  static Formula either(std::vector<Formula> choices) { return {"", std::move(choices)}; }

  // The nodes that compute `result` by this formula, if they serve nothing else.
  std::optional<Finding> find(const Graph& graph, ValueId result) const;

  friend Formula operator+(const Formula& a, const Formula& b) { return {"Add", {a, b}}; }
  friend Formula operator-(const Formula& a, const Formula& b) { return {"Sub", {a, b}}; }
  friend Formula operator*(const Formula& a, const Formula& b) { return {"Mul", {a, b}}; }
  friend Formula operator/(const Formula& a, const Formula& b) { return {"Div", {a, b}}; }

 private:
  bool fits(const Graph& graph, ValueId id, Finding& finding) const;
  bool fits_leaf(const Value& value, ValueId id, Finding& finding) const;
  bool fits_node(const Graph& graph, NodeId id, Finding& finding) const;

  std::optional<Variable> variable_;
  double number_ = 0;
  std::string_view type_;
  std::vector<Formula> operands_;
  Test test_ = nullptr;
};

}  // namespace lanewise::onnx
