// Blocks of weights times blocks of 8-bit inputs. Each block adds its exact sum, times both
// scales, to a float.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// kBlockDepth inputs, quantised.
struct InputBlock {
  int8_t values[kBlockDepth];
  float scale;
  int32_t negated_sum;
};

// A is InputBlocks.
struct BlockwiseKernels {
  MacroKernel gemm[kWeightTypeCount];  // For each type that has blocks.
};

}  // namespace lw
