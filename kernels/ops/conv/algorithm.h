// Which algorithm a layer takes. It sees the description alone, never the tier, the threads or the
// batch: that is what keeps a layer's bits the same everywhere.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

Algorithm direct_algorithm(const Layer& layer);

bool winograd_applies(const Layer& layer);

// `output_size` is that of the caller's hint, or zeros.
Algorithm winograd_algorithm(const Layer& layer, const Sizes& output_size);
Algorithm fastest_algorithm(const Layer& layer, const Sizes& output_size);

}  // namespace lw
