// One backward pass through a convolution or a pool, with every default filled in.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/layer_source.h"

namespace lw {

struct BackwardPass {
  // Its input is the forward pass's, and it has no output. Its layer is only a header.
  const LayerRun& forward;
  const LayerSource& weights;
  StridedRows<const float> output_gradient = {};
  // Any of the results may be null.
  StridedRows<float> input_gradient = {};
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;

  const char* name() const { return weights.name == nullptr ? "" : weights.name; }
  StridedRows<const float> input() const { return {forward.input_floats(), forward.input_stride}; }
};

}  // namespace lw
