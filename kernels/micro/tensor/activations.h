// Activations from additions, multiplications and true division only, so that tiers agree. The
// polynomials are minimax fits; docs/numerics.md gives the measured errors.
// A `V` is an F32 or a VectorGroup.
#pragma once

#include "kernels/simd/vector_group.h"

LW_TIER_BEGIN

// Coefficients run from the highest power down.
template <class V, int kCount>
LW_INLINE V polynomial(V x, const float (&coefficients)[kCount]) {
  V sum = splat(coefficients[0]);
  LW_UNROLL
  for (int i = 1; i < kCount; ++i) sum = mul_add(sum, x, splat(coefficients[i]));
  return sum;
}

// e^x = power * (1 + excess).
template <class V>
struct Exponential {
  V power;
  V excess;
};

// Adding 1.5 * 2^23 rounds to an integer in the low bits; 127 more makes it an exponent field.
constexpr float kExponentRounder = 12582912.0F + 127;
constexpr float kLog2E = 1.44269504F;
constexpr float kLn2High = 0.693359375F;  // Few bits, so its multiples are exact without FMA.
constexpr float kLn2Low = -2.12194440e-4F;

// e^x / 2^n - 1, where n is the whole number nearest to x / ln 2.
template <class V>
LW_INLINE V exponential_excess(V x, V n) {
  constexpr float kSeries[] = {0.00138825236F, 0.00836654101F, 0.0416672006F, 0.166665435F,
                               0.49999997F};
  const V r = mul_add(n, splat(-kLn2Low), mul_add(n, splat(-kLn2High), x));
  return mul_add(polynomial(r, kSeries), r * r, r);
}

// For x <= 0. Below about -87.7 the power is exactly zero, so tails need no further care.
template <class V>
LW_INLINE Exponential<V> split_exponential(V x) {
  const F32 rounder = splat(kExponentRounder);
  x = at_least(x, splat(-88));
  const V rounded = mul_add(x, splat(kLog2E), rounder);
  return {low_bits_to_exponent(rounded), exponential_excess<V>(x, rounded - rounder)};
}

template <class V>
LW_INLINE V exp_of_negative(V x) {
  const Exponential<V> e = split_exponential(x);
  return mul_add(e.power, e.excess, e.power);
}

// x * gate, where a gate that has closed to zero gives zero even for x = -infinity.
template <class V>
LW_INLINE V gated(V x, V gate) {
  return at_least(x, splat(-__FLT_MAX__)) * gate;
}

template <class V>
LW_INLINE V clamped(V x, F32 low, F32 high) {
  return clamp(x, low, high);
}

template <class V>
LW_INLINE V leaky_relu(V x, F32 slope, F32 /*beta*/) {
  return if_less(x, zero(), x * slope, x);
}

template <class V>
LW_INLINE V hard_sigmoid(V x, F32 slope, F32 offset) {
  return clamp(mul_add(x, slope, offset), zero(), splat(1));
}

template <class V>
LW_INLINE V hard_swish(V x) {
  return gated(x, hard_sigmoid(x, splat(1.0F / 6), splat(0.5F)));
}

template <class V>
LW_INLINE V sigmoid(V x) {
  const V e = exp_of_negative(copy_sign(x, splat(-1)));
  return if_less(x, zero(), e, splat(1)) / (splat(1) + e);
}

// From e^(-2|x|) - 1, which keeps its relative accuracy near zero.
template <class V>
LW_INLINE V hyperbolic_tangent(V x) {
  const Exponential<V> e = split_exponential(magnitude(x) * splat(-2));
  const V less_one = mul_add(e.power, e.excess, e.power - splat(1));
  return copy_sign(less_one / (less_one + splat(2)), x);
}

template <class V>
LW_INLINE V silu(V x) {
  return gated(x, sigmoid(x));
}

// The normal distribution's tail beyond |x| is e^P(|x|). P falls without bound past its fitted
// range of [0, 6], which is what the tail does.
template <class V>
LW_INLINE V normal_distribution(V x) {
  constexpr float kLogTail[] = {-1.18879158e-06F, 1.85371506e-05F, -9.03184104e-05F,
                                -0.000180580276F, 0.00499605378F,  -0.0364473436F,
                                -0.318282791F,    -0.797886703F,   -0.693147181F};
  const V tail = exp_of_negative(polynomial(at_most(magnitude(x), splat(16)), kLogTail));
  return if_less(x, zero(), tail, splat(1) - tail);
}

template <class V>
LW_INLINE V gelu(V x) {
  return gated(x, normal_distribution(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), with u = sqrt(2 / pi) * (x + 0.044715 x^3).
constexpr float kGeluLinear = 1.59576912F;
constexpr float kGeluCubic = 0.0713548163F;

template <class V>
LW_INLINE V gelu_tanh(V x) {
  return gated(x, sigmoid(x * mul_add(x * x, splat(kGeluCubic), splat(kGeluLinear))));
}

template <auto kFunction, class V>
LW_INLINE V evaluate(V x, F32 alpha, F32 beta) {
  if constexpr (requires { kFunction(x); }) {
    return kFunction(x);
  } else {
    return kFunction(x, alpha, beta);
  }
}

// An ActivateFn from the two forms of one function.
template <auto kOnOne, auto kOnGroup>
void apply(const float* input, float* output, Index count, float alpha, float beta) {
  constexpr Index kStep = VectorGroup::kVectors * kLanes;
  const F32 first = splat(alpha);
  const F32 second = splat(beta);
  Index i = 0;
  for (; i + kStep <= count; i += kStep)
    store(evaluate<kOnGroup>(load_group(input + i), first, second), output + i);
  for (; i < count; i += kLanes) {
    const Index lanes = smaller(kLanes, count - i);
    store_first(evaluate<kOnOne>(load_first(input + i, lanes), first, second), output + i, lanes);
  }
}

LW_TIER_END
