// Convolutions and pools with so few channels, in all or in a group, that one vector holds several
// pixels or groups. A unit first sets its weights out by lane.
#pragma once

#include "kernels/ops/conv/region_job.h"
#include "kernels/tables/window.h"

namespace lw {

class GatherJob final : public RegionJob {
 public:
  // WindowJob gives the same bits, so this may depend on the tier and the strides.
  static bool applies(const Machine& machine, const LayerRun& run);

  GatherJob(const Machine& machine, const LayerRun& run);

 private:
  // What one vector holds: several pixels only if it has all their groups.
  struct Packing {
    Index groups;
    Index pixels;
    bool transposes = false;
  };

  static Packing packing_for(const Machine& machine, const LayerRun& run);

  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void set_out_weights(Range groups, float* target) const;
  Epilogue epilogue_of(Range groups, std::byte* scratch) const;
  Index safe_rows(const GatherBlock& block, Index first_input) const;

  const WindowKernels& kernels_;
  Index vector_lanes_;
  Packing packing_;
  Index slice_groups_ = 0;
  std::array<int32_t, kPanel> sources_ = {};
  Buffer<Segment> segments_;
  Buffer<float> weights_;
  Buffer<float> arrays_;
};

}  // namespace lw
