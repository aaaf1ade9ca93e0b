#include "kernels/micro/gemm/dot.h"
#include "kernels/micro/gemm/macro_kernel.h"
#include "kernels/micro/gemm/pack.h"

namespace lw {

extern constinit const GemmKernels LW_TIER_SYMBOL(gemm) = {
    .lanes = kLanes,
    .tile_rows = kTileRows,
    .tile_columns = widest_tile(kTileRows) * kLanes,
    .multiply = multiply,
    .dot = dot<true>,
    .dot_native = dot<false>,
    .pack = pack,
    .pack_transposed = pack_transposed,
    .transpose = transpose,
};

}  // namespace lw
