// A weight gradient as one product for each tap, whose K runs over a block's pixels. A is the
// coarse image, transposed once for all the taps. B is the fine image's pixels under the tap, and
// segments leave out those in the padding.
#pragma once

#include <span>

#include "kernels/ops/gradient/weight_gradient_job.h"

namespace lw {

class TapGradientJob final : public WeightGradientJob {
 public:
  TapGradientJob(const Machine& machine, const WeightGradient& problem, float* shares);

 private:
  // What is left to fetch of the next block, in each image.
  using Upcoming = std::array<std::span<const float>, 2>;

  Layout layout_of(const Part& part) const override;
  void add_block(const Part& part, const Box& block, const Box& next,
                 std::byte* scratch) const override;
  Upcoming upcoming_of(const Part& part, const Box& next) const;
  // Returns how many terms the product has.
  Index aim_at_b(Range channels, GemmBlock& product, std::byte* scratch) const;
  void multiply(GemmBlock product, Index depth, Index products_left, Upcoming& upcoming) const;

  Index slice_channels_;
  bool reads_in_place_;
  bool prefetches_panels_;
  Buffer<float> a_, b_;
  Buffer<Segment> runs_;
};

}  // namespace lw
