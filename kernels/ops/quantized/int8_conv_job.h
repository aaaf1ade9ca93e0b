// Direct 8-bit convolution that reads the image in place, for tiers that multiply bytes.
//
// A layer's initial sums undo the input's zero point for the whole window, as if the padding held
// that zero point. A region that leaves taps out therefore adds their share back.
#pragma once

#include "kernels/ops/conv/region_job.h"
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
  };

  Slice slice(Index index) const;
  const uint8_t* weights_of(Index group, Index column) const;
  const uint8_t* flip_input(std::span<const Region> regions, std::byte* scratch) const;
  void sum_taps(const Slice& slice, std::byte* scratch) const;
  void add_back_skipped_taps(Range groups, QuantizedBlock& args, std::byte* scratch) const;
  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void run_region(const Region& region, const Slice& slice, QuantizedBlock& args,
                  std::byte* scratch) const;

  const Kernels& kernels_;
  OutputStage output_stage_;
  uint8_t flip_;
  int32_t zero_point_;  // The input's, as the tier reads it.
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
  Buffer<uint8_t> flipped_;
  Buffer<int32_t> tap_sums_;
  Buffer<int32_t> initial_sums_;
  Buffer<int32_t> sums_;
  Buffer<float> spare_;
};

}  // namespace lw
