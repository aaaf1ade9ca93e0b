// Writes a layer in the format that layer.h describes.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

// The caller's tensors. Weights are indexed as in lw_conv_desc.
struct LayerSource {
  const float* weights = nullptr;
  Index output_stride = 0;
  Index input_stride = 0;
  Sizes kernel_stride = {};
  Index weight_span = 0;  // Elements from the first weight to the last.
  const float* scale = nullptr;
  const float* bias = nullptr;
};

// Sets the layer's offsets and size. The size exceeds kMaxElements if it cannot be held.
void lay_out(Layer& layer, const LayerSource& source);

// Fills layer.size bytes of `memory`, and returns the header there.
const Layer* pack(const Layer& layer, const LayerSource& source, std::byte* memory);

}  // namespace lw
