#pragma once

#include <array>

#include "reference/problem.h"

namespace lanewise::reference {

// Indexed by LW_ACTIVATION_*.
constexpr std::array<const char*, 12> kActivationNames = {
    "none",      "relu",    "relu6", "clamp", "leaky_relu", "hardsigmoid",
    "hardswish", "sigmoid", "tanh",  "silu",  "gelu",       "gelu_tanh"};

// With parameters of no special kind, where it takes any.
constexpr lw_activation sample_activation(int64_t kind) {
  const bool takes_beta = kind == LW_ACTIVATION_CLAMP || kind == LW_ACTIVATION_HARD_SIGMOID;
  return {kind, takes_beta || kind == LW_ACTIVATION_LEAKY_RELU ? 0.25F : 0, takes_beta ? 0.5F : 0};
}

double activate(const lw_activation& activation, double x);
// At a corner, as lw_activation_gradient defines it.
double slope(const lw_activation& activation, double x);

struct ActivationCase {
  lw_activation activation = {};
  int64_t count = 0;
  bool is_backward = false;

  std::string describe() const {
    return kActivationNames.at(activation.kind) + (" " + std::to_string(count)) +
           (is_backward ? " backward" : "");
  }
};

class ActivationProblem final : public Problem {
 public:
  ActivationProblem(const ActivationCase& shape, Random& random);

  std::string describe() const override { return shape.describe(); }
  Tensor initial_output() const override { return Tensor(input.size()); }
  lw_plan plan(const Context& context) const override;
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  const ActivationCase shape;
  Tensor input, output_gradient;
};

}  // namespace lanewise::reference
