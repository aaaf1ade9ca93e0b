// Exact 8-bit products with half the multiplications, for CPUs that have no dot instruction and
// more adders than multipliers. It is Winograd's inner product:
//     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1,
// whose last two terms belong to a row alone and a column alone.
#include "kernels/micro/quantized/int8_terms.h"

LW_TIER_BEGIN

// A repacked panel has a line of even terms and one of odd terms for each dword, and ends with a
// line of the columns' own terms.
void repack(const uint8_t* panel, Index /*columns*/, Index depth, uint8_t* target) {
  DotSum terms[kPanelVectors];
  LW_UNROLL
  for (DotSum& term : terms) term = start_dots(U32{});
  for (Index k = 0; k < depth; k += kDotDepth, panel += kLineBytes, target += 2 * kLineBytes) {
    prefetch(address_of(panel) + kPanelBytesAhead);
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const Pairs pairs = split_signed(read<U32>(panel + j * kVectorBytes));
      write(pairs.even, target + j * kVectorBytes);
      write(pairs.odd, target + kLineBytes + j * kVectorBytes);
      add_pair_products(terms[j], pairs.even, pairs.odd);
    }
  }
  LW_UNROLL
  for (int j = 0; j < kPanelVectors; ++j) write(end_dots(terms[j]), target + j * kVectorBytes);
}

template <class Tile>
struct InnerProductTerms : Int8Terms<Tile, 2 * kLineBytes> {
  static constexpr bool kMayHoldWeights = true;

  LW_INLINE explicit InnerProductTerms(Tile& place) : Int8Terms<Tile, 2 * kLineBytes>(place) {}

  template <int kStep>
  LW_INLINE Pairs weights(int j) const {
    return {this->tile.line(j, 2 * kStep), this->tile.line(j, 2 * kStep + 1)};
  }

  template <int kStep>
  static LW_INLINE void add(DotSum& sum, const RowDwords& row, const Pairs& b) {
    const Pairs a = splat_dword<kStep>(row);
    add_pair_products(sum, view<U32>(view<U16>(a.even) + view<U16>(b.odd)),
                      view<U32>(view<U16>(a.odd) + view<U16>(b.even)));
  }
};

struct InnerProductTile : InnerProductShapes {
  static constexpr Index kTermsPerFetch = 4 * kDotDepth;

  template <class Tile, class TileSums>
  static LW_INLINE void add(Tile& tile, TileSums& sums) {
    InnerProductTerms<Tile> terms(tile);
    sum_down_k(sums, terms, 0, opaque(tile.args.depth));
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 sums[kRows][kVectors];
    tile.start(sums);
    if (const int32_t* terms = tile.args.int8.row_terms; terms != nullptr) {
      LW_FOR_TILE(i, j) sums[i][j] -= static_cast<uint32_t>(terms[tile.first_row + i]);
    }
    add_dot_sums<InnerProductTile>(tile, sums);
    LW_FOR_TILE(i, j) sums[i][j] -= tile.line(j, 0);
    tile.template finish<false>(sums);
  }
};

LW_TIER_END

namespace lw {

extern constinit const RepackedKernels LW_TIER_SYMBOL(repacked) = {
    .name = "int8-bulk",
    .kernel = macro_kernel_of<InnerProductTile>(kDotDepth, true),
    .fewest_rows = InnerProductTile::kFewestRows,
    .growth = 2,
    .repack = repack,
};

}  // namespace lw
