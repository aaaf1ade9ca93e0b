// The weight gradient where the fine image has too few channels to fill a tile's columns, as in a
// stem or a narrow group. Here B is the coarse image, and each row of A is one tap of one channel.
//
// Taps that lie whole strides apart see the same pixels, only shifted. So a block's patch of the
// fine image is copied once for each phase of the stride, with zeros for the padding, and a table
// says where each row starts:
//
//     k = 5, s = 2      phase 0:  x0 x2 x4 x6 x8 ...     taps 0, 2 and 4 start at x0, x2 and x4
//                       phase 1:  x1 x3 x5 x7 x9 ...     taps 1 and 3 start at x1 and x3
#pragma once

#include "kernels/ops/gradient/weight_gradient_job.h"

namespace lw {

class PatchGradientJob final : public WeightGradientJob {
 public:
  PatchGradientJob(const Machine& machine, const WeightGradient& problem, float* shares);

 private:
  // Sizes the patch for pieces of up to so many taps, and says whether it fits its buffers.
  bool fit_patch(Index taps, Index channels);
  Layout layout_of(const Part& part) const override;
  void start_unit(const Part& part, std::byte* scratch) const override;
  void add_block(const Part& part, const Box& block, const Box& next,
                 std::byte* scratch) const override;
  void copy_patch(const Part& part, const Box& block, std::byte* scratch) const;
  Index list_rows(const Box& block, Segment* segments) const;

  std::array<Steps, kAxes> steps_;
  Shape phases_ = {1, 1, 1, 1};
  Shape plane_ = {};  // One channel of one phase.
  Index plane_stride_ = 0;
  Buffer<float> patch_, b_;
  Buffer<Index> row_starts_;
  Buffer<Segment> runs_;
};

}  // namespace lw
