// f32 inputs times weights that are decoded to f32. The bits are those of gemm.h's `multiply` on
// the decoded weights.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// For each type that is decoded.
struct DecodingKernels {
  MacroKernel gemm[kWeightTypeCount];  // For few rows. The types of a fixed block have none.
  // Writes one panel of floats.
  void (*decode[kWeightTypeCount])(const uint8_t* panel, const WeightLayout& layout, Index depth,
                                   float* target);
};

}  // namespace lw
