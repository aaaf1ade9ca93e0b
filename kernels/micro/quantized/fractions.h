// The rule by which f32 inputs become bytes inside a call.
#pragma once

#include "kernels/simd/integers.h"

LW_TIER_BEGIN

// As integers, sizes keep their order, and NaN is above infinity.
LW_INLINE U32 sizes_of(F32 x) { return view<U32>(magnitude(x)); }

LW_INLINE U32 largest_sizes(const float* input, Index count) {
  U32 largest[2] = {};
  Index i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    LW_UNROLL
    for (int j = 0; j < 2; ++j) {
      const float* pair = input + i + 2 * j * kLanes;
      largest[j] = larger(largest[j], larger(sizes_of(load(pair)), sizes_of(load(pair + kLanes))));
    }
  }
  for (; i < count; i += kLanes)
    largest[0] = larger(largest[0], sizes_of(load_first(input + i, smaller(kLanes, count - i))));
  return larger(largest[0], largest[1]);
}

// Values scaled so that the largest becomes 127.
struct Fractions {
  LW_INLINE Fractions(const float* values, U32 largest) : input(values) {
    const U32 floor = sizes_of(splat(0x1p-119F));  // It keeps the factor finite.
    const float size = first_lane(view<F32>(spread_largest(larger(largest, floor))));
    scale = size <= __FLT_MAX__ ? size / 127 : __builtin_nanf("");
    factor = splat(127 / size);
  }
  LW_INLINE Fractions(const float* values, Index count)
      : Fractions(values, largest_sizes(values, count)) {}

  LW_INLINE U32 at(Index i, Index lanes) const {
    return round_to_integer(load_first(input + i, lanes) * factor);
  }

  const float* input;
  float scale;
  F32 factor;
};

LW_TIER_END
