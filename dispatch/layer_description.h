// Checks a layer's descriptor, and restates it as a header to pack and the tensors to pack from.
#pragma once

#include <lanewise/conv.h>
#include <lanewise/dense.h>
#include <lanewise/pool.h>

#include "kernels/ops/pack.h"

namespace lw {

lw_status read_description(const lw_dense_desc& desc, Layer& layer, LayerSource& source);
lw_status read_description(const lw_conv_desc& desc, Layer& layer, LayerSource& source);
lw_status read_description(const lw_pool_desc& desc, Layer& layer, LayerSource& source);

}  // namespace lw
