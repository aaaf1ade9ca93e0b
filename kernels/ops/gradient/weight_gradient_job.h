// What the jobs of a weight's gradient share. A unit takes one share of the pixels and a part of
// the sums, and adds that share's blocks to them in turn. If there are several shares, the last
// units add those up.
#pragma once

#include "kernels/ops/gradient/pixel_blocks.h"
#include "kernels/ops/gradient/weight_gradient.h"
#include "kernels/ops/job.h"

namespace lw {

class WeightGradientJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  // A part with several groups has all their channels.
  struct Part {
    // Calls visit(tap, index) for each.
    template <class Visit>
    void for_each_tap(Visit visit) const {
      Index index = 0;
      for (Index z = taps[1].first; z < taps[1].end(); ++z) {
        for (Index y = taps[2].first; y < taps[2].end(); ++y) {
          for (Index x = taps[3].first; x < taps[3].end(); ++x) visit(Sizes{z, y, x}, index++);
        }
      }
    }
    Index tap_count() const { return taps[1].count * taps[2].count * taps[3].count; }

    Index groups;
    Range coarse, fine;  // The images' channels.
    Box taps;            // Its first axis has one element.
    bool sums_channels;
  };

  // How a part's sums lie in scratch memory.
  struct Layout {
    Index floats;
    Index coarse, tap, fine;  // Strides.
  };

  WeightGradientJob(const Machine& machine, const WeightGradient& problem, float* shares);
  ~WeightGradientJob() = default;

  // Chooses the threads and the units. No part is larger than `part`, which has groups, coarse and
  // fine channels, and taps, or holds more than `floats`.
  void cut(const Machine& machine, const Shape& part, Index floats);

  virtual Layout layout_of(const Part& part) const = 0;
  virtual void start_unit(const Part& /*part*/, std::byte* /*scratch*/) const {}
  // `next` is the block that will follow, or an empty one.
  virtual void add_block(const Part& part, const Box& block, const Box& next,
                         std::byte* scratch) const = 0;

  // The part's channels of the block.
  Matrix coarse_rows(const Part& part, const Box& block) const;
  static Output adding_to(float* sums, Index stride) {
    return {{sums, stride}, {.residual = sums, .residual_stride = stride}};
  }

  const Kernels& kernels_;
  const WeightGradient& problem_;
  PixelBlocks blocks_;
  Shape kernel_size_;
  Buffer<float> sums_;

 private:
  Part part(Index index) const;
  WeightGradient::Target share(Index index) const;
  void sum_share(const Part& part, Index index, std::byte* scratch) const;
  void add_channels(const Matrix& pixels, float* sums, std::byte* scratch) const;
  void write(const Part& part, const float* sums, const WeightGradient::Target& target) const;
  void add_shares(Index index) const;

  float* shares_;
  Shape tap_piece_ = {};
  Shape whole_ = {};  // Groups, their coarse and fine channels, and pieces of the kernel.
  Shape part_ = {};
  Index parts_ = 0;
  Index added_filters_ = 0;
  Buffer<float> totals_, ones_, columns_;
};

}  // namespace lw
