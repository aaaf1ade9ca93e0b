// Max and average pooling.
#pragma once

#include "kernels/micro/conv/channelwise.h"

LW_TIER_BEGIN

struct MaxPoolTile {
  template <int kRows, int kVectors>
  LW_INLINE void run(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                     Index last) const {
    Sums<kRows, kVectors> largest;
    largest.start(block.partial, rows.first, column, splat(-__builtin_inff()));
    for (Index tap = 0; tap < block.a.segment_count; ++tap) {
      const Index offset = block.a.segments[tap].a_offset + column;
      LW_FOR_TILE(i, j) {
        const F32 x = largest.fetch(rows.a[i] + offset, j, last);
        largest.at[i][j] = keep_nan(x, at_least(largest.at[i][j], x));
      }
    }
    largest.end(block, rows.first, column);
  }
};

struct AveragePoolTile {
  template <int kRows, int kVectors>
  LW_INLINE void run(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                     Index last) const {
    Sums<kRows, kVectors> sums;
    sums.fill(zero());
    for (Index tap = 0; tap < block.a.segment_count; ++tap) {
      const Index offset = block.a.segments[tap].a_offset + column;
      LW_FOR_TILE(i, j) sums.at[i][j] = sums.at[i][j] + sums.fetch(rows.a[i] + offset, j, last);
    }
    if (block.partial.resumes) {
      Sums<kRows, kVectors> earlier;
      earlier.start(block.partial, rows.first, column, zero());
      LW_FOR_TILE(i, j) sums.at[i][j] = earlier.at[i][j] + sums.at[i][j];
    }
    if (block.partial.finishes) {
      LW_FOR_TILE(i, j) sums.at[i][j] = sums.at[i][j] / splat(divisor);
    }
    sums.end(block, rows.first, column);
  }

  float divisor;
};

LW_TIER_END
