// Kernels in which a lane is a channel and takes one element from each tap of a window.
//
// An operation gives `Tile::run<kRows, kVectors>(block, rows, column, last)`, where `last` counts
// the channels in the last vector.
#pragma once

#include "kernels/micro/sums.h"

LW_TIER_BEGIN

// Where B's columns from `column` on start.
LW_INLINE const float* weights_at(const Block& block, Index column) {
  return block.b + (column >> 4) * block.b_stride + (column & (kPanel - 1));
}

// Rows whose inputs are found once, for all the channels.
template <int kRows>
struct Pixels : Rows {
  LW_INLINE Pixels(const Block& block, Index first) : Rows(block, first) { find_a(a); }

  const float* a[kRows];
};

template <class Tile, int kRows>
LW_INLINE void sweep_channels(const Block& block, Index row) {
  // Eight sums in flight, as pixels or as channels.
  constexpr int kVectors = 8 / kRows;
  const Pixels<kRows> rows(block, row);
  Index column = 0;
  for (; column + kVectors * kLanes <= block.columns; column += kVectors * kLanes) {
    Tile::template run<kRows, kVectors>(block, rows, column, kLanes);
  }
  for (; column < block.columns; column += kLanes) {
    Tile::template run<kRows, 1>(block, rows, column, smaller(kLanes, block.columns - column));
  }
  activate_rows(block, row, kRows);
}

template <class Tile>
void channelwise(const Block& block) {
  Index row = 0;
  for (; row + 4 <= block.rows; row += 4) sweep_channels<Tile, 4>(block, row);
  for (; row < block.rows; ++row) sweep_channels<Tile, 1>(block, row);
}

LW_TIER_END
