// Exact 8-bit products on ARM's matrix instruction, which takes eight terms of two rows and two
// columns.
#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

constexpr Index kStep = 2 * kDotDepth;

// Joins each column's dwords from two lines. Doing it in the tile would cost a quarter of its
// speed.
void repack(const uint8_t* panel, Index /*columns*/, Index depth, uint8_t* target) {
  for (Index k = 0; k < depth; k += kStep, panel += 2 * kLineBytes, target += 2 * kLineBytes) {
    prefetch(address_of(panel) + kPanelBytesAhead);
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const uint8_t* from = panel + j * kVectorBytes;
      const auto first = view<F32>(read<U32>(from));
      const auto second = view<F32>(k + kDotDepth < depth ? read<U32>(from + kLineBytes) : U32{});
      write(view<U32>(zip_low(first, second)), target + 2 * j * kVectorBytes);
      write(view<U32>(zip_high(first, second)), target + (2 * j + 1) * kVectorBytes);
    }
  }
}

struct MmlaTile : MmlaShapes {
  static constexpr Index kTermsPerFetch = 4 * kDotDepth;

  // A last row on its own is paired with itself.
  template <int kRows>
  static constexpr int partner(int row) {
    return row + 1 < kRows ? row + 1 : row;
  }

  template <int kRows, int kPairs, class Tile>
  static LW_INLINE void add(DotSum (&sums)[kPairs][kPanel / 2], Tile& tile, Index k) {
    U32 a[kPairs];
    LW_UNROLL
    for (int i = 0; i < kPairs; ++i)
      a[i] = load_two_rows(tile.a[2 * i] + k, tile.a[partner<kRows>(2 * i)] + k);
    LW_UNROLL
    for (int j = 0; j < kPanel / 2; ++j) {
      const U32 columns = tile.line(j % kPanelVectors, j / kPanelVectors);
      LW_UNROLL
      for (int i = 0; i < kPairs; ++i) add_matrix_product(sums[i][j], a[i], columns);
    }
    tile.skip(2 * kLineBytes);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    DotSum sums[(kRows + 1) / 2][kPanel / 2] = {};
    const Index end = opaque(tile.args.depth);
    for (Index k = 0; k < end; k += kStep) {
      if ((k & kStep) == 0) tile.look_ahead();
      add<kRows>(sums, tile, k);
    }
    const uint32_t* initial[kRows];
    uint32_t* outputs[kRows];
    tile.find_initial(initial);
    tile.find_sums(outputs);
    LW_FOR_TILE(i, j) {
      const U32 left = end_dots(sums[i / 2][2 * j]);
      const U32 right = end_dots(sums[i / 2][2 * j + 1]);
      const U32 row = i % 2 == 0 ? join_low_halves(left, right) : join_high_halves(left, right);
      write(row + read<U32>(initial[i] + j * kLanes), outputs[i] + j * kLanes);
    }
  }
};

LW_TIER_END

namespace lw {

extern constinit const RepackedKernels LW_TIER_SYMBOL(repacked) = {
    .name = "int8-bulk",
    .kernel = macro_kernel_of<MmlaTile>(kStep),
    .fewest_rows = MmlaTile::kFewestRows,
    .growth = 1,
    .repack = repack,
};

}  // namespace lw
