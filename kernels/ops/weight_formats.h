// One row for each format of weights. The API's checks, packing and the rules for saved headers all
// read it, and so do the command, Python and the tests, through lw_weight_format_query.
#pragma once

#include <span>

#include "kernels/ops/layer_source.h"
#include "kernels/ops/quantized/block_codecs.h"

namespace lw {

struct WeightFormat {
  const char* constant;      // After LW_WEIGHTS_.
  const char* name;          // As lw_layer_info gives it.
  const char* element_type;  // Of the caller's array, as NumPy names it; empty if it is no source.
  int32_t kept_as;           // LW_WEIGHTS_*: itself, unless it is only a source.

  // The caller's weights. Without blocks, the sizes are 0 and `bytes` are those of one weight.
  int32_t block_size = 0;      // The least, which is the default.
  int32_t max_block_size = 0;  // Any power of two from the least to this will do.
  int32_t bytes;               // Of a block of the least size.
  // Its scales and zero points come in arrays of their own.
  bool has_scale_arrays = false;
  // The largest f32 weight that can be converted to it; 0 if there is no need to check.
  float largest_weight = 0;
  bool holds_infinity = false;   // And NaN, so that the limit is for finite weights alone.
  bool converts_halves = false;  // A dense layer can make it from f16 and bf16, as well as f32.

  // The packed weights, and so what a saved header may say.
  WeightType type = {};
  int32_t scale_bytes = 0;
  uint32_t saved_version = 1;  // The first that has this format.
  KernelFamily family;         // Blocks may ask for either kDecoding or kBlockwise instead.
  void (*pack)(const Layer& layer, const LayerSource& source, std::byte* memory);
  const BlockCodec* codec = nullptr;
  QuantizeBlock quantize = nullptr;

  bool is_source() const { return *element_type != '\0'; }
  bool has_blocks() const { return block_size > 0; }
  // Of a source with scale arrays: how many zero points share a byte.
  Index zero_points_per_byte() const { return type == WeightType::kU4 ? 2 : 1; }
  Index element_bytes() const { return has_blocks() ? 1 : bytes; }
  Index block_bytes(Index size) const { return size / block_size * bytes; }
  bool takes_block_size(Index size) const {
    return size >= block_size && size <= max_block_size && (size & (size - 1)) == 0;
  }
};

// By LW_WEIGHTS_*.
std::span<const WeightFormat> weight_formats();

// The row whose layout and kernels a header names, or null if there is none. A pool's is f32's.
const WeightFormat* format_of(const Layer& layer);

}  // namespace lw
