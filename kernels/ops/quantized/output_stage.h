// Takes a block's sums through the epilogue, into outputs of any type.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/quantized/encoding.h"

namespace lw {

struct Outputs {
  void* data;
  Index stride;
  lw_encoding encoding;
  const void* residual;  // Or null. Its stride is the epilogue's.
  lw_encoding residual_encoding;
  Epilogue epilogue;         // Each block brings its own scale and bias.
  bool is_folded;            // See folds_output_scale.
  Index scaled_columns = 0;  // Of the epilogue's scale and bias, if the blocks bring just those.
};

Outputs outputs_of(const LayerRun& run);

// The outputs of one block.
struct OutputPlace {
  Index row;
  const Index* row_table;  // If set, it lists the rows, and `row` is 0.
  Index column;            // It includes the matrix's offset in its batch.
  const float* scale;
  const float* bias;
  const float* row_scales;
};

class OutputStage {
 public:
  OutputStage(const ConvertKernels& kernels, const Outputs& outputs);

  // Whether the outputs are bytes that need nothing but `bytes_at`.
  bool requantizes() const { return outputs_.is_folded && outputs_.residual == nullptr; }
  ByteOutput bytes_at(const OutputPlace& place) const;

  // Whether the kernel's tiles write these outputs themselves, and need no room for sums.
  bool is_fused_into(const MacroKernel& kernel) const;
  // Multiplies a block with such a kernel.
  void run_fused(const MacroKernel& kernel, QuantizedBlock& args, const OutputPlace& place) const;

  // These overwrite the sums. `spare` has room for one row of floats.
  void write_floats(const SumRows& sums, const OutputPlace& place) const;
  void write_integers(const SumRows& sums, const OutputPlace& place, float* spare) const;
  // For f32 outputs whose rows count in `units`. The sums are integers if there are row scales.
  void write_in_units(const SumRows& sums, OutputPlace place, const float* units) const;

 private:
  Output floats_at(const OutputPlace& place) const;
  void quantize_row(const SumRows& sums, Index row, const OutputPlace& place, float* spare) const;

  const ConvertKernels& kernels_;
  const Outputs outputs_;
  // Byte outputs are worked out in this unit: the output's scale if that has been folded, else 1.
  float unit_ = 1;
  Rounding rounding_ = {};  // With a folded clamp in its bounds.
  ByteOutput bytes_ = {};
};

}  // namespace lw
