// Exact 8-bit Winograd convolution. A unit transforms a few dozen tiles once. For each block of
// columns and channels, it then transforms the weights a row of points at a time, just before it
// multiplies them.
#pragma once

#include "kernels/ops/conv/winograd_tiles.h"
#include "kernels/ops/job.h"
#include "kernels/ops/quantized/layer_columns.h"
#include "kernels/ops/quantized/output_stage.h"
#include "kernels/tables/int8_winograd.h"

namespace lw {

class Int8WinogradJob final : public Job {
 public:
  // Its sums are the direct method's, so this may depend on the tier and the image.
  static bool applies(const Machine& machine, const LayerRun& run);

  Int8WinogradJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  using Corner = WinogradTiles::Corner;

  void transform_inputs(Corner corner, uint8_t* points, std::byte* scratch) const;
  void multiply(Index tiles, Range channels, Index columns, const uint8_t* weights,
                std::byte* scratch) const;
  void write_outputs(Corner corner, SumRows sums, OutputPlace place, std::byte* scratch) const;

  const Int8WinogradKernels& kernels_;
  const LayerRun& run_;
  OutputStage output_stage_;
  LayerColumns columns_;
  WinogradTiles tiles_;
  Index unit_tiles_ = 0;
  Index unit_columns_ = 0;
  Index column_units_ = 0;
  Index block_columns_ = 0;
  Index block_channels_ = 0;
  Index input_stride_ = 0;  // Between tiles, in bytes. The others are between points.
  Index input_point_stride_ = 0;
  Index weight_point_stride_ = 0;
  Index product_point_stride_ = 0;
  Buffer<Corner> corners_;
  Buffer<uint8_t> padding_;
  Buffer<uint8_t> inputs_;
  Buffer<uint8_t> weights_;
  Buffer<int32_t> products_;
  Buffer<int32_t> sums_;
  Buffer<std::byte> arrays_;
  Buffer<float> spare_;
};

}  // namespace lw
