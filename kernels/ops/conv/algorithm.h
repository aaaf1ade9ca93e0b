// Which algorithm a layer takes. It sees the description and its weights, never the tier, the
// threads or the batch: that is what keeps a layer's bits the same everywhere.
#pragma once

#include "kernels/ops/layer_source.h"

namespace lw {

// Whether a convolution that asks for 16-bit fixed point gets it.
bool int16_pays(const Layer& layer);

// These keep to f32, or to 16-bit fixed point, as the layer's algorithm does so far.
Algorithm direct_algorithm(const Layer& layer);

// A narrow 8-bit group fills its panel with zeros, where its neighbours' weights could lie. Taking
// several as one group fills the lanes with outputs.
Index int8_groups_to_merge(const Layer& layer);

bool winograd_applies(const Layer& layer);

// `output_size` is that of the caller's hint, or zeros.
Algorithm winograd_algorithm(const Layer& layer, const Sizes& output_size);
Algorithm fastest_algorithm(const Layer& layer, const Sizes& output_size);

// Whether an output of this size would leave most of a Winograd layer's work unused.
bool is_small_for_winograd(const Layer& layer, const Sizes& output_size);

// Whether any filter of these f32 weights was made to count or sum, as a mask's or a blur's is.
bool weights_count(const Layer& layer, const LayerSource& source);

}  // namespace lw
