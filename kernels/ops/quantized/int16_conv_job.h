// Direct and transposed convolution in 16-bit fixed point.
//
// Each input pixel has scales of its own, so it is converted once however many windows cover it. A
// unit takes K in stages: some blocks of channels and some taps. For each, it converts the patch of
// the input that its box reads, and then runs each region over that as WindowJob would over the
// image.
#pragma once

#include "kernels/ops/conv/region_job.h"

namespace lw {

class Int16ConvJob final : public RegionJob {
 public:
  Int16ConvJob(const Machine& machine, const LayerRun& run);

 private:
  // Some images, and along each axis `count` input pixels, `patch_steps_` apart.
  using Patch = Box;

  struct Stage {
    Box terms;  // Blocks, and then the kernel's axes.
    Patch patch;
    bool is_last;
  };

  void choose_stages(Index most_blocks);
  Index most_patch_pixels() const;

  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void run_group(Index group, Range columns, std::span<Region> regions, std::byte* scratch) const;
  Patch find_patch(std::span<const Region> regions, const Box& terms) const;
  void convert(Index group, const Stage& stage, std::byte* scratch) const;
  void list_patch_pixels(const Region& region, const Stage& stage, std::byte* scratch) const;
  Index list_blocks(const Region& region, const Stage& stage, Segment* segments) const;
  void multiply(Index group, Range columns, const Stage& stage, const float* next_weights,
                GemmBlock block, std::span<const Region> regions, std::byte* scratch) const;
  const float* weights_at(Index group, Index column, const Box& terms) const;

  const Int16Kernels& int16_;
  Int16Blocks blocks_;
  Shape all_terms_ = {};
  Shape stage_terms_ = {};
  Index stages_ = 0;
  Sizes patch_steps_ = {};
  Index row_stride_ = 0;
  Index slice_columns_ = 0;
  Index slices_per_group_ = 0;
  Index most_columns_ = 0;  // That share a conversion.
  Buffer<float> codes_;
  Buffer<Segment> segments_;
  Buffer<float> partial_;
};

}  // namespace lw
