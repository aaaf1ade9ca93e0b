#include "kernels/tables/activation.h"
#include "kernels/micro/tensor/activations.h"

namespace lw {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define LW_APPLY(function) apply<function<F32>, function<VectorGroup>>

extern constinit const ActivationKernels LW_TIER_SYMBOL(activation) = {
    .clamp = LW_APPLY(clamped),
    .leaky_relu = LW_APPLY(leaky_relu),
    .hard_sigmoid = LW_APPLY(hard_sigmoid),
    .hard_swish = LW_APPLY(hard_swish),
    .sigmoid = LW_APPLY(sigmoid),
    .tanh = LW_APPLY(hyperbolic_tangent),
    .silu = LW_APPLY(silu),
    .gelu = LW_APPLY(gelu),
    .gelu_tanh = LW_APPLY(gelu_tanh),
};

}  // namespace lw
