#include <cmath>

#include "reference/activation_problem.h"
#include "reference/strided_problem.h"

namespace lanewise::reference {
namespace {

constexpr int32_t kInputs = 3;

double rounded_to_f16(double x) {
  const int exponent = std::isnormal(x) ? std::max(std::ilogb(x), -14) : -14;
  const double result = std::ldexp(std::nearbyint(std::ldexp(x, 10 - exponent)), exponent - 10);
  return std::abs(result) > 65504 ? x * INFINITY : result;
}

int operand_count(int32_t kind) {
  if (kind == LW_STEP_MULTIPLY_ADD || kind == LW_STEP_SELECT) return 3;
  return kind >= LW_STEP_ADD && kind <= LW_STEP_LESS_EQUAL ? 2 : 1;
}

}  // namespace

double apply_step(const lw_step& step, double a, double b, double c) {
  const bool has_nan = std::isnan(a) || std::isnan(b);
  switch (step.kind) {
    case LW_STEP_CONSTANT: return step.constant;
    case LW_STEP_ACTIVATE: return activate(step.activation, a);
    case LW_STEP_ADD: return a + b;
    case LW_STEP_SUBTRACT: return a - b;
    case LW_STEP_MULTIPLY: return a * b;
    case LW_STEP_DIVIDE: return a / b;
    case LW_STEP_MULTIPLY_ADD: return a * b + c;
    case LW_STEP_MINIMUM: return has_nan ? NAN : std::min(a, b);
    case LW_STEP_MAXIMUM: return has_nan ? NAN : std::max(a, b);
    case LW_STEP_POWER: return std::pow(a, b);
    case LW_STEP_PRELU: return a < 0 ? a * b : a;
    case LW_STEP_EQUAL: return a == b ? 1 : 0;
    case LW_STEP_NOT_EQUAL: return a != b ? 1 : 0;
    case LW_STEP_LESS: return a < b ? 1 : 0;
    case LW_STEP_LESS_EQUAL: return a <= b ? 1 : 0;
    case LW_STEP_SELECT: return a != 0 ? b : c;
    case LW_STEP_NEGATE: return -a;
    case LW_STEP_ABSOLUTE: return std::abs(a);
    case LW_STEP_SQRT: return std::sqrt(a);
    case LW_STEP_EXP: return std::exp(a);
    case LW_STEP_LOG: return std::log(a);
    case LW_STEP_LOG1P: return std::log1p(a);
    case LW_STEP_ERF: return std::erf(a);
    case LW_STEP_SIN: return std::sin(a);
    case LW_STEP_COS: return std::cos(a);
    case LW_STEP_FLOOR: return std::floor(a);
    case LW_STEP_CEIL: return std::ceil(a);
    case LW_STEP_ROUND: return std::nearbyint(a);
    case LW_STEP_ROUND_TO_F16: return rounded_to_f16(a);
    case LW_STEP_TO_INTEGER: return std::trunc(a);
    default: return a;
  }
}

FormulaProblem::FormulaProblem(int64_t size, Random& random) {
  const Sizes sizes = random_sizes(size, random);
  output_ = {sizes, false, random};
  for (StridedTensor& input : inputs)
    input = {random.one_in(2) ? sizes : shrunk(sizes, 0, random), false, random};
  const auto append = [&](const lw_step& step) {
    steps_.push_back(step);
    return kInputs + static_cast<int32_t>(steps_.size()) - 1;
  };
  const auto draw = [&](int64_t low, int64_t high) {
    return static_cast<int32_t>(random.between(low, high));
  };
  for (int32_t terms = draw(1, 6), sum = 0; terms > 0; --terms) {
    lw_step step{draw(LW_STEP_ACTIVATE, LW_STEP_ROUND_TO_F16), {}, 0, {}};
    for (int i = 0; i < operand_count(step.kind); ++i) step.operands[i] = draw(0, kInputs - 1);
    if (step.kind == LW_STEP_ACTIVATE)
      step.activation = sample_activation(draw(1, LW_ACTIVATION_GELU_TANH));
    if (step.kind == LW_STEP_POWER || (step.kind >= LW_STEP_SQRT && step.kind <= LW_STEP_LOG1P))
      step.operands[0] = append({LW_STEP_ABSOLUTE, {step.operands[0]}, 0, {}});
    const int32_t term = append(step);
    sum = sum == 0 ? term : append({LW_STEP_ADD, {sum, term}, 0, {}});
  }
}

std::string FormulaProblem::describe() const {
  std::string text = "formula on " + std::to_string(output_count()) + " elements, with steps";
  for (const lw_step& step : steps_) text += " " + std::to_string(step.kind);
  return text;
}

void FormulaProblem::run_at(const Context& context, const Addresses& addresses,
                            float* output) const {
  std::array<lw_tensor, kInputs> given;
  for (size_t i = 0; i < given.size(); ++i) given[i] = inputs[i].described(addresses[i]);
  evaluate({sizeof(lw_formula_desc), given.data(), kInputs, steps_.data(), std::ssize(steps_),
            output_of(output)},
           context);
}

Expected FormulaProblem::expected(int64_t index) const {
  std::vector<double> values;
  for (const StridedTensor& input : inputs) values.push_back(input.at(output_.index_of(index)));
  for (const lw_step& step : steps_) {
    const auto& [a, b, c] = step.operands;
    values.push_back(apply_step(step, values[a], values[b], values[c]));
  }
  Expected result{values.back(), 0};
  for (const double value : values) result.magnitude += std::abs(value) / 2;
  return result;
}

}  // namespace lanewise::reference
