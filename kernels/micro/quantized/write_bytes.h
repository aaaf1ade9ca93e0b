// Rounding floats to the bytes of an encoding.
#pragma once

#include "kernels/simd/integers.h"
#include "kernels/tables/convert.h"

LW_TIER_BEGIN

// Writes `count` bytes, where `source.at(i, lanes)` gives the values from i on, rounded and in
// range.
template <class Source>
LW_INLINE void write_bytes(const Source& source, Index count, int16_t offset, uint8_t flip,
                           uint8_t* output) {
  const U32 flips = splat_bytes(flip);
  U32 values[4];
  Index i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    LW_UNROLL
    for (int j = 0; j < 4; ++j) values[j] = source.at(i + j * kLanes, kLanes);
    write(narrow_to_bytes(values, offset) ^ flips, output + i);
  }
  if (i == count) return;
  LW_UNROLL
  for (int j = 0; j < 4; ++j) {
    const Index start = i + j * kLanes;
    values[j] = start < count ? source.at(start, smaller(kLanes, count - start)) : U32{};
  }
  store_bytes(narrow_to_bytes(values, offset) ^ flips, output + i, count - i);
}

// s8 is written as u8 with its top bit flipped.
LW_INLINE uint8_t flip_of(const Rounding& rounding) { return rounding.is_signed ? 0x80 : 0; }
LW_INLINE int16_t offset_of(const Rounding& rounding) {
  return static_cast<int16_t>(rounding.zero_point + flip_of(rounding));
}

// NaN gives 0, since only it fails both comparisons.
LW_INLINE U32 round_within(F32 x, F32 low, F32 high) {
  return round_to_integer(if_less(low, x, at_most(x, high), if_less(x, splat(256), low, zero())));
}

LW_TIER_END
