#include "kernels/micro/tensor/normalize.h"

namespace lw {

extern constinit const RowKernels LW_TIER_SYMBOL(rowwise) = {
    .add = combine<plus>,
    .subtract = combine<minus>,
    .multiply = combine<times>,
    .divide = combine<over>,
    .scale_shift = scale_shift,
    .carry = carry,
    .weigh = weigh,
    .short_softmax = short_softmax,
    .normalize = normalize,
};

}  // namespace lw
