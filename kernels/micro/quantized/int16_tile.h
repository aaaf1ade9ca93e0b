// The 16-bit micro-kernel. It walks its operands as the f32 one does, a pair of codes for each
// float. A block's exact sums fill the registers, so the f32 totals wait in memory between blocks.
#pragma once

#include "kernels/micro/gemm/micro_kernel.h"

LW_TIER_BEGIN

template <int kRows, int kVectors>
class PairTerms : public FloatTerms<kRows, kVectors, BForm::kPanels> {
 public:
  using Floats = FloatTerms<kRows, kVectors, BForm::kPanels>;

  LW_INLINE PairTerms(const GemmBlock& block, Index row, Index column, Lookahead ahead)
      : Floats(block, row, column, ahead) {}

  template <int kStep>
  LW_INLINE auto weights(int j) const {
    return pair_weights(view<U32>(scales(j)));
  }

  template <int kStep, class Weights>
  static LW_INLINE void add(U32& sum, Float4 a, const Weights& b) {
    add_lane_pairs<kStep>(sum, a, b);
  }

  template <int kStep, int kSteps>
  LW_INLINE void advance() {
    if constexpr ((kStep + 1) % kPairParts == 0) Floats::template advance<kStep, kSteps>();
  }

  // After a block's last step.
  LW_INLINE F32 scales(int j) const { return Floats::template weights<0>(j); }
};

alignas(kLineBytes) constexpr float kZeroTotals[widest_tile(1) * kLanes] = {};

// Takes rows of totals through the epilogue.
template <int kRows, int kVectors>
LW_INLINE void finish_totals(const GemmBlock& block, StridedRows<const float> totals, Index row,
                             Index column) {
  Sums<kRows, kVectors> sums;
  const float* rows[kRows];
  space_out(rows, totals.start, totals.stride);
  LW_FOR_TILE(i, j) sums.at[i][j] = load(rows[i] + j * kLanes);
  sums.finish(block.c.epilogue, OutputRows{block.c, row}, column,
              smaller(kLanes, block.columns - column - (kVectors - 1) * kLanes));
}

// The lesser tiles share this, which halves the code.
template <int kVectors>
__attribute__((noinline)) void finish_row_by_row(const GemmBlock& block,
                                                 StridedRows<const float> totals, Index row,
                                                 Index end, Index column) {
  for (; row < end; ++row, totals.start += totals.stride)
    finish_totals<1, kVectors>(block, totals, row, column);
}

template <int kRows, int kVectors>
LW_INLINE void run_int16_tile(const GemmBlock& block, Index row, Index column, Lookahead ahead) {
  if (kLanes == kPanel && block.prefetches.c)
    prefetch_outputs(block.c, row, kRows, column, kVectors * kLanes);
  alignas(kLineBytes) float waiting[kRows * kVectors * kLanes];
  const PartialSums& partial = block.partial;
  const Index place = row * partial.stride + column;
  StridedRows<const float> from{kZeroTotals, 0};
  if (partial.resumes) from = {partial.start + place, partial.stride};
  StridedRows<float> to{waiting, kVectors * kLanes};
  if (!partial.finishes) to = {partial.start + place, partial.stride};

  PairTerms<kRows, kVectors> terms(block, row, column, ahead);
  const Segment* const segments_end = block.a.segments + block.a.segment_count;
  for (const Segment* segment = block.a.segments; segment != segments_end; ++segment) {
    U32 sums[kRows][kVectors];
    LW_FOR_TILE(i, j) sums[i][j] = pinned(U32{});
    terms.seek(segment->b_row);
    const Index end = segment->a_offset + (segment->depth & -4);
    sum_down_k<kPairParts>(sums, terms, segment->a_offset, end);

    F32 scales[kVectors];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) scales[j] = terms.scales(j);
    float* after = to.start;
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const F32 scale = splat(terms.at(i, end));
      // In this order, no product leaves f32's range unless the result does.
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const F32 sum = to_float(pinned(sums[i][j])) * scales[j];
        store(mul_add(sum, scale, load(from.start + j * kLanes)), after + j * kLanes);
      }
      from.start = opaque(from.start + from.stride);
      after = opaque(after + to.stride);
    }
    from = {to.start, to.stride};
    terms.look_past_line();
  }
  if (!partial.finishes) return;
  if constexpr (kRows == kTileRows && kVectors == widest_int16_tile(kRows)) {
    finish_totals<kRows, kVectors>(block, from, row, column);
  } else {
    finish_row_by_row<kVectors>(block, from, row, row + kRows, column);
  }
}

// Tiles down the rows from `row` to `end`.
template <int kRows, int kVectors>
void int16_tile(const GemmBlock& block, Index row, Index end, Index column, Lookahead ahead) {
  do {
    run_int16_tile<kRows, kVectors>(block, opaque(row), column, ahead);
    row += kRows;
  } while (row != end);
}

LW_TIER_END
