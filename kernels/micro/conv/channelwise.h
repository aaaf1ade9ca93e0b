// Kernels in which a lane is a channel and takes one element from each tap of a window.
//
// An operation gives `run<kRows, kVectors>(block, pixels, column, last)`, where `last` counts the
// channels in the last vector.
#pragma once

#include "kernels/micro/sums.h"
#include "kernels/tables/window.h"

LW_TIER_BEGIN

// Where the weights' columns from `column` on start.
LW_INLINE const float* weights_at(const Panels& weights, Index column) {
  return weights.start + (column >> 4) * weights.stride + (column & (kPanel - 1));
}

// Rows whose inputs are found once, for all the channels.
template <int kRows>
struct Pixels {
  LW_INLINE Pixels(const WindowBlock& block, Index row) : first(row) {
    find_rows(a, block.a.rows, row);
  }

  Index first;
  const float* a[kRows];
};

template <int kRows, class Tile>
LW_INLINE void sweep_channels(const Tile& tile, const WindowBlock& block, Index row) {
  constexpr int kVectors = kRows > 4 ? 2 : kChannelwiseSums / kRows;
  const Pixels<kRows> rows(block, row);
  Index column = 0;
  for (; column + kVectors * kLanes <= block.columns; column += kVectors * kLanes)
    tile.template run<kRows, kVectors>(block, rows, column, kLanes);
  for (; column < block.columns; column += kLanes)
    tile.template run<kRows, 1>(block, rows, column, smaller(kLanes, block.columns - column));
  activate_if_finished(block, row, kRows);
}

// `arguments` are the tile's fields.
template <class Tile, class... Arguments>
void channelwise(const WindowBlock& block, Arguments... arguments) {
  const Tile tile{arguments...};
  Index row = 0;
  // Weights as many as a product's need more rows to repay fetching them.
  if constexpr (requires { Tile::kHasManyWeights; }) {
    for (; row + 8 <= block.rows; row += 8) sweep_channels<8>(tile, block, row);
  }
  for (; row + 4 <= block.rows; row += 4) sweep_channels<4>(tile, block, row);
  for (; row < block.rows; ++row) sweep_channels<1>(tile, block, row);
}

LW_TIER_END
