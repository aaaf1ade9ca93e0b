// Max and average pooling.
#pragma once

#include "kernels/micro/channelwise.h"

LW_TIER_BEGIN

struct MaxPoolTile {
  template <int kRows, int kVectors>
  static LW_INLINE void run(const Block& block, const Pixels<kRows>& rows, Index column,
                            Index last) {
    Sums<kRows, kVectors> largest;
    largest.start(block, rows, column, splat(-__builtin_inff()));
    for (Index tap = 0; tap < block.segment_count; ++tap) {
      const Index offset = block.segments[tap].a_offset + column;
      LW_FOR_TILE(i, j) {
        const F32 x = largest.fetch(rows.a[i] + offset, j, last);
        largest.at[i][j] = keep_nan(x, at_least(largest.at[i][j], x));
      }
    }
    largest.end(block, rows, column);
  }
};

struct AveragePoolTile {
  template <int kRows, int kVectors>
  static LW_INLINE void run(const Block& block, const Pixels<kRows>& rows, Index column,
                            Index last) {
    Sums<kRows, kVectors> sums;
    sums.fill(zero());
    for (Index tap = 0; tap < block.segment_count; ++tap) {
      const Index offset = block.segments[tap].a_offset + column;
      LW_FOR_TILE(i, j) sums.at[i][j] = sums.at[i][j] + sums.fetch(rows.a[i] + offset, j, last);
    }
    if (block.resumes) {
      Sums<kRows, kVectors> earlier;
      earlier.start(block, rows, column, zero());
      LW_FOR_TILE(i, j) sums.at[i][j] = earlier.at[i][j] + sums.at[i][j];
    }
    if (block.finishes) {
      LW_FOR_TILE(i, j) sums.at[i][j] = sums.at[i][j] / splat(block.divisor);
    }
    sums.end(block, rows, column);
  }
};

LW_TIER_END
