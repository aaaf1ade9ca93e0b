// Winograd convolution, fused: a unit transforms a few dozen tiles, multiplies each of their points
// by that point's weights, and transforms the products back, all without leaving the cache. In
// 16-bit fixed point, only the products are in integers.
#pragma once

#include "kernels/ops/conv/winograd_tiles.h"
#include "kernels/ops/job.h"
#include "kernels/tables/winograd.h"

namespace lw {

class WinogradJob final : public Job {
 public:
  WinogradJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  using Corner = WinogradTiles::Corner;

  void transform_input(Corner corner, float* points, std::byte* scratch) const;
  void multiply(Index tiles, Range columns, std::byte* scratch) const;
  void transform_output(Corner corner, const float* points, Range columns,
                        std::byte* scratch) const;

  const LayerRun& run_;
  const Layer& layer_;
  const WinogradTransforms& transforms_;
  const Kernels& kernels_;
  Index outputs_;  // Along one side of a tile.
  Index points_;
  WinogradTiles places_;
  Index tiles_;
  Index unit_tiles_ = 0;
  Index unit_columns_ = 0;
  Index column_units_ = 0;
  Index block_columns_ = 0;

  Index padded_inputs_;
  Int16Blocks blocks_;
  Index input_stride_;  // Between tiles, and between points.
  Index input_point_stride_ = 0;
  Index product_point_stride_ = 0;
  bool prefetches_panels_ = false;
  Buffer<Corner> corners_;
  Buffer<float> floats_;  // One tile's points, on their way to 16 bits.
  Buffer<Segment> segments_;
  Buffer<float> inputs_;
  Buffer<float> products_;
  Buffer<float> totals_;
  Buffer<float> zeros_;      // Stands for the pixels in the padding,
  Buffer<float> discarded_;  // and for the outputs past the image's edge.
};

}  // namespace lw
