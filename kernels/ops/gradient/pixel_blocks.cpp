#include "kernels/ops/gradient/pixel_blocks.h"

namespace lw {
namespace {

Index input_of(const Axis& axis, Index output, Index tap) {
  return output * axis.stride + tap * axis.dilation - axis.pad_begin;
}

// Those of `outputs` for which the tap is inside the input.
Range outputs_inside(const Axis& axis, Range outputs, Index tap) {
  const auto first_to_reach = [&](Index input) {
    const Index distance = std::max<Index>(input - input_of(axis, 0, tap), 0);
    return std::clamp(divide_up(distance, axis.stride), outputs.first, outputs.end());
  };
  const Index first = first_to_reach(0);
  return {first, first_to_reach(axis.input) - first};
}

}  // namespace

PixelBlocks::PixelBlocks(Index batch, const std::array<Axis, kAxes>& axes, Index sums)
    : axes_(axes),
      whole_{batch, axes[0].output, axes[1].output, axes[2].output},
      block_(contiguous_piece(whole_, kGradientBlock)),
      blocks_(count_pieces(whole_, block_)),
      shares_(std::clamp<Index>(std::min(blocks_ / kFewestShareBlocks, kMostShareFloats / sums), 1,
                                kMostShares)) {}

Range PixelBlocks::blocks_of(Index share) const {
  const Index first = blocks_ * share / shares_;
  return {first, blocks_ * (share + 1) / shares_ - first};
}

Range PixelBlocks::pixels_of(const Box& block) const {
  Range pixels{0, 1};
  for (int i = 0; i <= kAxes; ++i)
    pixels = {pixels.first * whole_[i] + block[i].first, pixels.count * block[i].count};
  return pixels;
}

Range PixelBlocks::fine_pixels_of(const Box& block) const {
  Index first = block[0].first;
  Index last = block[0].end() - 1;
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = axes_[i];
    const auto inside = [&](Index input) { return std::clamp<Index>(input, 0, axis.input - 1); };
    first = first * axis.input + inside(input_of(axis, block[i + 1].first, 0));
    last = last * axis.input + inside(input_of(axis, block[i + 1].end() - 1, axis.kernel - 1));
  }
  return {first, last + 1 - first};
}

Index PixelBlocks::list_runs(const Box& block, const Sizes& tap, Segment* runs) const {
  const Range inside[] = {outputs_inside(axes_[0], block[1], tap[0]),
                          outputs_inside(axes_[1], block[2], tap[1]),
                          outputs_inside(axes_[2], block[3], tap[2])};
  if (inside[2].count == 0) return 0;
  struct Pixel {
    Index coarse;
    Index fine;
  };
  const auto step_into = [&](Pixel outer, int axis, Index output) {
    return Pixel{outer.coarse * block[axis + 1].count + output - block[axis + 1].first,
                 outer.fine * axes_[axis].input + input_of(axes_[axis], output, tap[axis])};
  };
  Index count = 0;
  for (Index image = 0; image < block[0].count; ++image) {
    for (Index z = inside[0].first; z < inside[0].end(); ++z) {
      const Pixel plane = step_into({image, block[0].first + image}, 0, z);
      for (Index y = inside[1].first; y < inside[1].end(); ++y) {
        const Pixel first = step_into(step_into(plane, 1, y), 2, inside[2].first);
        Segment* last = count == 0 ? nullptr : &runs[count - 1];
        if (last != nullptr && last->a_offset + last->depth == first.coarse &&
            last->b_row + last->depth * axes_[2].stride == first.fine) {
          last->depth += inside[2].count;
        } else {
          runs[count++] = {first.coarse, first.fine, inside[2].count};
        }
      }
    }
  }
  return count;
}

}  // namespace lw
