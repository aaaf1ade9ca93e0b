// Products whose sums run across the lanes, for outputs too few to fill them.
#pragma once

#include "kernels/micro/sums.h"
#include "kernels/tables/gemm.h"

LW_TIER_BEGIN

// With virtual lanes, a pass takes one vector of each cache line; otherwise it takes them all.
struct DotPass {
  Index lane;
  bool is_virtual;
};

// Near the end of its columns, a tile prefetches the start of the next tile's.
template <int kColumns>
LW_INLINE void prefetch_columns(const float* const (&b)[kColumns], Index k, Index depth,
                                Index stride) {
  const Index lead = smaller(kDotFloatsAhead, depth);
  const Index ahead = k + lead < depth ? k + lead : k + lead - depth + kColumns * stride;
  LW_UNROLL
  for (int j = 0; j < kColumns; ++j) prefetch(address_of(b[j]) + ahead * sizeof(float));
}

// Holds whichever operand takes fewer registers while the other streams past.
template <int kRows, int kVectors>
LW_INLINE void add_terms(Sums<kRows, kVectors>& sums, const float* const (&a)[kRows],
                         const float* const (&b)[kVectors], Index k, Index count) {
  constexpr bool kHoldsA = kRows <= kVectors;
  constexpr int kHeld = kRows * kHoldsA + kVectors * !kHoldsA;
  F32 held[kHeld];
  LW_UNROLL
  for (int i = 0; i < kHeld; ++i) held[i] = load_first((kHoldsA ? a[i] : b[i]) + k, count);
  LW_UNROLL
  for (int j = 0; j < kRows * kVectors / kHeld; ++j) {
    const F32 passing = load_first((kHoldsA ? b[j] : a[j]) + k, count);
    LW_UNROLL
    for (int i = 0; i < kHeld; ++i)
      add_product(kHoldsA ? sums.at[i][j] : sums.at[j][i], held[i], passing);
  }
}

template <int kRows, int kVectors>
LW_INLINE void accumulate_dots(Sums<kRows, kVectors>& sums, const float* const (&a)[kRows],
                               const float* const (&b)[kVectors], Index depth,
                               const DotBlock& block, DotPass pass) {
  const Index whole = depth & -kPanel;
  // With a whole line in each load, one row keeps enough of them in flight by itself.
  const bool prefetches = kRows <= 4 && (kRows > 1 || kLanes < kPanel) && block.streams_b;
  for (Index k = pass.lane; k < whole; k += kPanel) {
    // The hint keeps the prefetches inside the loop, which saves two jumps a step.
    if (__builtin_expect(prefetches, true)) prefetch_columns(b, k, whole, block.b_stride);
    LW_UNROLL
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      add_terms(sums, a, b, k + lane, kLanes);
      if (pass.is_virtual) break;
    }
  }
  if (whole == depth) return;
  // Lanes past the end add 0 * 0 on every tier, even where a whole vector is past it.
  for (Index lane = pass.lane; lane < kPanel; lane += pass.is_virtual ? kPanel : kLanes) {
    const Index k = smaller(whole + lane, depth);
    add_terms(sums, a, b, k, smaller(depth - k, kLanes));
  }
}

// Leaves one pass's sums in `result`, row by row.
template <int kRows, int kVectors>
void dot_pass(const DotBlock& block, Index row, Index column, DotPass pass, F32* result) {
  const float* starts[kRows];
  find_rows(starts, block.a.rows, row);
  Sums<kRows, kVectors> sums;
  sums.fill(zero());
  for (Index s = 0; s < block.a.segment_count; ++s) {
    const Segment segment = block.a.segments[s];
    const float* a[kRows];
    const float* b[kVectors];
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = starts[i] + segment.a_offset;
    space_out(b, block.b + column * block.b_stride + segment.b_row, block.b_stride);
    accumulate_dots(sums, a, b, segment.depth, block, pass);
  }
  LW_FOR_TILE(i, j) result[i * kVectors + j] = sums.at[i][j];
}

constexpr int kMaxDots = 16;

struct DotShapes {
  using Function = void (*)(const DotBlock&, Index, Index, DotPass, F32*);
  static constexpr int kMaxWidth = widest_dot(1);
  static constexpr bool has(int rows, int columns) { return columns <= widest_dot(rows); }

  template <int kRows, int kColumns>
  static constexpr Function kFunction = dot_pass<kRows, kColumns>;
};

// Narrow tiers cover the virtual lanes in several passes, which keeps the register tile large.
template <bool kIsVirtual>
LW_INLINE void sum_dots(const DotBlock& block, Index row, Index rows, Index column, Index columns,
                        float* totals) {
  constexpr int kPasses = kIsVirtual ? kPanelVectors : 1;
  F32 passes[kPasses][kMaxDots];
  for (int pass = 0; pass < kPasses; ++pass) {
    kTiles<DotShapes>.at[rows][columns](block, row, column, {pass * kLanes, kIsVirtual},
                                        passes[pass]);
  }
  for (Index i = 0; i < rows * columns; ++i) {
    F32 lanes[kPasses];
    LW_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) lanes[pass] = passes[pass][i];
    totals[i] = fold<plus>(lanes);
  }
}

__attribute__((noinline)) void sum_long_dots(const DotBlock& whole, Index row, Index rows,
                                             Index column, Index columns, float* totals) {
  Segment piece;
  const DotBlock block{whole.rows, whole.columns,  {whole.a.rows, &piece},
                       whole.b,    whole.b_stride, false,
                       false,      whole.c};
  double sums[kMaxDots] = {};
  for (Index s = 0; s < whole.a.segment_count; ++s) {
    const Segment segment = whole.a.segments[s];
    for (Index k = 0; k < segment.depth; k += kWideLongSumBlock) {
      piece = {segment.a_offset + k, segment.b_row + k,
               smaller(kWideLongSumBlock, segment.depth - k)};
      sum_dots<true>(block, row, rows, column, columns, totals);
      for (Index i = 0; i < rows * columns; ++i) sums[i] += totals[i];
    }
  }
  for (Index i = 0; i < rows * columns; ++i) totals[i] = static_cast<float>(sums[i]);
}

template <bool kIsVirtual>
LW_INLINE void dot_tile(const DotBlock& block, Index row, Index rows, Index column, Index columns) {
  float totals[kMaxDots + kPanel] = {};
  if (__builtin_expect(block.is_long, 0)) {
    sum_long_dots(block, row, rows, column, columns, totals);
  } else {
    sum_dots<kIsVirtual>(block, row, rows, column, columns, totals);
  }
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; j += 4) {
      const float* four = totals + i * columns + j;
      Sums<1, 1> sums;
      sums.fill(from_four(four[0], four[1], four[2], four[3]));
      sums.finish(block.c.epilogue, OutputRows{block.c, row + i}, column + j,
                  smaller(4, columns - j));
    }
  }
}

template <bool kIsVirtual>
void dot(const DotBlock& block) {
  const Index height = block.columns == 1                                          ? kMaxTileRows
                       : kRegisters == 32 || block.columns == 2 || block.rows == 4 ? 4
                                                                                   : 3;
  for (Index row = 0; row < block.rows; row += height) {
    const Index rows = smaller(height, block.rows - row);
    const Index widest = widest_dot(static_cast<int>(rows));
    for (Index column = 0; column < block.columns;) {
      const Index columns = even_share(block.columns - column, widest);
      dot_tile<kIsVirtual>(block, row, rows, column, columns);
      column += columns;
    }
    activate_rows(block.c, row, rows, block.columns);
  }
}

LW_TIER_END
