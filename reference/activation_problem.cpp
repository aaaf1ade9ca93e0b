#include "reference/activation_problem.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lanewise::reference {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The limit at minus infinity, where the formula would give NaN.
double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

}  // namespace

double activate(const lw_activation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  switch (activation.kind) {
    case LW_ACTIVATION_RELU: return std::max(x, 0.0);
    case LW_ACTIVATION_RELU6: return std::clamp(x, 0.0, 6.0);
    case LW_ACTIVATION_CLAMP: return std::clamp(x, alpha, beta);
    case LW_ACTIVATION_LEAKY_RELU: return x < 0 ? x * (alpha == 0 ? 0.01 : alpha) : x;
    case LW_ACTIVATION_HARD_SIGMOID:
      return std::clamp(alpha == 0 && beta == 0 ? x / 6 + 0.5 : alpha * x + beta, 0.0, 1.0);
    case LW_ACTIVATION_HARD_SWISH: return gated(x, std::clamp(x / 6 + 0.5, 0.0, 1.0));
    case LW_ACTIVATION_SIGMOID: return sigmoid(x);
    case LW_ACTIVATION_TANH: return std::tanh(x);
    case LW_ACTIVATION_SILU: return gated(x, sigmoid(x));
    case LW_ACTIVATION_GELU: return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2);
    case LW_ACTIVATION_GELU_TANH:
      return gated(x, sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    default: return x;
  }
}

double slope(const lw_activation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  const auto between = [](double low, double value, double high) {
    return low < value && value < high ? 1.0 : 0.0;
  };
  if (std::isnan(x)) return x;
  x = std::clamp(x, -1e100, 1e100);
  switch (activation.kind) {
    case LW_ACTIVATION_NONE: return 1;
    case LW_ACTIVATION_RELU: return between(0, x, HUGE_VAL);
    case LW_ACTIVATION_RELU6: return between(0, x, 6);
    case LW_ACTIVATION_CLAMP: return between(alpha, x, beta);
    case LW_ACTIVATION_LEAKY_RELU: return x > 0 ? 1 : activate(activation, -1) * -1;
    case LW_ACTIVATION_HARD_SIGMOID:
      return alpha == 0 && beta == 0 ? between(-3, x, 3) / 6
                                     : alpha * between(0, alpha * x + beta, 1);
    case LW_ACTIVATION_HARD_SWISH: return x >= 3 ? 1 : between(-3, x, 3) * (x / 3 + 0.5);
    default:
      // The rest are smooth, and straight beyond this, so a central difference needs no formula.
      x = std::clamp(x, -50.0, 50.0);
      return (activate(activation, x + 1e-5) - activate(activation, x - 1e-5)) / 2e-5;
  }
}

ActivationProblem::ActivationProblem(const ActivationCase& shape, Random& random)
    : shape(shape), input(random_tensor(shape.count, random)) {
  if (shape.is_backward) output_gradient = random_tensor(shape.count, random);
  for (float& x : input) x *= 8;
}

lw_plan ActivationProblem::plan(const Context& /*context*/) const {
  auto result = make<lw_plan>();
  result.kernel = "activate";
  return result;
}

void ActivationProblem::run(const Context& context, float* output,
                            std::span<std::byte> /*workspace*/) const {
  if (shape.is_backward) {
    return activation_gradient(shape.activation, shape.count, input.data(), output_gradient.data(),
                               output, context);
  }
  check(lw_activate(context.get(), shape.activation, shape.count, input.data(), output));
}

Expected ActivationProblem::expected(int64_t index) const {
  if (shape.is_backward) return {output_gradient[index] * slope(shape.activation, input[index]), 1};
  return {activate(shape.activation, input[index]), std::max(1.0F, std::abs(input[index]))};
}

}  // namespace lanewise::reference
