// What the tiles of exact 8-bit products share: a step is a dword of each row, times kStepBytes of
// B.
#pragma once

#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

template <class Tile, Index kStepBytes>
struct Int8Terms {
  using Inputs = RowDwords;
  static constexpr Index kDepth = kDotDepth;

  LW_INLINE explicit Int8Terms(Tile& place) : tile(place), odd(place.args.a.stride >> 1) {}

  LW_INLINE RowDwords one(int i, Index k) const { return load_row_dword(tile.a[i] + k, odd); }
  LW_INLINE RowDwords four(int i, Index k) const { return load_row_dwords(tile.a[i] + k, odd); }
  LW_INLINE void look_ahead() { tile.look_ahead(); }

  template <int kStep, int kSteps>
  LW_INLINE void advance() {
    if (kStep + 1 == kSteps) tile.skip(kSteps * kStepBytes);
  }

  Tile& tile;
  Index odd;  // Where a widened row's odd terms start.
};

// Runs Format::add between opening and closing a tile's sums, which some CPUs hold in two halves.
template <class Format, class Tile, int kRows, int kVectors>
LW_INLINE void add_dot_sums(Tile& tile, U32 (&totals)[kRows][kVectors]) {
  DotSum sums[kRows][kVectors];
  LW_FOR_TILE(i, j) sums[i][j] = start_dots(totals[i][j]);
  Format::add(tile, sums);
  LW_FOR_TILE(i, j) totals[i][j] = end_dots(sums[i][j]);
}

LW_TIER_END
