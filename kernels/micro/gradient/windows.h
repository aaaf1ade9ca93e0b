// The gradients of windows in which each channel keeps to itself: pools, and depthwise weights.
#pragma once

#include "kernels/simd/vector.h"
#include "kernels/tables/gradient.h"

LW_TIER_BEGIN

// A vector of channels, from `first` on.
struct Channels {
  LW_INLINE F32 read(const StridedRows<const float>& rows, Index pixel) const {
    return load_first(rows.start + pixel * rows.stride + first, lanes);
  }
  LW_INLINE void add(F32 x, const StridedRows<float>& rows, Index pixel) const {
    float* place = rows.start + pixel * rows.stride + first;
    store_first(load_first(place, lanes) + x, place, lanes);
  }

  Index first;
  Index lanes;
};

// Calls pass.take(window, channels, pixel) for each tap, in the order of the forward pass.
template <class Pass>
LW_INLINE void for_each_tap(const PoolWindow& window, Channels channels, Pass& pass) {
  for (Index z = 0; z < window.taps[0]; ++z) {
    for (Index y = 0; y < window.taps[1]; ++y) {
      const Index row = z * window.steps[0] + y * window.steps[1];
      for (Index x = 0; x < window.taps[2]; ++x)
        pass.take(window, channels, row + x * window.steps[2]);
    }
  }
}

struct FindLargest {
  LW_INLINE void take(const PoolWindow& window, Channels channels, Index pixel) {
    const F32 x = channels.read(window.input, pixel);
    largest = keep_nan(x, at_least(largest, x));
  }

  F32 largest;
};

// The first tap that matches takes all that is left.
struct GiveToLargest {
  LW_INLINE void take(const PoolWindow& window, Channels channels, Index pixel) {
    const F32 x = channels.read(window.input, pixel);
    const F32 matches = if_equal(x, x, if_equal(x, largest, splat(1), zero()), splat(1));
    channels.add(if_equal(matches, zero(), zero(), left), window.input_gradient, pixel);
    left = if_equal(matches, zero(), left, zero());
  }

  F32 largest;
  F32 left;
};

struct GiveToAll {
  LW_INLINE void take(const PoolWindow& window, Channels channels, Index pixel) const {
    channels.add(share, window.input_gradient, pixel);
  }

  F32 share;
};

template <bool kIsMax>
void back_through_pool(const PoolWindow& given) {
  const PoolWindow window = given;  // A copy, which no store can change.
  for (Index first = 0; first < window.channels; first += kLanes) {
    const Channels channels{first, smaller(kLanes, window.channels - first)};
    const F32 gradient = load_first(window.output_gradient + first, channels.lanes);
    if constexpr (kIsMax) {
      FindLargest search{splat(-__builtin_inff())};
      for_each_tap(window, channels, search);
      GiveToLargest pass{search.largest, gradient};
      for_each_tap(window, channels, pass);
    } else {
      GiveToAll pass{gradient / splat(window.divisor)};
      for_each_tap(window, channels, pass);
    }
  }
}

// Each vector has `lanes` channels.
template <int kVectors>
LW_INLINE void add_vector_products(const ChannelProducts& block, Index first, Index lanes) {
  F32 sums[kVectors];
  LW_UNROLL
  for (F32& sum : sums) sum = zero();
  const Index a_stride = block.a.rows.stride;
  const Index b_stride = block.b_step;
  for (Index i = 0; i < block.a.segment_count; ++i) {
    const Segment segment = block.a.segments[i];
    const float* a = block.a.rows.start + segment.a_offset * a_stride + first;
    const float* b = block.b.start + segment.b_row * block.b.stride + first;
    for (Index k = 0; k < segment.depth; ++k) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        add_product(sums[j], load_first(a + k * a_stride + j * kLanes, lanes),
                    load_first(b + k * b_stride + j * kLanes, lanes));
      }
    }
  }
  LW_UNROLL
  for (int j = 0; j < kVectors; ++j)
    Channels{first + j * kLanes, lanes}.add(sums[j], {block.totals, 0}, 0);
}

void add_channel_products(const ChannelProducts& block) {
  Index first = 0;
  for (; first + 4 * kLanes <= block.channels; first += 4 * kLanes)
    add_vector_products<4>(block, first, kLanes);
  for (; first + 2 * kLanes <= block.channels; first += 2 * kLanes)
    add_vector_products<2>(block, first, kLanes);
  for (; first < block.channels; first += kLanes)
    add_vector_products<1>(block, first, smaller(kLanes, block.channels - first));
}

LW_TIER_END
