// Checks number formats, and restates them with their defaults filled in.
#pragma once

#include <lanewise/pool.h>

#include "kernels/ops/pack.h"

namespace lw {

// `name` is the field's.
lw_status read_encoding(const char* name, const lw_encoding& given, lw_encoding& encoding);

// For a layer whose channels and window are known. Sets its algorithm unless its weights are f32.
lw_status read_quantization(const lw_quantization& given, Layer& layer, LayerSource& source);

// Refuses an 8-bit sum of `depth` terms that could overflow. `name` says what the depth is.
lw_status check_integer_depth(const char* name, Index depth, bool has_weight_zero_points);

lw_status check_finite(const char* name, const float* values, Index count);

// Reads the source's arrays, and refuses values that the layer's formats cannot hold.
lw_status check_source_values(const Layer& layer, const LayerSource& source);

// These two work in place.
lw_status read_byte_encoding(const char* name, lw_encoding& encoding);
// Of a tensor of that type, which is f32, u8 or s8.
lw_status read_encoding_of(const char* name, int32_t type, lw_encoding& encoding);
lw_status check_clamp(const lw_activation& activation);
lw_status read_pool_encodings(const lw_pool_desc& desc, Layer& layer);

}  // namespace lw
