// Any window, direct: convolution, transposed convolution and pooling in up to three dimensions.
//
// A unit is a box of output pixels and some of their channels. The box is cut into regions whose
// pixels have the same taps inside the input, so that a region is one product over a table of
// pixels and a list of taps. Padding costs nothing, and no input is copied.
#pragma once

#include "kernels/ops/geometry.h"
#include "kernels/ops/job.h"

namespace lw {

// The most taps in one block of K, which bounds the list of them.
constexpr Index kMaxBlockTaps = 256;

class WindowJob final : public Job {
 public:
  WindowJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  // Images, then the three axes; or the three axes of the kernel, then input channels.
  using Shape = std::array<Index, 4>;
  using Box = std::array<Range, 4>;

  struct Region {
    const Span* spans[kAxes];
    Range pixels;  // In the box's tables.
    bool has_started;
  };

  // Columns that share their inputs and fit one block of weights.
  struct Slice {
    Range columns;
    Index input_channel;
    const float* weights;
  };

  void choose_kernel(const Machine& machine);
  void choose_blocks(const Machine& machine);
  void choose_units(const Machine& machine);

  Index map_regions(const Box& box, std::byte* scratch) const;
  void list_pixels(Range images, const Region& region, std::byte* scratch) const;
  Index list_segments(const Region& region, const Box& terms, Segment* segments) const;
  Slice slice(Index index) const;
  void run_slice(Index index, Index region_count, std::byte* scratch) const;

  const LayerRun& run_;
  const Layer& layer_;
  std::array<Steps, kAxes> steps_;
  BlockFn kernel_function_ = nullptr;
  bool is_channelwise_;  // A lane is a channel, rather than a column of a product.

  Shape terms_ = {};  // The extent of K,
  Shape term_block_ = {};
  Index term_blocks_ = 1;
  Shape outputs_ = {};  // and of the output.
  Shape box_ = {};
  Index boxes_ = 0;

  Index slice_columns_ = 0;
  Index slices_per_group_ = 0;
  Index slices_ = 0;
  Index unit_slices_ = 0;

  Buffer<Span> spans_;
  Buffer<Region> regions_;
  Buffer<Index> input_pixels_;
  Buffer<Index> output_pixels_;
  Buffer<Segment> segments_;
  Buffer<float> partial_;
};

}  // namespace lw
