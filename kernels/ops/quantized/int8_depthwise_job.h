// Depthwise convolution of bytes. A unit is some rows of outputs, which it cuts into blocks whose
// inputs stay in the cache while the kernel's strips of channels pass over them.
#pragma once

#include "kernels/ops/job.h"
#include "kernels/ops/quantized/layer_columns.h"
#include "kernels/ops/quantized/output_stage.h"

namespace lw {

class Int8DepthwiseJob final : public Job {
 public:
  // Whether the layer's window is small enough. It decides the packing, so sees nothing else.
  static bool applies(const Layer& layer);

  Int8DepthwiseJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  // `rows` lie in one plane of one image.
  void list_inputs(Range rows, const uint8_t** inputs) const;
  void run_block(Range rows, Range pixels, Range channels, std::byte* scratch) const;

  const Int8Kernels& kernels_;
  const LayerRun& run_;
  OutputStage output_stage_;
  LayerColumns columns_;
  Index window_rows_;
  Index bands_;
  Index shift_ = 0;
  bool bands_slide_;
  Index rows_;  // Over the whole batch.
  Index unit_rows_;
  Index unit_channels_;
  Index block_rows_;
  Index block_pixels_;
  Index block_channels_;
  Buffer<const uint8_t*> inputs_;
  Buffer<uint8_t> strip_;
  Buffer<Index> offsets_;
  Buffer<std::byte> arrays_;
  Buffer<int32_t> sums_;
  Buffer<float> spare_;
};

}  // namespace lw
