#include "kernels/micro/gemm/dot.h"
#include "kernels/micro/gemm/macro_kernel.h"
#include "kernels/micro/gemm/micro_kernel.h"
#include "kernels/micro/gemm/pack.h"
#include "kernels/micro/gemm/plain_tile.h"
#include "kernels/micro/gemm/row_sweep.h"

LW_TIER_BEGIN

template <BForm kForm, bool kIsPlain = false>
struct FloatShapes {
  using Function = TileFn;
  static constexpr int kMaxWidth = widest_tile(1);

  // Without cheap masks, only the last vector of a ragged B takes the slow loads.
  static constexpr bool has(int rows, int vectors) {
    return vectors <= (kForm == BForm::kRaggedRows && !kHasMasks ? 1 : widest_tile(rows));
  }

  template <int kRows, int kVectors>
  static constexpr Function choose() {
    if constexpr (kIsPlain && has_plain_tile(kRows, kVectors)) {
      return plain_tile<kRows, kVectors, kForm,
                        FloatShapes<kForm>::template choose<kRows, kVectors>()>;
    } else if constexpr (kForm == BForm::kFarPanels && !outruns_l2(kRows, kVectors)) {
      return tile<kRows, kVectors, BForm::kPanels>;
    } else if constexpr (kForm == BForm::kRows && kHasMasks && kVectors < 4 &&
                         kRows < kMaxTileRows) {
      // These only take what is left over, so a mask costs less than a second copy would.
      return tile<kRows, kVectors, BForm::kRaggedRows>;
    } else {
      return tile<kRows, kVectors, kForm>;
    }
  }

  template <int kRows, int kVectors>
  static constexpr Function kFunction = choose<kRows, kVectors>();
};

constexpr Tiles kPlainPacked = kTiles<FloatShapes<BForm::kPanels, true>>.at;
constexpr Tiles kPlainByRows = kTiles<FloatShapes<BForm::kRows, true>>.at;
constexpr Tiles kPacked = kTiles<FloatShapes<BForm::kPanels>>.at;
constexpr Tiles kFar = kTiles<FloatShapes<BForm::kFarPanels>>.at;
constexpr Tiles kByRows = kTiles<FloatShapes<BForm::kRows>>.at;
constexpr Tiles kRagged = kTiles<FloatShapes<BForm::kRaggedRows>>.at;

LW_INLINE Tiles tiles_for(const GemmBlock& block) {
  if (block.prefetches.b && block.b_is_packed) return kFar;
  if (is_plain(block)) return block.b_is_packed ? kPlainPacked : kPlainByRows;
  return block.b_is_packed ? kPacked : kByRows;
}

__attribute__((noinline)) void multiply_by_tiles(const GemmBlock& block, bool is_ragged) {
  cover_with_tiles<FloatShapes<BForm::kPanels>>(block, tiles_for(block),
                                                is_ragged ? kRagged : nullptr);
}

void multiply(const GemmBlock& block) {
  const Index vectors = (block.columns + kLanes - 1) / kLanes;
  const bool is_ragged = !block.b_is_packed && (block.columns & (kLanes - 1)) != 0;
  // A tiny product is one column of tiles, and would spend longer in the loops than in them.
  if (vectors == 1 && !block.b_is_packed && block.c.epilogue.activate == nullptr &&
      block.prefetches.upcoming.rows == 0) {
    const Tiles tiles = is_ragged ? kRagged : tiles_for(block);
    const Index whole = (block.rows - 1) & -kMaxTileRows;
    if (block.rows - whole == kMaxTileRows)
      return tiles[kMaxTileRows][1](block, 0, block.rows, 0, {});
    if (whole > 0) tiles[kMaxTileRows][1](block, 0, whole, 0, {});
    return tiles[block.rows - whole][1](block, whole, block.rows, 0, {});
  }
  if (suits_row_sweep(block)) return sweep_row(block);
  multiply_by_tiles(block, is_ragged);
}

LW_TIER_END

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
