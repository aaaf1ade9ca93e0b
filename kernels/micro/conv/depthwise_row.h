// Depthwise convolution along a row of outputs: each input is loaded once, and feeds every sum in
// the tile whose window covers it.
#pragma once

#include "kernels/micro/conv/channelwise.h"

LW_TIER_BEGIN

template <int kTaps, int kStride, int kPixels>
class DepthwiseRowTile {
 public:
  static void run(const DepthwiseRow& row, Index pixel) {
    const DepthwiseRowTile tile(row, pixel, row.first + pixel * kStride);
    Index column = 0;
    for (; column + kLanes <= row.channels; column += kLanes)
      tile.template run_vector<true>(column, kLanes);
    if constexpr (kHasMasks) {
      if (column < row.channels) tile.template run_vector<false>(column, row.channels - column);
    }
    activate_rows(row.c, pixel, kPixels, row.channels);
  }

 private:
  static constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  static constexpr int kMargin = kTaps / 2;

  LW_INLINE DepthwiseRowTile(const DepthwiseRow& row, Index pixel, Index start)
      : row_(row), rows_{row.c, pixel}, start_(start), end_(row.width - start) {}

  template <bool kIsWhole>
  LW_INLINE void run_vector(Index column, Index count) const {
    const Index stride = row_.a.rows.stride;
    Sums<kPixels, 1> sums;
    sums.fill(zero());
    const float* panel = weights_at(row_.weights, column);
    for (Index s = 0; s < row_.a.segment_count; ++s) {
      const Segment& segment = row_.a.segments[s];
      F32 weights[kTaps];
      LW_UNROLL
      for (int tap = 0; tap < kTaps; ++tap)
        weights[tap] = load(panel + (segment.b_row + tap) * kPanel);

      Index offset = segment.a_offset + start_ * stride + column;
      LW_UNROLL
      for (int x = 0; x < kInputs; ++x, offset = opaque(offset + stride)) {
        if (x < kMargin && __builtin_expect(start_ + x < 0, 0)) continue;
        if (x >= kInputs - kMargin && __builtin_expect(x >= end_, 0)) continue;
        const F32 input = kIsWhole ? load(row_.a.rows.start + offset)
                                   : load_first(row_.a.rows.start + offset, count);
        LW_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) add_product(sums.at[i][0], weights[tap], input);
        }
      }
    }
    sums.finish(row_.c.epilogue, rows_, column, count);
  }

  const DepthwiseRow& row_;
  OutputRows rows_;
  Index start_;  // The tile's first input pixel,
  Index end_;    // and how many there are from that one on.
};

template <int kTaps, int kStride>
void depthwise_row(const DepthwiseRow& row) {
  Index pixel = 0;
  for (; pixel + kDepthwiseRowPixels <= row.pixels; pixel += kDepthwiseRowPixels)
    DepthwiseRowTile<kTaps, kStride, kDepthwiseRowPixels>::run(row, pixel);
  for (; pixel + 3 <= row.pixels; pixel += 3) DepthwiseRowTile<kTaps, kStride, 3>::run(row, pixel);
  for (; pixel < row.pixels; ++pixel) DepthwiseRowTile<kTaps, kStride, 1>::run(row, pixel);
}

LW_TIER_END
