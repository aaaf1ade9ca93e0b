// Products whose sums run across the lanes, for outputs too few to fill them.
#pragma once

#include "kernels/micro/sums.h"

LW_TIER_BEGIN

constexpr int kDotRows = 4;
constexpr int kDotColumns = kRegisters == 32 ? 4 : 3;

// Adds the terms [lane, lane + kLanes) of every `step` terms.
template <int kRows, int kVectors>
LW_INLINE void accumulate_dots(Sums<kRows, kVectors>& sums, const Block& block, const Rows& rows,
                               Index column, Index lane, Index step) {
  for (Index s = 0; s < block.segment_count; ++s) {
    const Segment segment = block.segments[s];
    const float* a[kRows];
    const float* b[kVectors];
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = rows.a[i] + segment.a_offset;
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      b[j] = block.b + (column + j) * block.b_row_stride + segment.b_row;
    }
    const Index whole = segment.depth & -step;
    for (Index k = lane; k < whole; k += step) {
      LW_FOR_TILE(i, j) sums.at[i][j] = mul_add(load(a[i] + k), load(b[j] + k), sums.at[i][j]);
    }
    if (whole == segment.depth) continue;
    // Lanes past the end add 0 * 0 on every tier, even where a whole vector is past it.
    const Index k = smaller(whole + lane, segment.depth);
    const Index count = smaller(segment.depth - k, kLanes);
    LW_FOR_TILE(i, j) {
      sums.at[i][j] =
          mul_add(load_first(a[i] + k, count), load_first(b[j] + k, count), sums.at[i][j]);
    }
  }
}

// Narrow tiers cover the virtual lanes in several passes, which keeps the register tile large.
template <int kRows, int kVectors>
void dot_tile(const Block& block, const Rows& rows, Index column, Index virtual_lanes) {
  Sums<kRows, kVectors> passes[kPanel / kLanes];
  const Index pass_count = virtual_lanes / kLanes;
  for (Index pass = 0; pass < pass_count; ++pass) {
    Sums<kRows, kVectors> sums;
    sums.fill(zero());
    accumulate_dots(sums, block, rows, column, pass * kLanes, virtual_lanes);
    passes[pass] = sums;
  }
  if constexpr (kLanes < kPanel) {
    for (Index half = pass_count / 2; half > 0; half /= 2) {
      for (Index pass = 0; pass < half; ++pass) {
        LW_FOR_TILE(i, j)
        passes[pass].at[i][j] = passes[pass].at[i][j] + passes[pass + half].at[i][j];
      }
    }
  }
  Sums<kRows, 1> totals;
  LW_UNROLL
  for (int i = 0; i < kRows; ++i) {
    float four[4] = {};
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) four[j] = sum_lanes(passes[0].at[i][j]);
    totals.at[i][0] = from_four(four[0], four[1], four[2], four[3]);
  }
  totals.finish(block.epilogue, rows.c, rows.residual, column, kVectors);
}

using DotTileFn = void (*)(const Block&, const Rows&, Index, Index);

// One column leaves registers for more rows, and needs them to hide the latency of its sums.
constexpr int tallest_dot(int columns) { return columns == 1 ? kMaxTileRows : kDotRows; }

struct DotTable {
  DotTileFn at[kMaxTileRows + 1][5] = {};

  constexpr DotTable() { add<1, 1>(); }

  template <int kRows, int kColumns>
  constexpr void add() {
    at[kRows][kColumns] = dot_tile<kRows, kColumns>;
    if constexpr (kRows < tallest_dot(kColumns)) {
      add<kRows + 1, kColumns>();
    } else if constexpr (kColumns < kDotColumns) {
      add<1, kColumns + 1>();
    }
  }
};

constexpr DotTable kDotTiles;

template <Index kVirtualLanes>
void dot(const Block& block) {
  const Index height = block.columns == 1 ? tallest_dot(1) : kDotRows;
  Rows rows;
  for (Index row = 0; row < block.rows; row += height) {
    const Index count = smaller(height, block.rows - row);
    locate_rows(block, row, count, rows);
    for (Index column = 0; column < block.columns; column += kDotColumns) {
      const Index width = smaller(kDotColumns, block.columns - column);
      kDotTiles.at[count][width](block, rows, column, kVirtualLanes);
    }
    activate_rows(block, rows, count);
  }
}

LW_TIER_END
