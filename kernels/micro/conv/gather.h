// Windows whose channels are too few to fill a vector, which therefore holds the outputs of several
// pixels or groups. One load has a term for each of them, and a shuffle deals those out.
#pragma once

#include "kernels/micro/sums.h"
#include "kernels/micro/transposes.h"
#include "kernels/tables/window.h"

LW_TIER_BEGIN

struct GatheredProduct {
  static constexpr float kInitial = 0;
  static constexpr bool kHasWeights = true;
  static LW_INLINE void add(F32& sum, F32 x, F32 weights) { add_product(sum, weights, x); }
};

struct GatheredMaximum {
  static constexpr float kInitial = -__builtin_inff();
  static constexpr bool kHasWeights = false;
  static LW_INLINE void add(F32& largest, F32 x, F32 /*weights*/) {
    largest = keep_nan(x, at_least(largest, x));
  }
};

struct GatheredMean {
  static constexpr float kInitial = 0;
  static constexpr bool kHasWeights = false;
  static LW_INLINE void add(F32& sum, F32 x, F32 /*weights*/) { sum = sum + x; }
};

enum class Gathering {
  kInOrder,   // Lane i takes element i.
  kShuffled,  // From a whole vector,
  kCareful,   // or from no more than the lanes take.
};

template <class Operation, int kRows, Gathering kHow>
void gather_tile(const GatherBlock& block, Index row) {
  const Permutation order = make_permutation(block.sources);
  const float* a[kRows];
  find_rows(a, block.a.rows, row);
  const Segment* const segments_end = block.a.segments + block.a.segment_count;
  for (Index column = 0, vector = 0; column < block.columns; column += block.lanes, ++vector) {
    const Index count = smaller(block.lanes, block.columns - column);
    const Index span = block.sources[count - 1] + 1;
    Sums<kRows, 1> sums;
    sums.fill(splat(Operation::kInitial));
    for (const Segment* segment = block.a.segments; segment != segments_end; ++segment) {
      Index line = (vector * block.depth + segment->b_row) * kLanes;
      const Index first = segment->a_offset + vector * block.inputs;
      for (Index k = first, end = first + segment->depth; k < end; k = opaque(k + 1)) {
        const F32 weights = Operation::kHasWeights ? load(block.weights + line) : zero();
        line += kLanes;
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const F32 x = kHow == Gathering::kCareful ? load_first(a[i] + k, span) : load(a[i] + k);
          Operation::add(sums.at[i][0], kHow == Gathering::kInOrder ? x : permute(x, order),
                         weights);
        }
      }
    }
    if (block.divisor != 1) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) sums.at[i][0] = sums.at[i][0] / splat(block.divisor);
    }
    sums.finish(block.c.epilogue, OutputRows{block.c, row}, column, count);
  }
}

template <class Operation>
void gather(const GatherBlock& block) {
  constexpr int kRows = kChannelwiseSums;
  // Of the pools, only AVX2's repay a second loop: AMD is slow to permute its vectors.
  constexpr bool kMaySkipShuffles = Operation::kHasWeights || kLanes == 8;
  bool is_in_order = kMaySkipShuffles;
  for (int i = 0; i < block.lanes; ++i) is_in_order = is_in_order && block.sources[i] == i;
  Index row = 0;
  for (; row + kRows <= block.safe_rows; row += kRows) {
    if constexpr (kMaySkipShuffles) {
      if (is_in_order) gather_tile<Operation, kRows, Gathering::kInOrder>(block, row);
    }
    if (!is_in_order) gather_tile<Operation, kRows, Gathering::kShuffled>(block, row);
  }
  for (; row + 2 <= block.safe_rows; row += 2)
    gather_tile<Operation, 2, Gathering::kShuffled>(block, row);
  for (; row < block.rows; ++row) gather_tile<Operation, 1, Gathering::kCareful>(block, row);
  activate_rows(block.c, 0, block.rows, block.columns);
}

// A shuffle would fill few lanes if each has several inputs of its own. Transposing fills them all.
template <int kRows>
void transposing_tile(const GatherBlock& block, Index row) {
  const Index lane_stride = block.sources[1];
  const float* a[kRows];
  find_rows(a, block.a.rows, row);
  const Segment* const segments_end = block.a.segments + block.a.segment_count;
  for (Index column = 0; column < block.columns; column += kLanes) {
    Sums<kRows, 1> sums;
    sums.fill(zero());
    for (const Segment* segment = block.a.segments; segment != segments_end; ++segment) {
      const float* weights = block.weights + column * block.depth + segment->b_row * kLanes;
      const Index first = segment->a_offset + column * lane_stride;
      for (Index k = first; k < first + segment->depth; k += 4, weights += 4 * kLanes) {
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) {
          F32 terms[4];
          load_four_columns(a[i] + k, lane_stride, terms);
          LW_UNROLL
          for (int t = 0; t < 4; ++t)
            add_product(sums.at[i][0], load(weights + t * kLanes), terms[t]);
        }
      }
    }
    sums.finish(block.c.epilogue, OutputRows{block.c, row}, column, kLanes);
  }
}

void gather_by_transposing(const GatherBlock& block) {
  Index row = 0;
  for (; row + 2 <= block.rows; row += 2) transposing_tile<2>(block, row);
  if (row < block.rows) transposing_tile<1>(block, row);
  activate_rows(block.c, 0, block.rows, block.columns);
}

LW_TIER_END
