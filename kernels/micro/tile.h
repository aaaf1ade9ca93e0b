// The register tile behind matmul, dense and convolution: kRows rows of A, read in place, times
// kVectors vectors of B's columns.
#pragma once

#include "kernels/micro/sums.h"

LW_TIER_BEGIN

// Memory that a tile pulls in for later while it computes: one address per panel of B, moving on
// by `step` bytes with each k.
struct Lookahead {
  uintptr_t address;
  Index step;
};

// From a tile's first column to its vector j. Tiles start a panel or stay within one.
LW_INLINE Index vector_offset(Index j, Index panel_stride) {
  return j * kLanes / kPanel * panel_stride + j * kLanes % kPanel;
}

// One k: adds element kLane of each row's quad times B's row, whose last vector has `last` columns.
template <int kLane, int kRows, int kVectors>
LW_INLINE void accumulate(Sums<kRows, kVectors>& sums, const Quad (&a)[kRows], const float* b,
                          Index panel_stride, Index last) {
  F32 weights[kVectors];
  LW_UNROLL
  for (int j = 0; j < kVectors; ++j) {
    const float* from = b + vector_offset(j, panel_stride);
    const bool whole = j + 1 < kVectors || (__builtin_constant_p(last) && last == kLanes);
    weights[j] = whole ? load(from) : load_first(from, last);
  }
  // Whichever operand takes fewer registers is held while the other streams past.
  if constexpr (kVectors <= kRows) {
    LW_FOR_TILE(i, j) sums.at[i][j] = mul_add_lane<kLane>(a[i], weights[j], sums.at[i][j]);
  } else {
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sums.at[i][j] = mul_add_lane<kLane>(a[i], weights[j], sums.at[i][j]);
      }
    }
  }
}

template <int kVectors>
LW_INLINE void look_ahead(Lookahead& ahead, Index panel_stride) {
  LW_UNROLL
  for (Index panel = 0; panel * kPanel < kVectors * kLanes; ++panel) {
    prefetch(ahead.address + panel * panel_stride * sizeof(float));
  }
  ahead.address = opaque(ahead.address + ahead.step);
}

template <int kRows, int kVectors, bool kRagged>
void tile(const Block& block, const Rows& rows, Index column, Lookahead ahead) {
  Sums<kRows, kVectors> sums;
  sums.start(block, rows, column, zero());
  const Index row_stride = block.b_row_stride;
  const Index panel_stride = block.b_panel_stride;
  const Index offset = (column >> 4) * panel_stride + (column & (kPanel - 1));
  const Index last = kRagged ? block.columns - column - (kVectors - 1) * kLanes : kLanes;
  ahead.address += offset * sizeof(float);

  const Segment* const segments_end = block.segments + block.segment_count;
  for (const Segment* segment = block.segments; segment != segments_end; ++segment) {
    const float* b = block.b + offset + segment->b_row * row_stride;
    Index k = segment->a_offset;
    const Index end = k + segment->depth;
    for (; k + 4 <= end; k += 4) {
      Quad a[kRows];
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = load_quad(rows.a[i] + k);
      look_ahead<kVectors>(ahead, panel_stride);
      accumulate<0>(sums, a, b, panel_stride, last);
      b = opaque(b + row_stride);
      look_ahead<kVectors>(ahead, panel_stride);
      accumulate<1>(sums, a, b, panel_stride, last);
      b = opaque(b + row_stride);
      look_ahead<kVectors>(ahead, panel_stride);
      accumulate<2>(sums, a, b, panel_stride, last);
      b = opaque(b + row_stride);
      look_ahead<kVectors>(ahead, panel_stride);
      accumulate<3>(sums, a, b, panel_stride, last);
      b = opaque(b + row_stride);
    }
    for (; k < end; ++k, b += row_stride) {
      Quad a[kRows];
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = load_single(rows.a[i] + k);
      accumulate<0>(sums, a, b, panel_stride, last);
    }
  }
  sums.end(block, rows, column);
}

LW_TIER_END
