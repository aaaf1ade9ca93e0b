// Depthwise convolution of bytes.
//
// A unit is some rows of outputs. For a piece of each, it interleaves the input rows under the
// window four at a time, so that one dot product takes a column of four taps.
#pragma once

#include "kernels/ops/job.h"
#include "kernels/ops/quantized/output_stage.h"

namespace lw {

class Int8DepthwiseJob final : public Job {
 public:
  // Whether the layer's window is small enough. It decides the packing, so sees nothing else.
  static bool applies(const Layer& layer);

  Int8DepthwiseJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  // Null if that row of the window lies in the padding, or beyond its last row.
  const uint8_t* input_row(Index output_row, Index window_row) const;
  void stage(const uint8_t* const* rows, Range inputs, Range channels, uint8_t* target) const;
  void run_piece(Index row, Range pixels, Range channels, std::byte* scratch) const;

  const Kernels& kernels_;
  const LayerRun& run_;
  OutputStage output_stage_;
  Index bands_;  // Of four rows of the window.
  Index rows_;   // Over the whole batch.
  Index unit_rows_;
  Index piece_channels_;
  Index piece_pixels_;
  Buffer<const uint8_t*> input_rows_;
  Buffer<uint8_t> dwords_;
  Buffer<Index> offsets_;
  Buffer<int32_t> sums_;
  Buffer<float> spare_;
};

}  // namespace lw
