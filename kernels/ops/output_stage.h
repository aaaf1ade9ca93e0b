// Takes a strip's sums through the epilogue, into outputs of any type.
#pragma once

#include "kernels/ops/encoding.h"
#include "kernels/ops/geometry.h"

namespace lw {

struct Outputs {
  void* data;
  Index stride;
  lw_encoding encoding;
  const void* residual;  // Or null. Its stride is the epilogue's.
  lw_encoding residual_encoding;
  Epilogue epilogue;  // Each strip brings its own scale and bias.
  bool is_folded;     // See folds_output_scale.
};

Outputs outputs_of(const LayerRun& run);

struct FinishedSums {
  void* data;  // It is overwritten.
  Index stride;
  bool are_integers;
  Range rows;
  Range columns;  // `first` includes the matrix's offset in its batch.
  const float* scale;
  const float* bias;
  const float* row_scales;
};

// `spare` has room for one row of floats.
void write_outputs(const ConvertKernels& kernels, const Outputs& outputs, const FinishedSums& sums,
                   float* spare);

}  // namespace lw
