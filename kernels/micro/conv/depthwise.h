// Depthwise convolution. A tile is a few pixels of one output row, and one vector of channels: it
// loads each input once, and feeds every sum whose window covers it. Tiles go through the channels
// and then down the rows, so that L1 still has the inputs that one row shares with the next.
#pragma once

#include "kernels/micro/conv/channelwise.h"
#include "kernels/micro/spacing.h"

LW_TIER_BEGIN

template <int kTaps, int kStride, int kPixels>
class DepthwiseTile {
 public:
  // Runs the column of tiles that starts at `pixel`.
  __attribute__((noinline)) static void run(const DepthwiseBlock& block, Index pixel, Index channel,
                                            Index end) {
    const Index whole = channel + ((end - channel) & -kLanes);
    DepthwiseTile tile(block, block.x.first + pixel * kStride);
    for (Index row = 0; row < block.rows; ++row) {
      tile.aim(block, row, pixel);
      for (Index column = channel; column < whole; column += kLanes)
        tile.template run_vector<true>(column, kLanes);
      if constexpr (kHasMasks || kPixels == 1) {
        if (whole < end) tile.template run_vector<false>(whole, end - whole);
      }
    }
  }

 private:
  static constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  static constexpr int kMargin = kTaps / 2;

  LW_INLINE DepthwiseTile(const DepthwiseBlock& block, Index x)
      : epilogue_(block.c.epilogue),
        inputs_(block.input_stride),
        outputs_(block.c),
        row_bytes_(block.x.size * block.input_stride * Spacing::kBytes),
        x_(x),
        room_(block.x.size - x) {}

  LW_INLINE void aim(const DepthwiseBlock& block, Index row, Index pixel) {
    const Index y = block.y.first + row * block.y_stride;
    const Index skipped = y < 0 ? -y : 0;
    rows_of_taps_ = smaller(block.y_taps, block.y.size - y) - skipped;
    input_ = bytes_on(block.input,
                      (y + skipped) * row_bytes_ + x_ * block.input_stride * Spacing::kBytes);
    weights_ = {block.weights.start + skipped * kTaps * kPanel, block.weights.stride};
    outputs_.aim(row * block.output_width + pixel);
  }

  template <bool kIsWhole>
  LW_INLINE void run_vector(Index column, Index count) const {
    Sums<kPixels, 1> sums;
    sums.fill(zero());
    const float* taps = weights_at(weights_, column);
    const float* row = bytes_on(input_, column * Spacing::kBytes);
    for (Index left = rows_of_taps_; left > 0; --left) {
      F32 weights[kTaps];
      LW_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(taps + tap * kPanel);
      const float* base = row;
      LW_UNROLL
      for (int x = 0; x < kInputs; ++x) {
        const float* from = inputs_.walk(base, x);
        if (x < kMargin && __builtin_expect(x_ + x < 0, 0)) continue;
        if (x >= kInputs - kMargin && __builtin_expect(x >= room_, 0)) continue;
        const F32 input = kIsWhole ? load(from) : load_first(from, count);
        LW_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) add_product(sums.at[i][0], weights[tap], input);
        }
      }
      taps += kTaps * kPanel;
      row = bytes_on(row, row_bytes_);
    }
    sums.finish(epilogue_, outputs_, column, count);
  }

  const Epilogue& epilogue_;
  Spacing inputs_;
  NeighbouringOutputs outputs_;
  Index row_bytes_;
  Index x_;     // The first input pixel,
  Index room_;  // and how many there are from that one on.
  Index rows_of_taps_ = 0;
  const float* input_ = nullptr;
  Panels weights_ = {};
};

template <int kTaps, int kStride>
void depthwise_channels(const DepthwiseBlock& block, Index channel, Index end) {
  constexpr Index kWide = kDepthwisePixels;
  constexpr Index kNarrow = kIsCompact ? kWide : (kWide + 1) / 2;
  // A last tile may step back over outputs that are done, unless it would add to them.
  const bool may_repeat = block.c.epilogue.residual != block.c.rows.start;
  for (Index pixel = 0; pixel < block.pixels;) {
    const Index left = block.pixels - pixel;
    const Index reach = may_repeat ? block.pixels : left;
    if (left > kNarrow && reach >= kWide) {
      pixel = smaller(pixel + kWide, block.pixels);
      DepthwiseTile<kTaps, kStride, kWide>::run(block, pixel - kWide, channel, end);
    } else if (left > 1 && reach >= kNarrow) {
      pixel = smaller(pixel + kNarrow, block.pixels);
      DepthwiseTile<kTaps, kStride, kNarrow>::run(block, pixel - kNarrow, channel, end);
    } else {
      DepthwiseTile<kTaps, kStride, 1>::run(block, pixel++, channel, end);
    }
  }
}

template <int kTaps, int kStride>
void depthwise(const DepthwiseBlock& block) {
  // Without cheap masks, only the narrowest tile has code for part of a vector.
  const Index tiled = kHasMasks ? block.channels : block.channels & -kLanes;
  for (Index channel = 0; channel < tiled; channel += block.channel_step)
    depthwise_channels<kTaps, kStride>(block, channel,
                                       smaller(channel + block.channel_step, tiled));
  for (Index pixel = 0; tiled < block.channels && pixel < block.pixels; ++pixel)
    DepthwiseTile<kTaps, kStride, 1>::run(block, pixel, tiled, block.channels);
  for (Index row = 0; row < block.rows; ++row)
    activate_rows(block.c, row * block.output_width, block.pixels, block.channels);
}

LW_TIER_END
