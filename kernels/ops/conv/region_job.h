// What the jobs share that read a window's input where it lies, with no im2col copy.
//
// A unit is a box of output pixels and some slices of their channels. The box is cut into regions
// whose pixels have the same taps inside the input, so that a region is one product over a table of
// pixels and a list of taps. Padding costs nothing.
#pragma once

#include <span>

#include "kernels/ops/conv/box.h"
#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/job.h"

namespace lw {

class RegionJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  struct Region {
    Range images;
    const Span* spans[kAxes];
    Range pixels;  // In the box's tables.
    bool has_started;
    Index fold;  // How many pixels along x each entry of the tables stands for.

    Index taps() const {
      return spans[0]->taps.count * spans[1]->taps.count * spans[2]->taps.count;
    }
  };

  explicit RegionJob(const LayerRun& run);
  ~RegionJob() = default;

  // No box is larger along any axis.
  static Shape largest_box(const LayerRun& run);
  // Chooses the threads, the box and the units. `cost` is that of a multiply-add, over f32's.
  void cut(const Machine& machine, Index slices, bool has_weights_to_share, double cost,
           Index most_pixels = kMostBoxPixels);
  virtual void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const = 0;

  // Which of the region's taps along an axis, counted from its first, lie within `kernel`.
  Range taps_within(const Region& region, int axis, Range kernel) const;
  // The region's taps within a block of K. Returns how many segments they make.
  Index list_segments(const Region& region, const Box& terms, Segment* segments) const;

  float divisor_of(const Region& region) const {
    return average_divisor(layer_, *region.spans[0], *region.spans[1], *region.spans[2]);
  }

  static const Region& largest_of(std::span<const Region> regions) {
    return *std::ranges::max_element(regions, {}, [](const Region& of) { return of.pixels.count; });
  }

  const LayerRun& run_;
  const Layer& layer_;
  std::array<Steps, kAxes> steps_;
  Shape terms_ = {};                        // The extent of K.
  Index pixel_stride_ = run_.input_stride;  // Of the image that the segments run through.
  Index fold_ = 1;
  Index fewest_run_pixels_ = kMaxElements;  // A region so wide has one entry for each of its rows.
  Shape box_ = {};
  Index most_box_pixels_ = 0;  // It never falls as the run grows, so buffers are reserved for it.
  Buffer<Index> input_pixels_;
  Buffer<Index> output_pixels_;

 private:
  Index map_regions(const Box& box, std::byte* scratch) const;
  void list_pixels(const Region& region, Range entries, std::byte* scratch) const;

  Shape outputs_ = {};
  Index boxes_ = 0;
  Index slice_count_ = 0;
  Index unit_slices_ = 0;
  Buffer<Span> spans_;
  Buffer<Region> regions_;
};

}  // namespace lw
