// Writes a layer in the format that layer.h describes.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

// Which optional arrays a layer was given.
struct Parts {
  bool has_scale;
  bool has_bias;
  bool has_zero_points;
};

// The caller's tensors, as lw_conv_desc and lw_quantization describe them.
struct LayerSource {
  const void* weights = nullptr;
  int32_t format = LW_WEIGHTS_F32;
  Index output_stride = 0;
  Index input_stride = 0;
  Sizes kernel_stride = {};
  Index weight_span = 0;  // Elements from the first weight to the last, or bytes of blocks.
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* weight_scales = nullptr;
  const uint8_t* weight_zero_points = nullptr;
  const int32_t* integer_bias = nullptr;
  const char* name = nullptr;
  bool has_zero_points = false;  // Other than 0, once 8-bit weights have become s8.

  Parts parts() const { return {scale != nullptr, bias != nullptr, has_zero_points}; }
};

// Sets the layer's offsets and size. The size exceeds kMaxElements if it cannot be held.
void lay_out(Layer& layer, const Parts& parts);

// Fills layer.size bytes of `memory`, and returns the header there.
const Layer* pack(const Layer& layer, const LayerSource& source, std::byte* memory);

// The parts of that for each kind of weights. Their memory starts as zeros.
void pack_floats(const Layer& layer, const LayerSource& source, float* target);
void pack_coded(const Layer& layer, const LayerSource& source, uint8_t* target);
void pack_integers(const Layer& layer, const LayerSource& source, std::byte* memory);

// The bytes of one block in a source of this format; 0 if it has no blocks.
constexpr Index source_block_bytes(int32_t format, Index block_size) {
  if (format == LW_WEIGHTS_NBITS4) return block_size / 2;
  return format == LW_WEIGHTS_Q4_0 ? 18 : format == LW_WEIGHTS_Q8_0 ? 34 : 0;
}

}  // namespace lw
