#include "kernels/micro/gemm/macro_kernel.h"
#include "kernels/micro/quantized/int16_convert.h"
#include "kernels/micro/quantized/int16_tile.h"

LW_TIER_BEGIN

struct Int16Shapes {
  using Function = TileFn;
  static constexpr int kMaxWidth = widest_int16_tile(1);

  static constexpr bool has(int rows, int vectors) { return vectors <= widest_int16_tile(rows); }

  template <int kRows, int kVectors>
  static constexpr Function kFunction = int16_tile<kRows, kVectors>;
};

void multiply_int16(const GemmBlock& block) {
  cover_with_tiles<Int16Shapes>(block, kTiles<Int16Shapes>.at, nullptr);
}

LW_TIER_END

namespace lw {

extern constinit const Int16Kernels LW_TIER_SYMBOL(int16) = {
    .tile_rows = kTileRows,
    .multiply = multiply_int16,
    .convert = to_int16<NormRule>,
    .convert_values = to_int16<ValueRule>,
    .convert_weights = to_int16<WeightRule>,
    .pair_rows = pair_rows,
};

}  // namespace lw
