// Checks a layer's descriptor, and restates it as a header to pack and the tensors to pack from.
#pragma once

#include <lanewise/conv.h>
#include <lanewise/dense.h>
#include <lanewise/pool.h>

#include "kernels/ops/pack.h"

namespace lw {

// Far beyond any real window, and small enough that the product of two cannot overflow.
constexpr Index kMaxWindowField = Index{1} << 27;

// A run steps through the whole window, however little of it is inside the image.
constexpr Index kMaxPoolTaps = Index{1} << 24;

lw_status read_description(const lw_dense_desc& desc, Layer& layer, LayerSource& source);
lw_status read_description(const lw_conv_desc& desc, Layer& layer, LayerSource& source);
lw_status read_description(const lw_pool_desc& desc, Layer& layer, LayerSource& source);

}  // namespace lw
