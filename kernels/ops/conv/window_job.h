// Any f32 window, direct: convolution, transposed convolution and pooling, in 1D to 3D.
#pragma once

#include "kernels/ops/conv/region_job.h"
#include "kernels/tables/window.h"

namespace lw {

class WindowJob final : public RegionJob {
 public:
  WindowJob(const Machine& machine, const LayerRun& run);

 private:
  // Columns that share their inputs and fit one block of weights.
  struct Slice {
    Range columns;
    Index input_channel;
    const float* weights;
  };

  bool is_stem() const;
  void choose_blocks(const Machine& machine);

  Slice slice(Index index) const;
  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;
  void run_region(const Region& region, const WindowBlock& block, const float* weights,
                  const float* next_weights) const;
  void run_slice(Index index, std::span<Region> regions, std::byte* scratch) const;
  void end_long_block(const Region& region, WindowBlock block, const float* weights, bool is_last,
                      std::byte* scratch) const;

  const Kernels& kernels_;
  bool is_channelwise_;  // A lane is a channel, rather than a column of a product.
  StemFn stem_ = nullptr;
  bool has_long_sums_ = false;
  bool prefetches_panels_ = false;
  bool prefetches_outputs_ = false;
  Shape term_block_ = {};
  Index term_blocks_ = 1;
  Index slice_columns_ = 0;
  Index slices_per_group_ = 0;
  Index slices_ = 0;
  Buffer<Segment> segments_;
  Buffer<float> partial_;
  Buffer<float> totals_;
};

}  // namespace lw
