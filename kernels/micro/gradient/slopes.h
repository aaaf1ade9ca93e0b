// Each activation's slope at x, times the gradient g of its output. Where an activation is flat the
// result is zero, whatever g is. A corner counts as the side that is flat, or outermost.
#pragma once

#include "kernels/micro/tensor/activations.h"

LW_TIER_BEGIN

// Beyond this every smooth slope has reached its limit, and within it nothing overflows.
LW_INLINE F32 tamed(F32 x) { return clamp(x, splat(-100), splat(100)); }

LW_INLINE F32 only_between(F32 x, F32 low, F32 high, F32 g) {
  return if_less(low, x, if_less(x, high, g, zero()), zero());
}

// An infinite bound is no bound, even to an infinite x.
LW_INLINE F32 back_through_clamp(F32 x, F32 g, F32 low, F32 high) {
  return only_between(clamp(x, splat(-__FLT_MAX__), splat(__FLT_MAX__)), low, high, g);
}

LW_INLINE F32 back_through_leaky_relu(F32 x, F32 g, F32 slope, F32 /*beta*/) {
  return if_less(zero(), x, g, g * slope);
}

LW_INLINE F32 back_through_hard_sigmoid(F32 x, F32 g, F32 slope, F32 offset) {
  return only_between(mul_add(x, slope, offset), zero(), splat(1), g * slope);
}

LW_INLINE F32 back_through_hard_swish(F32 x, F32 g) {
  const F32 rising = g * mul_add(x, splat(1.0F / 3), splat(0.5F));
  return if_less(splat(-3), x, if_less(x, splat(3), rising, g), zero());
}

// From e^-|x|, since 1 - sigmoid(x) would lose the tail.
LW_INLINE F32 sigmoid_slope(F32 x) {
  const F32 e = exp_of_negative(copy_sign(x, splat(-1)));
  const F32 total = splat(1) + e;
  return e / (total * total);
}

LW_INLINE F32 back_through_sigmoid(F32 x, F32 g) { return g * sigmoid_slope(x); }

LW_INLINE F32 back_through_tanh(F32 x, F32 g) { return g * (splat(4) * sigmoid_slope(x + x)); }

LW_INLINE F32 back_through_silu(F32 x, F32 g) {
  x = tamed(x);
  return g * mul_add(x, sigmoid_slope(x), sigmoid(x));
}

LW_INLINE F32 back_through_gelu(F32 x, F32 g) {
  constexpr float kDensityAtZero = 0.398942280F;
  x = tamed(x);
  const F32 bell = exp_of_negative(x * x * splat(-0.5F));
  return g * mul_add(x * splat(kDensityAtZero), bell, normal_distribution(x));
}

LW_INLINE F32 back_through_gelu_tanh(F32 x, F32 g) {
  x = tamed(x);
  const F32 inner = x * mul_add(x * x, splat(kGeluCubic), splat(kGeluLinear));
  const F32 inner_slope = mul_add(x * x, splat(3 * kGeluCubic), splat(kGeluLinear));
  return g * mul_add(x * inner_slope, sigmoid_slope(inner), sigmoid(inner));
}

template <auto kFunction>
void apply_slope(const float* input, const float* output_gradient, float* input_gradient,
                 Index count, float alpha, float beta) {
  for (Index i = 0; i < count; i += kLanes) {
    const Index lanes = smaller(kLanes, count - i);
    const F32 x = load_first(input + i, lanes);
    F32 g = load_first(output_gradient + i, lanes);
    if constexpr (requires { kFunction(x, g); }) {
      g = kFunction(x, g);
    } else {
      g = kFunction(x, g, splat(alpha), splat(beta));
    }
    store_first(keep_nan(x, g), input_gradient + i, lanes);
  }
}

LW_TIER_END
