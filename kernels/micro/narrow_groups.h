// Convolutions whose groups are too narrow to fill a vector, so that one vector holds several.
#pragma once

#include "kernels/micro/channelwise.h"

LW_TIER_BEGIN

// Groups of kWidth channels in and out. Over d = 0 to kWidth - 1, channel j ^ d visits each input
// of j's group, and that is one shuffle for the whole vector. A width of 1 is depthwise.
template <int kWidth>
struct LaneGroupTile {
  template <int kRows, int kVectors>
  static LW_INLINE void run(const Block& block, const Pixels<kRows>& rows, Index column,
                            Index last) {
    Sums<kRows, kVectors> sums;
    sums.start(block, rows, column, zero());
    for (Index s = 0; s < block.segment_count; ++s) {
      const Segment tap = block.segments[s];
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const Index channel = column + j * kLanes;
        const float* weights = weights_at(block, channel) + tap.b_row * kPanel;
        const Index count = j + 1 < kVectors || kWidth >= kLanes ? kLanes : last;
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) {
          add_terms<0>(sums.at[i][j], rows.a[i] + tap.a_offset, channel, count, weights);
        }
      }
    }
    sums.end(block, rows, column);
  }

  template <int kTerm>
  static LW_INLINE void add_terms(F32& sum, const float* pixel, Index channel, Index count,
                                  const float* weights) {
    const F32 x = load_first(pixel + (channel ^ (kTerm & -kLanes)), count);
    sum = mul_add(swap_lanes<kTerm % kLanes>(x), load(weights + kTerm * kPanel), sum);
    if constexpr (kTerm + 1 < kWidth) add_terms<kTerm + 1>(sum, pixel, channel, count, weights);
  }
};

// Depthwise with a channel multiplier: each input channel is spread over that many lanes.
struct SpreadTile {
  template <int kRows, int kVectors>
  static LW_INLINE void run(const Block& block, const Pixels<kRows>& rows, Index column,
                            Index last) {
    for (int j = 0; j < kVectors; ++j) {
      run_vector<kRows>(block, rows, column + j * kLanes, j + 1 < kVectors ? kLanes : last);
    }
  }

  template <int kRows>
  static void run_vector(const Block& block, const Pixels<kRows>& rows, Index column, Index count) {
    const Index source = column / block.multiplier;
    int32_t lanes[kLanes];
    Index phase = column % block.multiplier;
    for (int32_t lane = 0, from = 0; lane < kLanes; ++lane) {
      lanes[lane] = from;
      if (++phase == block.multiplier) {
        phase = 0;
        ++from;
      }
    }
    const Permutation order = make_permutation(lanes);
    const Index sources = lanes[count - 1] + 1;

    Sums<kRows, 1> sums;
    sums.start(block, rows, column, zero());
    for (Index s = 0; s < block.segment_count; ++s) {
      const Segment tap = block.segments[s];
      const F32 weights = load(weights_at(block, column) + tap.b_row * kPanel);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const F32 x = permute(load_first(rows.a[i] + tap.a_offset + source, sources), order);
        sums.at[i][0] = mul_add(x, weights, sums.at[i][0]);
      }
    }
    sums.end(block, rows, column);
  }
};

LW_TIER_END
