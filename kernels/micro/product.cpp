#include "kernels/micro/copy.h"
#include "kernels/micro/dot.h"
#include "kernels/micro/multiply.h"

namespace lw {

extern constinit const ProductKernels LW_TIER_SYMBOL(product) = {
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
