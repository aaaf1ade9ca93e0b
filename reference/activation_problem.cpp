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

ActivationProblem::ActivationProblem(const ActivationCase& shape, Random& random)
    : shape(shape), input(random_tensor(shape.count, random)) {
  for (float& x : input) x *= 8;
}

lw_plan ActivationProblem::plan(const Context& /*context*/) const {
  auto result = make<lw_plan>();
  result.kernel = "activate";
  return result;
}

void ActivationProblem::run(const Context& context, float* output,
                            std::span<std::byte> /*workspace*/) const {
  check(lw_activate(context.get(), shape.activation, shape.count, input.data(), output));
}

Expected ActivationProblem::expected(int64_t index) const {
  return {activate(shape.activation, input[index]), std::max(1.0F, std::abs(input[index]))};
}

}  // namespace lanewise::reference
