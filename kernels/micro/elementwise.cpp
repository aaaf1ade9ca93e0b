#include "kernels/micro/activations.h"

LW_TIER_BEGIN

template <F32 (*kFunction)(F32, F32, F32)>
void apply(const float* input, float* output, Index count, float alpha, float beta) {
  // Several vectors a step, since each is a long chain of dependent operations.
  constexpr int kVectors = 4;
  const F32 first = splat(alpha);
  const F32 second = splat(beta);
  Index i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      store(kFunction(load(input + i + j * kLanes), first, second), output + i + j * kLanes);
    }
  }
  for (; i < count; i += kLanes) {
    const Index lanes = smaller(kLanes, count - i);
    store_first(kFunction(load_first(input + i, lanes), first, second), output + i, lanes);
  }
}

template <F32 (*kFunction)(F32)>
LW_INLINE F32 without_parameters(F32 x, F32 /*alpha*/, F32 /*beta*/) {
  return kFunction(x);
}

LW_TIER_END

namespace lw {

extern constinit const ElementwiseKernels LW_TIER_SYMBOL(elementwise) = {
    .clamp = apply<clamp>,
    .leaky_relu = apply<leaky_relu>,
    .hard_sigmoid = apply<hard_sigmoid>,
    .hard_swish = apply<without_parameters<hard_swish>>,
    .sigmoid = apply<without_parameters<sigmoid>>,
    .tanh = apply<without_parameters<hyperbolic_tangent>>,
    .silu = apply<without_parameters<silu>>,
    .gelu = apply<without_parameters<gelu>>,
    .gelu_tanh = apply<without_parameters<gelu_tanh>>,
};

}  // namespace lw
