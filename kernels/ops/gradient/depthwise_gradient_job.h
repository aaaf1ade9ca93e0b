// The weight gradient of a depthwise convolution. A lane is a channel, and both images stay in
// place.
#pragma once

#include "kernels/ops/gradient/weight_gradient_job.h"
#include "kernels/tables/gradient.h"

namespace lw {

class DepthwiseGradientJob final : public WeightGradientJob {
 public:
  DepthwiseGradientJob(const Machine& machine, const WeightGradient& problem, float* shares)
      : WeightGradientJob(machine, problem, shares) {
    kernel_ = "depthwise";
    const Index channels = even_piece(problem.groups, kMostDepthwiseGradientChannels, kPanel);
    const Index taps = std::min(problem.taps(), kMaxBlockTaps);
    runs_ = reserve<Segment>(kGradientBlock);
    cut(machine, {channels, 1, 1, taps}, taps * channels);
  }

 private:
  Layout layout_of(const Part& part) const override {
    return {part.tap_count() * part.groups, 0, part.groups, 1};
  }

  void add_block(const Part& part, const Box& block, const Box& /*next*/,
                 std::byte* scratch) const override {
    const Matrix coarse = coarse_rows(part, block);
    Segment* runs = runs_.in(scratch);
    part.for_each_tap([&](const Sizes& tap, Index index) {
      kernels_.gradient->add_channel_products(
          {part.groups,
           {{coarse.start, coarse.stride}, runs, blocks_.list_runs(block, tap, runs)},
           {problem_.fine.start + part.fine.first, problem_.fine.stride},
           problem_.fine_step(),
           sums_.in(scratch) + index * part.groups});
    });
  }

  Buffer<Segment> runs_;
};

}  // namespace lw
