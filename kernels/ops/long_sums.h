// Sums too long for one running f32, which rounds each term to the last place of all before it.
//
// Tiles sum a block of K as usual. Its sums are then carried into totals, and the next block
// resumes from what that addition lost, as in Kahan's summation. So tiles know nothing of it.
#pragma once

#include "kernels/ops/sizes.h"
#include "kernels/tables/gemm.h"
#include "kernels/tables/rowwise.h"
#include "kernels/tables/tier.h"

namespace lw {

constexpr bool is_long_sum(Index terms) { return terms > kMostPlainTerms; }

struct LongSums {
  void start() const { std::fill_n(totals, count, 0.0F); }
  void carry() const { kernels.carry(sums, totals, count); }
  // Leaves the results in `sums`.
  void settle() const { kernels.add({totals, 0}, {sums, 0}, {1, count, sums, 0}); }

  void end_block(bool is_first, bool is_last) const {
    if (is_first) start();
    is_last ? settle() : carry();
  }

  const RowKernels& kernels;
  float* sums;
  float* totals;
  Index count;
};

// Multiplies a block of one segment, which starts at term 0, into its partial sums. A long one
// needs as much room at `totals`.
inline void multiply_any_depth(const Kernels& kernels, const GemmBlock& whole, float* totals) {
  const Index depth = whole.a.segments->depth;
  if (!is_long_sum(depth)) return kernels.gemm->multiply(whole);
  const LongSums sums{*kernels.rowwise, whole.partial.start, totals,
                      whole.rows * whole.partial.stride};
  Segment segment{};
  GemmBlock block = whole;
  block.a.segments = &segment;
  for (Index k = 0; k < depth; k += kLongSumBlock) {
    segment = {k, k, std::min(kLongSumBlock, depth - k)};
    block.partial.resumes = k > 0;
    kernels.gemm->multiply(block);
    sums.end_block(k == 0, k + segment.depth == depth);
  }
}

}  // namespace lw
