// A convolution's weight gradient, in terms that are the same whether or not it is transposed:
//
//     sum[coarse channel][fine channel][tap] = the sum over the batch's coarse pixels of
//                                              that pixel, times the fine one under that tap
//
// pixel_blocks.h names the two images, and fixes the order of the terms. A bias's gradient is the
// sum of each coarse channel, in the same order.
#pragma once

#include "kernels/ops/gradient/backward_pass.h"

namespace lw {

struct WeightGradient {
  // Where the sums go.
  struct Target {
    float* weights = nullptr;  // Either may be null.
    float* channel_sums = nullptr;
    Index coarse_stride = 0;
    Index fine_stride = 0;  // Within a group.
    Sizes kernel_stride = {};
  };

  // With the bias's gradient too, unless the convolution is transposed.
  static WeightGradient of_weights(const BackwardPass& pass);
  static WeightGradient of_transposed_bias(const BackwardPass& pass);

  Index taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  // From one coarse pixel's fine one to the next's. A stride may be far longer than its image.
  Index fine_step() const { return product(fine.stride, axes[2].stride); }
  Index filter_floats() const { return taps() * fine_channels; }
  Index share_floats() const {
    return round_up(groups * coarse_channels * (filter_floats() + 1), kPanel);
  }
  // Memory that the threads share.
  Index shared_bytes() const;

  Index batch;
  std::array<Axis, kAxes> axes;  // Their input is the fine image.
  Index groups;
  Index coarse_channels, fine_channels;  // Of a group.
  StridedRows<const float> coarse, fine;
  Target target;
};

}  // namespace lw
