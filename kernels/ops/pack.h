// Writes a layer in the format that layer.h describes.
#pragma once

#include "kernels/ops/layer_source.h"

namespace lw {

// Sets the layer's offsets and size. The size exceeds kMaxElements if it cannot be held.
void lay_out(Layer& layer, const Parts& parts);

// The header of the direct layer within one that has_direct.
Layer direct_form(const Layer& layer, const Parts& parts);

// Fills layer.size bytes of `memory`, and returns the header there.
const Layer* pack(const Layer& layer, const LayerSource& source, std::byte* memory);

}  // namespace lw
