// What a layer is packed from, and the packers for each kind of weights.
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
  bool may_stay_direct = false;  // The caller did not ask for Winograd by name.
  // How many of the caller's groups the layer takes as one, with zeros between their weights.
  Index merged_groups = 1;

  Parts parts() const { return {scale != nullptr, bias != nullptr, has_zero_points}; }
};

// The packers that weight_formats.h chooses among. Their memory starts as zeros.
void pack_floats(const Layer& layer, const LayerSource& source, std::byte* memory);
void pack_halves(const Layer& layer, const LayerSource& source, std::byte* memory);
void pack_blocks(const Layer& layer, const LayerSource& source, std::byte* memory);
void pack_int16(const Layer& layer, const LayerSource& source, std::byte* memory);
void pack_int8(const Layer& layer, const LayerSource& source, std::byte* memory);

// The part of pack_floats for some outputs of a Winograd layer, which start a panel.
void pack_winograd(const Layer& layer, const LayerSource& source, Range outputs, float* weights);

// These undo the packing of a dense layer, into rows in the format's own bytes.
void unpack_halves(const Layer& layer, uint8_t* target);
void unpack_blocks(const Layer& layer, uint8_t* target);

}  // namespace lw
