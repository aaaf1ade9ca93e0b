// Patterns, such as x * sigmoid(x), and finding them among a graph's nodes.
#pragma once

#include <array>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

// What a pattern's unknowns stand for.
enum Unknown {
  kX,
  kKeys,
  kValues,
  kMask,
  kCondition,  // Any values.
  kQueryScale,
  kKeyScale,  // Declared to be single numbers.
  kConstant,
  kFill,  // Constant single numbers.
  kUnknowns
};

struct Finding {
  Finding() { values.fill(kNone); }

  std::array<ValueId, kUnknowns> values;
  std::vector<NodeId> nodes;
  double tolerance = 0;       // For a constant that a float cannot hold.
  int64_t constant_rank = 0;  // The largest, since a constant with more axes than x would add some.
};

class Pattern {
 public:
  using Test = bool (*)(const Graph&, const Node&);

  // The same value wherever it appears.
  explicit Pattern(Unknown unknown) : unknown_(unknown) {}
  Pattern(double number) : number_(number) {}
  // A node of this type that passes `test`, and whose first inputs are `operands`.
  Pattern(std::string_view type, std::vector<Pattern> operands, Test test = nullptr)
      : type_(type), operands_(std::move(operands)), test_(test) {}

  // The first of these that fits.
  static Pattern either(std::vector<Pattern> choices) { return {"", std::move(choices)}; }

  // The nodes that compute `result` by this pattern, if they serve nothing else.
  std::optional<Finding> find(const Graph& graph, ValueId result) const;

  friend Pattern operator+(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return {"Div", {a, b}}; }

 private:
  bool fits(const Graph& graph, ValueId id, Finding& finding) const;
  bool fits_leaf(const Value& value, ValueId id, Finding& finding) const;
  bool fits_node(const Graph& graph, NodeId id, Finding& finding) const;

  std::optional<Unknown> unknown_;
  double number_ = 0;
  std::string_view type_;
  std::vector<Pattern> operands_;
  Test test_ = nullptr;
};

}  // namespace lanewise::onnx
