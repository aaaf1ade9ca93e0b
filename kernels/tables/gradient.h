// The gradients that are not matrix products: those of activations, pools and depthwise weights. A
// lane is an element, or a channel.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

// The output's gradient times the activation's slope at the input. The result may be either.
using SlopeFn = void (*)(const float* input, const float* output_gradient, float* input_gradient,
                         Index count, float alpha, float beta);

// One output pixel of a pool, and those of its taps that are inside the image.
struct PoolWindow {
  Index channels;
  Index taps[3];
  Index steps[3];  // Pixels from one tap to the next.
  const float* output_gradient;
  StridedRows<const float> input;  // These two start at the first tap.
  StridedRows<float> input_gradient;
  float divisor;
};

// One tap of a depthwise window. In each segment, `depth` pixels of `a` from a_offset on meet those
// of `b` from b_row on, which lie `b_step` floats apart.
struct ChannelProducts {
  Index channels;
  SegmentedRows a;
  StridedRows<const float> b;
  Index b_step;
  float* totals;
};

struct GradientKernels {
  SlopeFn clamp, leaky_relu, hard_sigmoid, hard_swish, sigmoid, tanh, silu, gelu, gelu_tanh;
  // These add to the input's gradient: at the first largest tap or NaN, or a share at every tap.
  void (*max_pool)(const PoolWindow&);
  void (*average_pool)(const PoolWindow&);
  // Sums each channel's products from zero, and adds that to its total.
  void (*add_channel_products)(const ChannelProducts&);
};

}  // namespace lw
