#define LW_MAY_STAY_ROLLED
#include "kernels/micro/gradient/slopes.h"
#include "kernels/micro/gradient/windows.h"

namespace lw {

extern constinit const GradientKernels LW_TIER_SYMBOL(gradient) = {
    .clamp = apply_slope<back_through_clamp>,
    .leaky_relu = apply_slope<back_through_leaky_relu>,
    .hard_sigmoid = apply_slope<back_through_hard_sigmoid>,
    .hard_swish = apply_slope<back_through_hard_swish>,
    .sigmoid = apply_slope<back_through_sigmoid>,
    .tanh = apply_slope<back_through_tanh>,
    .silu = apply_slope<back_through_silu>,
    .gelu = apply_slope<back_through_gelu>,
    .gelu_tanh = apply_slope<back_through_gelu_tanh>,
    .max_pool = back_through_pool<true>,
    .average_pool = back_through_pool<false>,
    .add_channel_products = add_channel_products,
};

}  // namespace lw
