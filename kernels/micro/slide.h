// Depthwise convolution along a row of outputs: each input is loaded once, and feeds every sum in
// the tile whose window covers it.
#pragma once

#include "kernels/micro/channelwise.h"

LW_TIER_BEGIN

template <int kTaps, int kStride, int kPixels>
class SlideTile {
 public:
  static void run(const Block& block, Index pixel, Index first, Index width) {
    const SlideTile tile(block, pixel, first + pixel * kStride, width);
    Index column = 0;
    for (; column + kLanes <= block.columns; column += kLanes)
      tile.template run_vector<true>(column, kLanes);
    if constexpr (kHasMasks) {
      if (column < block.columns) tile.template run_vector<false>(column, block.columns - column);
    }
    activate_rows(block, pixel, kPixels);
  }

 private:
  static constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  static constexpr int kMargin = kTaps / 2;

  LW_INLINE SlideTile(const Block& block, Index pixel, Index start, Index width)
      : block_(block), rows_(block, pixel), start_(start), end_(width - start) {}

  template <bool kIsWhole>
  LW_INLINE void run_vector(Index column, Index count) const {
    const Index stride = block_.a_stride;
    Sums<kPixels, 1> sums;
    sums.fill(zero());
    const float* panel = weights_at(block_, column);
    for (Index s = 0; s < block_.segment_count; ++s) {
      const Segment& segment = block_.segments[s];
      F32 weights[kTaps];
      LW_UNROLL
      for (int tap = 0; tap < kTaps; ++tap)
        weights[tap] = load(panel + (segment.b_row + tap) * kPanel);

      Index offset = segment.a_offset + start_ * stride + column;
      LW_UNROLL
      for (int x = 0; x < kInputs; ++x, offset = opaque(offset + stride)) {
        if (x < kMargin && __builtin_expect(start_ + x < 0, 0)) continue;
        if (x >= kInputs - kMargin && __builtin_expect(x >= end_, 0)) continue;
        const F32 input = kIsWhole ? load(block_.a + offset) : load_first(block_.a + offset, count);
        LW_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) add_product(sums.at[i][0], weights[tap], input);
        }
      }
    }
    sums.finish(block_.epilogue, rows_, column, count);
  }

  const Block& block_;
  Rows rows_;
  Index start_;  // The tile's first input pixel,
  Index end_;    // and how many there are from that one on.
};

template <int kTaps, int kStride>
void slide(const Block& block, Index first, Index width) {
  // Seven sums and seven weights are what sixteen registers hold.
  Index pixel = 0;
  for (; pixel + 7 <= block.rows; pixel += 7)
    SlideTile<kTaps, kStride, 7>::run(block, pixel, first, width);
  for (; pixel + 3 <= block.rows; pixel += 3)
    SlideTile<kTaps, kStride, 3>::run(block, pixel, first, width);
  for (; pixel < block.rows; ++pixel) SlideTile<kTaps, kStride, 1>::run(block, pixel, first, width);
}

LW_TIER_END
