// A network's first layer: one to three channels, at stride 1 or 2. Its sums are short, so finding
// each row would be much of a tile's time. Here a tile is neighbouring pixels, whose inputs lie a
// known distance apart, and one register reaches them all.
#pragma once

#include "kernels/micro/conv/channelwise.h"
#include "kernels/micro/spacing.h"

LW_TIER_BEGIN

template <int kChannels, int kStride, int kVectors>
class StemTile {
 public:
  // Along one run of pixels.
  __attribute__((noinline)) static void run(const WindowBlock& block, const Panels& panels,
                                            Index row, StemRun span, Index column) {
    const Index width = span.pixels;
    const float* const inputs = block.a.rows.start + block.a.rows.table[row] * kChannels;
    const float* const weights = weights_at(panels, column);
    const Index panel_stride = panels.stride;
    const Index last = smaller(kLanes, block.columns - column - (kVectors - 1) * kLanes);
    const Segment* const segments_end = block.a.segments + block.a.segment_count;
    NeighbouringOutputs outputs(block.c);
    for (Index next = 0; next < width; next += kRows) {
      // The last tile steps back over outputs that are done.
      const Index pixel = smaller(next, width - kRows);
      // Narrower tiles write slowly enough for the hardware to keep up.
      if (kVectorIsPanel && kVectors == 2 && span.prefetches_outputs)
        prefetch_outputs(block.c, block.c.rows.table[row] + pixel + kStemPixelsAhead, column);
      Sums<kRows, kVectors> sums;
      sums.fill(zero());
      for (const Segment* segment = block.a.segments; segment != segments_end; ++segment) {
        const float* a = inputs + pixel * kStep + segment->a_offset;
        const float* b = weights + segment->b_row * kPanel;
        for (const float* const end = a + segment->depth; a != end; a = opaque(a + kChannels)) {
          add_tap(sums, a, b, kVectorIsPanel ? b + panel_stride : b + kLanes);
          b += kChannels * kPanel;
        }
      }
      outputs.aim(block.c.rows.table[row] + pixel);
      sums.finish(block.c.epilogue, outputs, column, last);
    }
  }

 private:
  static constexpr int kRows = kStemPixels;
  static constexpr int kStep = kChannels * kStride;
  static constexpr int kInputs = (kRows - 1) * kStep + kChannels;

  // The first of four inputs that include all a pixel's, and none beyond the tile's.
  static constexpr int four_of(int pixel) {
    const int first = kChannels == 3 ? pixel * kStep : pixel * kStep & -4;
    return first < kInputs - 4 ? first : kInputs - 4;
  }

  static LW_INLINE void prefetch_outputs(const Output& output, Index pixel, Index column) {
    const Index stride = output.rows.stride * Spacing::kBytes;
    uintptr_t line = address_of(output.rows.start + column) + pixel * stride;
    LW_NO_UNROLL
    for (int i = 0; i < kRows; ++i, line += stride) {
      prefetch<true>(line);
      prefetch<true>(line + kLineBytes);
    }
  }

  template <int kChannel = 0>
  static LW_INLINE void add_tap(Sums<kRows, kVectors>& sums, const float* a, const float* first,
                                const float* second) {
    F32 weights[kVectors];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j)
      weights[j] = load((j == 1 ? second : first + j * kLanes) + kChannel * kPanel);
    add_pixels<kChannel>(sums, a, weights);
    if constexpr (kChannel + 1 < kChannels) add_tap<kChannel + 1>(sums, a, first, second);
  }

  template <int kChannel, int kPixel = 0>
  static LW_INLINE void add_pixels(Sums<kRows, kVectors>& sums, const float* a,
                                   const F32 (&weights)[kVectors]) {
    constexpr int kInput = kPixel * kStep + kChannel;
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      F32& sum = sums.at[kPixel][j];
      if constexpr (kMultipliesByLane) {
        constexpr int kFirst = four_of(kPixel);
        add_lane_product<kInput - kFirst>(sum, load_float4(a + kFirst), weights[j]);
      } else if constexpr (kVectors == 1 || kPixel % kStemBroadcastPeriod != 0) {
        add_scalar_product(sum, a + kInput, weights[j]);
      } else {
        add_product(sum, splat(a[kInput]), weights[j]);
      }
    }
    if constexpr (kPixel + 1 < kRows) add_pixels<kChannel, kPixel + 1>(sums, a, weights);
  }
};

template <int kChannels, int kStride>
void stem(const WindowBlock& block, Panels weights, StemRun span) {
  for (Index row = 0; row < block.rows; ++row) {
    Index column = 0;
    if constexpr (kVectorIsPanel) {
      for (; column + kPanel < block.columns; column += 2 * kPanel)
        StemTile<kChannels, kStride, 2>::run(block, weights, row, span, column);
    }
    for (; column < block.columns; column += kPanel)
      StemTile<kChannels, kStride, kPanelVectors>::run(block, weights, row, span, column);
    activate_rows(
        {{block.c.rows.start + block.c.rows.table[row] * block.c.rows.stride, block.c.rows.stride},
         block.c.epilogue},
        0, span.pixels, block.columns);
  }
}

LW_TIER_END
