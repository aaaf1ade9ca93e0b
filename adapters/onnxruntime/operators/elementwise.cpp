// Operators that take each element on its own. They are spelt out in steps, which layers absorb and
// formulas join.
#include <cfloat>
#include <cmath>

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {
namespace {

Term minimum(const Term& a, const Term& b) { return apply(LW_STEP_MINIMUM, {a, b}); }
Term maximum(const Term& a, const Term& b) { return apply(LW_STEP_MAXIMUM, {a, b}); }
Term exp(const Term& x) { return apply(LW_STEP_EXP, {x}); }
Term abs(const Term& x) { return apply(LW_STEP_ABSOLUTE, {x}); }

template <int64_t kKind>
void of_a_real(Site& site) {
  site.give(apply(kKind, {site.real(0)}));
}

// Any number of operands, from the left. Truths are 0 and 1, so logic is arithmetic.
template <int64_t kKind, bool kSwaps = false>
void binary(Site& site) {
  refuse_unless(site.node.integer("broadcast") == 0, "it broadcasts as before opset 7");
  Term result = site.input(0);
  for (size_t i = 1; i < site.node.inputs.size(); ++i)
    result = kSwaps ? apply(kKind, {site.input(i), result}) : apply(kKind, {result, site.input(i)});
  site.give(result);
}

template <int64_t kKind>
void unary(Site& site) {
  site.give(apply(kKind, {site.input(0)}));
}

void mean(Site& site) {
  Term sum = site.real(0);
  for (size_t i = 1; i < site.node.inputs.size(); ++i) sum = sum + site.real(i);
  site.give(sum * (1.0 / static_cast<double>(site.node.inputs.size())));
}

void power(Site& site) {
  const Term x = site.real(0);
  Value exponent = site.value(1);
  const bool is_known = exponent.count() == 1;
  if (is_known) exponent.convert(Type::kFloat);
  const float y = exponent.as_number().value_or(0);
  if (y != 2 && y != 3) {
    const Term given = site.input(1);
    const bool is_float = site.type_of(given) == Type::kFloat;
    return site.give(apply(
        LW_STEP_POWER, {x, is_float ? given : site.step(LW_STEP_TO_FLOAT, {given}, Type::kFloat)}));
  }
  const Term result = y == 2 ? x * x : x * x * x;
  if (exponent.rank() == 0) return site.give(result);
  // The exponent's axes still count.
  const float one = 1;
  site.give(result * Term(&site, site.graph.add_constant(Type::kFloat, exponent.declared(), &one)));
}

void cast(Site& site) {
  const Type from = site.value(0).type;
  const Type to = site.output().type;
  Term x = site.input(0);
  if (from == to || (from == Type::kHalf && to == Type::kFloat)) return site.give(x);
  // Its low bits would turn a mask's lowest float into 0.
  if (is_real(from) && to == Type::kInt32)
    x = activated(x, {LW_ACTIVATION_CLAMP, -0x1p31F, 0x1.fffffep30F});
  if (to != Type::kBool && !is_real(to)) return site.give(site.step(LW_STEP_TO_INTEGER, {x}, to));
  if (!is_real(from)) x = site.step(LW_STEP_TO_FLOAT, {x}, Type::kFloat);
  if (to == Type::kFloat) return site.give(x);
  site.give(to == Type::kBool ? apply(LW_STEP_NOT_EQUAL, {x, 0})
                              : apply(LW_STEP_ROUND_TO_F16, {x}));
}

void where(Site& site) {
  site.give(apply(LW_STEP_SELECT, {site.input(0), site.input(1), site.input(2)}));
}

void logical_not(Site& site) { site.give(apply(LW_STEP_EQUAL, {site.input(0), 0})); }
void is_nan(Site& site) { site.give(apply(LW_STEP_NOT_EQUAL, {site.real(0), site.real(0)})); }
void reciprocal(Site& site) { site.give(1 / site.real(0)); }

template <int64_t kKind>
void activation(Site& site) {
  site.give(activated(site.real(0), {kKind, 0, 0}));
}

// With an optional bias.
template <int64_t kKind>
void biased(Site& site) {
  site.give(activated(site.has(1) ? site.real(0) + site.real(1) : site.real(0), {kKind, 0, 0}));
}

void gelu(Site& site) {
  const bool is_exact = site.node.text("approximate", "none") == "none";
  site.give(
      activated(site.real(0), {is_exact ? LW_ACTIVATION_GELU : LW_ACTIVATION_GELU_TANH, 0, 0}));
}

void relu(Site& site) {
  if (is_real(site.value(0).type)) return activation<LW_ACTIVATION_RELU>(site);
  site.give(maximum(site.input(0), site.integer(0)));
}

void clip_integers(Site& site) {
  const auto bound = [&](size_t input) {
    return site.add("Reshape", {site.input(input), site.constant(Sizes{})});
  };
  const Term raised = site.has(1) ? maximum(site.input(0), bound(1)) : site.input(0);
  site.give(site.has(2) ? minimum(raised, bound(2)) : raised);
}

void clip(Site& site) {
  if (!is_real(site.value(0).type)) return clip_integers(site);
  const Term x = site.real(0);
  const auto bound = [&](size_t input, const char* name, float otherwise) -> Term {
    if (!site.has(input)) return site.node.attribute(name, otherwise);
    if (const auto number = site.value(input).as_number()) return *number;
    return site.add("Reshape", {site.real(input), site.constant(Sizes{})});
  };
  const Term low = bound(1, "min", -FLT_MAX);
  const Term high = bound(2, "max", FLT_MAX);
  if (!low.number || !high.number) return site.give(minimum(maximum(x, low), high));
  site.give(activated(x, {LW_ACTIVATION_CLAMP, std::min(*low.number, *high.number), *high.number}));
}

// The library would take a slope of zero for its default.
Term leaky(const Term& x, float slope) {
  const bool is_usual = slope != 0 && std::isfinite(slope);
  return is_usual ? activated(x, {LW_ACTIVATION_LEAKY_RELU, slope, 0})
                  : apply(LW_STEP_PRELU, {x, slope});
}

void leaky_relu(Site& site) { site.give(leaky(site.real(0), site.node.attribute("alpha", 0.01F))); }

void prelu(Site& site) {
  // ONNX lets the slope have no more axes than x, and the engine does not check.
  const auto slope = site.value(1).as_number();
  const bool adds_no_axes = site.value(1).rank() == 0;
  if (slope && adds_no_axes) return site.give(leaky(site.real(0), *slope));
  site.give(apply(LW_STEP_PRELU, {site.real(0), site.real(1)}));
}

void hard_sigmoid(Site& site) {
  const float alpha = site.node.attribute("alpha", 0.2F);
  const float beta = site.node.attribute("beta", 0.5F);
  const Term x = site.real(0);
  site.give(alpha != 0 ? activated(x, {LW_ACTIVATION_HARD_SIGMOID, alpha, beta})
                       : activated(x * alpha + beta, {LW_ACTIVATION_CLAMP, 0, 1}));
}

template <int kThousandths>
void swish(Site& site) {
  const float alpha = site.node.attribute("alpha", kThousandths / 1000.0F);
  const Term x = site.real(0);
  site.give(alpha == 1 ? activated(x, {LW_ACTIVATION_SILU, 0, 0})
                       : x * activated(x * alpha, {LW_ACTIVATION_SIGMOID, 0, 0}));
}

// With e = e^x, tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). Past 20 that is 1.
void mish(Site& site) {
  const Term x = site.real(0);
  const Term e = exp(minimum(x, 20));
  const Term n = e * (e + 2);
  site.give(x * (n / (n + 2)));
}

void softplus(Site& site) {
  const Term x = site.real(0);
  site.give(maximum(x, 0) + apply(LW_STEP_LOG1P, {exp(apply(LW_STEP_NEGATE, {abs(x)}))}));
}

void softsign(Site& site) { site.give(site.real(0) / (abs(site.real(0)) + 1)); }

Term exponential_unit(const Term& x, float alpha) {
  return apply(LW_STEP_SELECT, {x < 0, (exp(x) - 1) * alpha, x});
}

void elu(Site& site) {
  site.give(exponential_unit(site.real(0), site.node.attribute("alpha", 1.0F)));
}

void selu(Site& site) {
  site.give(exponential_unit(site.real(0), site.node.attribute("alpha", 1.67326319F)) *
            site.node.attribute("gamma", 1.05070102F));
}

constexpr Work kEach = Work::kElementwise;

constexpr Operator kOperators[] = {
    {"Abs", 13, kEach, unary<LW_STEP_ABSOLUTE>},
    {"Add", 14, kEach, binary<LW_STEP_ADD>},
    {"And", 7, kEach, binary<LW_STEP_MULTIPLY>},
    {"Cast", 28, kEach, cast},
    {"Ceil", 13, kEach, of_a_real<LW_STEP_CEIL>},
    {"Clip", 13, kEach, clip},
    {"Cos", 22, kEach, of_a_real<LW_STEP_COS>},
    {"Div", 14, kEach, binary<LW_STEP_DIVIDE>},
    {"Elu", 22, kEach, elu},
    {"Equal", 19, kEach, binary<LW_STEP_EQUAL>},
    {"Erf", 13, kEach, of_a_real<LW_STEP_ERF>},
    {"Exp", 13, kEach, of_a_real<LW_STEP_EXP>},
    {"Floor", 13, kEach, of_a_real<LW_STEP_FLOOR>},
    {"Gelu", 20, kEach, gelu},
    {"Greater", 13, kEach, binary<LW_STEP_LESS, true>},
    {"GreaterOrEqual", 16, kEach, binary<LW_STEP_LESS_EQUAL, true>},
    {"HardSigmoid", 22, kEach, hard_sigmoid},
    {"HardSwish", 22, kEach, activation<LW_ACTIVATION_HARD_SWISH>},
    {"IsNaN", 20, kEach, is_nan},
    {"LeakyRelu", 16, kEach, leaky_relu},
    {"Less", 13, kEach, binary<LW_STEP_LESS>},
    {"LessOrEqual", 16, kEach, binary<LW_STEP_LESS_EQUAL>},
    {"Log", 13, kEach, of_a_real<LW_STEP_LOG>},
    {"Max", 13, kEach, binary<LW_STEP_MAXIMUM>},
    {"Mean", 13, kEach, mean},
    {"Min", 13, kEach, binary<LW_STEP_MINIMUM>},
    {"Mish", 22, kEach, mish},
    {"Mul", 14, kEach, binary<LW_STEP_MULTIPLY>},
    {"Neg", 13, kEach, unary<LW_STEP_NEGATE>},
    {"Not", 1, kEach, logical_not},
    {"Or", 7, kEach, binary<LW_STEP_MAXIMUM>},
    {"PRelu", 16, kEach, prelu},
    {"Pow", 15, kEach, power},
    {"Reciprocal", 13, kEach, reciprocal},
    {"Relu", 14, kEach, relu},
    {"Round", 22, kEach, of_a_real<LW_STEP_ROUND>},
    {"Selu", 22, kEach, selu},
    {"Sigmoid", 13, kEach, activation<LW_ACTIVATION_SIGMOID>},
    {"Sin", 22, kEach, of_a_real<LW_STEP_SIN>},
    {"Softplus", 22, kEach, softplus},
    {"Softsign", 22, kEach, softsign},
    {"Sqrt", 13, kEach, of_a_real<LW_STEP_SQRT>},
    {"Sub", 14, kEach, binary<LW_STEP_SUBTRACT>},
    {"Sum", 13, kEach, binary<LW_STEP_ADD>},
    {"Swish", 24, kEach, swish<1000>},
    {"Tanh", 13, kEach, activation<LW_ACTIVATION_TANH>},
    {"Where", 16, kEach, where},
    {"Xor", 7, kEach, binary<LW_STEP_NOT_EQUAL>},
    {"com.microsoft.BiasGelu", 1, kEach, biased<LW_ACTIVATION_GELU>},
    {"com.microsoft.FastGelu", 1, kEach, biased<LW_ACTIVATION_GELU_TANH>},
    {"com.microsoft.Gelu", 1, kEach, gelu},
    {"com.microsoft.QuickGelu", 1, kEach, swish<1702>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kOperators; }

}  // namespace lanewise::onnx
