// The pixels that a weight's gradient sums over, and the order in which it takes them.
//
// A convolution ties each pixel of a coarse image to a window of a fine one. The coarse image is
// the output of an ordinary convolution, and the input of a transposed one. Its pixels are taken in
// the order of memory:
//
//     batch    | share 0                       | share 1                       |
//              | block | block | block | block | block | block | block | block |
//
// A block's terms are summed from zero, blocks are added in turn to their share, and at the end the
// shares are added in turn. Threads can thus divide the batch, yet the cuts follow from the sizes
// alone.
#pragma once

#include "kernels/ops/conv/box.h"
#include "kernels/ops/conv/geometry.h"

namespace lw {

class PixelBlocks {
 public:
  // Each axis has the fine image as its input. A share holds `sums` floats.
  PixelBlocks(Index batch, const std::array<Axis, kAxes>& axes, Index sums);

  Index pixels() const { return elements(whole_); }
  const Shape& block_size() const { return block_; }
  Index shares() const { return shares_; }
  Range blocks_of(Index share) const;
  Box block(Index index) const { return piece_at(index, block_, whole_); }
  // Of the coarse image, in which a block is contiguous.
  Range pixels_of(const Box& block) const;
  // Those of the fine image from the first that the block's windows reach to the last.
  Range fine_pixels_of(const Box& block) const;

  // Lists the runs of the block's pixels for which this tap is inside the fine image, and returns
  // how many. An a_offset counts from the block's first pixel. A b_row is a pixel of the fine
  // image, from which the run goes on by the stride.
  Index list_runs(const Box& block, const Sizes& tap, Segment* runs) const;

 private:
  std::array<Axis, kAxes> axes_;
  Shape whole_;
  Shape block_;
  Index blocks_;
  Index shares_;
};

}  // namespace lw
