// Direct 8-bit convolution that multiplies only the taps that meet the image. A tier that
// multiplies bytes reads the image in place. Otherwise, as for a transposed convolution on any
// tier, a unit first copies the pixels under its box.
//
// A layer's initial sums undo the input's zero point for the whole window, as if the padding held
// that zero point. A region that leaves taps out therefore adds their share back.
#pragma once

#include "kernels/ops/conv/region_job.h"
#include "kernels/ops/quantized/layer_columns.h"
#include "kernels/ops/quantized/output_stage.h"

namespace lw {

class Int8ConvJob final : public RegionJob {
 public:
  // Gathering the windows gives the same sums, so this may depend on the tier and the image.
  static bool applies(const Machine& machine, const LayerRun& run);

  Int8ConvJob(const Machine& machine, const LayerRun& run);

 private:
  // Some columns of one group, or all the columns of several.
  struct Slice {
    Range groups;
    Range columns;
    const uint8_t* weights = nullptr;
  };

  Slice slice(Index index) const;
  bool is_padded() const { return inputs_ > layer_.group_inputs(); }
  const uint8_t* packed_weights(const Slice& slice) const;
  const uint8_t* pad_taps(const Slice& slice, std::byte* scratch) const;
  const uint8_t* stage_input(std::span<const Region> regions, std::byte* scratch) const;
  void correct(const QuantizedBlock& args, const int32_t* zero_points) const;
  void sum_taps(const Slice& slice, std::byte* scratch) const;
  void add_back_skipped_taps(Range groups, QuantizedBlock& args, std::byte* scratch) const;
  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void run_region(const Region& region, const Slice& slice, QuantizedBlock& args,
                  std::byte* scratch) const;

  const Kernels& kernels_;
  OutputStage output_stage_;
  LayerColumns columns_;
  bool is_in_place_;
  int32_t zero_point_;  // The input's, as the tier reads it.
  Index inputs_;        // Of a group, in whole dwords.
  Index panel_stride_;
  const MacroKernel* macro_kernel_;
  Index slice_groups_ = 1;
  Index slice_columns_ = 0;
  Index slices_per_group_ = 0;
  Index slices_ = 0;
  Index tile_groups_ = 1;
  Index sum_columns_ = 0;
  Index band_rows_ = 0;
  bool prefetches_ = false;
  Buffer<Segment> segments_;
  Buffer<uint8_t> staged_;
  Buffer<uint8_t> padded_;  // Weights whose taps would not start dwords.
  Buffer<int32_t> tap_sums_;
  Buffer<int32_t> initial_sums_;
  Buffer<int32_t> sums_;
  Buffer<std::byte> arrays_;
  Buffer<float> spare_;
};

}  // namespace lw
