// One row of A times a few rows of B, added to partial sums. A tile would start and end its sums
// after those few terms. This holds the inputs instead, and sweeps along the rows of B.
#pragma once

#include "kernels/micro/spacing.h"
#include "kernels/micro/sums.h"
#include "kernels/tables/gemm.h"

LW_TIER_BEGIN

LW_INLINE bool suits_row_sweep(const GemmBlock& block) {
  return block.partial.resumes && !block.partial.finishes && !block.b_is_packed &&
         block.rows == 1 && block.prefetches.upcoming.rows == 0 && block.a.segment_count == 1 &&
         block.a.segments->depth % kSweptTerms == 0 && block.columns >= kFewestSweptColumns;
}

LW_INLINE void add_swept_terms(const F32 (&a)[kSweptTerms], const float* const (&b)[kSweptTerms],
                               Index column, Index count, float* sums) {
  F32 sum = load(sums + column);
  LW_UNROLL
  for (int i = 0; i < kSweptTerms; ++i) add_product(sum, a[i], load_first(b[i] + column, count));
  store(sum, sums + column);
}

__attribute__((noinline)) void sweep_row(const GemmBlock& block) {
  const Segment segment = *block.a.segments;
  const Index whole = block.columns & -kLanes;
  const Index last = block.columns - whole;
  float* const sums = block.partial.start;
  for (Index k = 0; k < segment.depth; k += kSweptTerms) {
    F32 a[kSweptTerms];
    const float* b[kSweptTerms];
    space_out(b, block.b + (segment.b_row + k) * block.b_stride, block.b_stride);
    LW_UNROLL
    for (int i = 0; i < kSweptTerms; ++i)
      a[i] = splat(block.a.rows.start[segment.a_offset + k + i]);
    for (Index column = 0; column < whole; column += kLanes)
      add_swept_terms(a, b, column, kLanes, sums);
    if (last > 0) add_swept_terms(a, b, whole, last, sums);
  }
}

LW_TIER_END
