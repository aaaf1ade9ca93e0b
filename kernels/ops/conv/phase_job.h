// Transposed convolutions with a long stride and few outputs, as phases.h describes them. A slice's
// sums end in scratch memory, from where the epilogue takes each to its own pixel.
#pragma once

#include "kernels/ops/conv/phases.h"
#include "kernels/ops/conv/region_job.h"

namespace lw {

// The ordinary convolution. It has the run's input, and no output.
struct PhaseRun {
  explicit PhaseRun(const LayerRun& transposed);
  PhaseRun(const PhaseRun&) = delete;
  PhaseRun& operator=(const PhaseRun&) = delete;

  const LayerRun& whole;
  Layer layer;
  LayerRun run{layer};
};

class PhaseJob final : public RegionJob {
 public:
  PhaseJob(const Machine& machine, const PhaseRun& run);

 private:
  Phases::Run slice(Index index) const;
  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void sum(const Phases::Run& slice, std::span<Region> regions, std::byte* scratch) const;
  void finish(const Phases::Run& slice, Index pixel, float* sums) const;

  const GemmKernels& kernels_;
  const LayerRun& whole_;
  Phases phases_;
  Index slice_phases_ = 0;
  Index slice_columns_ = 0;
  Index full_slices_ = 0;
  Index outer_slices_ = 0;
  Shape term_block_ = {};
  bool prefetches_panels_ = false;
  Buffer<Segment> segments_;
  Buffer<float> sums_;
};

}  // namespace lw
