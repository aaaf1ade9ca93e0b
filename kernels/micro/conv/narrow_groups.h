// Convolutions whose groups are too narrow to fill a vector, so that one vector holds several.
#pragma once

#include "kernels/micro/conv/channelwise.h"

LW_TIER_BEGIN

// Groups of kWidth channels in and out. Over d = 0 to kWidth - 1, channel j ^ d visits each input
// of j's group, and that is one shuffle for the whole vector. A width of 1 is depthwise.
template <int kWidth>
struct LaneGroupTile {
  template <int kRows, int kVectors>
  LW_INLINE void run(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                     Index last) const {
    Sums<kRows, kVectors> sums;
    sums.start(block.partial, rows.first, column, zero());
    for (Index s = 0; s < block.a.segment_count; ++s) {
      const Segment tap = block.a.segments[s];
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const Index channel = column + j * kLanes;
        const float* weights = weights_at(panels, channel) + tap.b_row * kPanel;
        const Index count = j + 1 < kVectors || kWidth >= kLanes ? kLanes : last;
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) {
          add_terms<0>(sums.at[i][j], rows.a[i] + tap.a_offset, channel, count, weights);
        }
      }
    }
    sums.end(block, rows.first, column);
  }

  template <int kTerm>
  static LW_INLINE void add_terms(F32& sum, const float* pixel, Index channel, Index count,
                                  const float* weights) {
    const F32 x = load_first(pixel + (channel ^ (kTerm & -kLanes)), count);
    sum = mul_add(swap_lanes<kTerm % kLanes>(x), load(weights + kTerm * kPanel), sum);
    if constexpr (kTerm + 1 < kWidth) add_terms<kTerm + 1>(sum, pixel, channel, count, weights);
  }

  Panels panels;
};

// Groups of a whole vector, in and out. A product's tile would take one group's cache line from
// each of many pixels, which all fall in the same few sets of L1. This takes the groups side by
// side.
struct PanelGroupTile {
  static constexpr bool kHasManyWeights = true;

  template <int kRows, int kVectors>
  LW_INLINE void run(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                     Index /*last*/) const {
    Sums<kRows, kVectors> sums;
    sums.start(block.partial, rows.first, column, zero());
    for (Index s = 0; s < block.a.segment_count; ++s) {
      const Segment tap = block.a.segments[s];
      const float* a[kRows];
      const float* b[kVectors];
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = opaque(rows.a[i] + tap.a_offset + column);
      space_out(b, weights_at(panels, column) + tap.b_row * kPanel, panels.stride);
      LW_UNROLL
      for (int k = 0; k < kPanel; ++k) {
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          const F32 weights = load(b[j] + k * kPanel);
          LW_UNROLL
          for (int i = 0; i < kRows; ++i)
            add_scalar_product(sums.at[i][j], a[i] + j * kPanel + k, weights);
        }
      }
    }
    sums.end(block, rows.first, column);
  }

  Panels panels;
};

// The lanes of a vector of outputs, from `column` on, and the inputs that they take.
struct Spread {
  LW_INLINE Spread(Index column, Index count, Index multiplier) : source(column / multiplier) {
    Index phase = column % multiplier;
    for (int32_t lane = 0, from = 0; lane < kLanes; ++lane) {
      lanes[lane] = from;
      if (++phase == multiplier) {
        phase = 0;
        ++from;
      }
    }
    sources = lanes[count - 1] + 1;
  }

  Index source;
  Index sources;
  int32_t lanes[kLanes];
};

void spread_channels(const StridedRows<const float>& source, Index pixels, Index columns,
                     Index multiplier, float* target) {
  const Index target_stride = (columns + kPanel - 1) & -kPanel;
  const Index inputs = columns / multiplier;
  for (Index column = 0; column < columns; column += kLanes) {
    const Spread spread(column, smaller(kLanes, columns - column), multiplier);
    const Permutation order = make_permutation(spread.lanes);
    const Index count = smaller(kLanes, inputs - spread.source);
    for (Index i = 0; i < pixels; ++i) {
      const F32 x = load_first(source.start + i * source.stride + spread.source, count);
      store(permute(x, order), target + i * target_stride + column);
    }
  }
}

// Depthwise with a channel multiplier: each input channel is spread over that many lanes.
struct SpreadTile {
  template <int kRows, int kVectors>
  LW_INLINE void run(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                     Index last) const {
    for (int j = 0; j < kVectors; ++j) {
      run_vector<kRows>(block, rows, column + j * kLanes, j + 1 < kVectors ? kLanes : last);
    }
  }

  template <int kRows>
  void run_vector(const WindowBlock& block, const Pixels<kRows>& rows, Index column,
                  Index count) const {
    const Spread spread(column, count, multiplier);
    const Permutation order = make_permutation(spread.lanes);
    Sums<kRows, 1> sums;
    sums.start(block.partial, rows.first, column, zero());
    for (Index s = 0; s < block.a.segment_count; ++s) {
      const Segment tap = block.a.segments[s];
      const F32 weights = load(weights_at(panels, column) + tap.b_row * kPanel);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const float* from = rows.a[i] + tap.a_offset + spread.source;
        const F32 x = permute(load_first(from, spread.sources), order);
        sums.at[i][0] = mul_add(x, weights, sums.at[i][0]);
      }
    }
    sums.end(block, rows.first, column);
  }

  Panels panels;
  Index multiplier;
};

LW_TIER_END
