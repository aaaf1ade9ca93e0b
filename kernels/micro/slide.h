// Depthwise convolution along a row of outputs: each input is loaded once, and feeds every sum in
// the tile whose window covers it.
#pragma once

#include "kernels/micro/channelwise.h"

LW_TIER_BEGIN

template <int kTaps, int kStride, int kPixels>
void slide_tile(const Block& block, Index pixel, Index first, Index width) {
  constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  constexpr int kMargin = kTaps / 2;
  const Rows rows(block, pixel);
  const Index start = first + pixel * kStride;
  const Index stride = block.a_stride;

  for (Index column = 0; column < block.columns; column += kLanes) {
    const Index count = kHasMasks ? smaller(kLanes, block.columns - column) : kLanes;
    Sums<kPixels, 1> sums;
    sums.fill(zero());
    for (Index s = 0; s < block.segment_count; ++s) {
      const float* b = weights_at(block, column) + block.segments[s].b_row * kPanel;
      F32 weights[kTaps];
      LW_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(b + tap * kPanel);

      Index offset = block.segments[s].a_offset + start * stride + column;
      LW_UNROLL
      for (int x = 0; x < kInputs; ++x, offset = opaque(offset + stride)) {
        if (x < kMargin && __builtin_expect(start + x < 0, 0)) continue;
        if (x >= kInputs - kMargin && __builtin_expect(start + x >= width, 0)) continue;
        const F32 input = load_first(block.a + offset, count);
        LW_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) sums.at[i][0] = mul_add(input, weights[tap], sums.at[i][0]);
        }
      }
    }
    sums.finish(block.epilogue, rows, column, count);
  }
  activate_rows(block, pixel, kPixels);
}

template <int kTaps, int kStride>
void slide(const Block& block, Index first, Index width) {
  // Seven sums and seven weights are what sixteen registers hold.
  Index pixel = 0;
  for (; pixel + 7 <= block.rows; pixel += 7) {
    slide_tile<kTaps, kStride, 7>(block, pixel, first, width);
  }
  for (; pixel + 3 <= block.rows; pixel += 3) {
    slide_tile<kTaps, kStride, 3>(block, pixel, first, width);
  }
  for (; pixel < block.rows; ++pixel) slide_tile<kTaps, kStride, 1>(block, pixel, first, width);
}

LW_TIER_END
