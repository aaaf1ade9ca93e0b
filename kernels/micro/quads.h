// The walk down K that tiles of 8-bit products share. `step.add<kLane>(sums, a, tile)` adds quad
// kLane of each row times the matching line, and `Step::kBytes` is how far B then moves.
#pragma once

#include "kernels/micro/strip.h"

LW_TIER_BEGIN

template <class Step, int kRows, int kVectors, class Tile>
LW_INLINE void add_quads(Step step, Tile& tile, U32 (&totals)[kRows][kVectors]) {
  DotSum sums[kRows][kVectors];
  LW_FOR_TILE(i, j) sums[i][j] = start_dots(totals[i][j]);
  const Index odd = tile.strip.a_stride >> 1;
  const Index end = opaque(tile.strip.depth);
  RowQuads a[kRows];
  Index k = 0;
  for (; ((end - k) & (4 * kQuad - 1)) != 0; k = opaque(k + kQuad), tile.skip(Step::kBytes)) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = load_row_quad(tile.a[i] + k, odd);
    step.template add<0>(sums, a, tile);
  }
  for (; k < end; k += 4 * kQuad, tile.skip(4 * Step::kBytes)) {
    tile.look_ahead();
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = load_row_quads(tile.a[i] + k, odd);
    step.template add<0>(sums, a, tile);
    step.template add<1>(sums, a, tile);
    step.template add<2>(sums, a, tile);
    step.template add<3>(sums, a, tile);
  }
  LW_FOR_TILE(i, j) totals[i][j] = end_dots(sums[i][j]);
}

LW_TIER_END
