// How a tile that multiplies floats reads a WeightType from the lines at its place. value(tile, j,
// term) gives one term of a line for vector j of its columns: a weight, or a block's code plus
// kLowBias, or kHighBias if the term's bit 2 is set.
#pragma once

#include "kernels/simd/integers.h"
#include "kernels/tables/weight_types.h"

LW_TIER_BEGIN

template <WeightType kType>
struct WeightDecoder;

template <>
struct WeightDecoder<WeightType::kF16> {
  template <class Tile>
  static LW_INLINE F32 value(const Tile& tile, int j, Index term) {
    return load_f16(tile.b(j, term * kLineBytes / 2, 2));
  }
};

template <>
struct WeightDecoder<WeightType::kBf16> {
  template <class Tile>
  static LW_INLINE F32 value(const Tile& tile, int j, Index term) {
    return view<F32>(term == 0 ? tile.line(j, 0) << 16 : tile.line(j, 0) & 0xFFFF0000);
  }
};

template <>
struct WeightDecoder<WeightType::kU4> {
  // A nibble that is set into the mantissa of one of these counts in ones. That saves converting
  // it, and half of the shifts.
  static constexpr float kLowBias = 0x1p23F;
  static constexpr float kHighBias = 0x1p19F;

  template <class Tile>
  static LW_INLINE F32 value(const Tile& tile, int j, Index term) {
    const U32 bytes = tile.line(j, 0) >> static_cast<int>((term & 3) * 8);
    return view<F32>(term < 4 ? (bytes & 0x0F) | view<uint32_t>(kLowBias)
                              : (bytes & 0xF0) | view<uint32_t>(kHighBias));
  }
};

template <>
struct WeightDecoder<WeightType::kU8> {
  static constexpr float kLowBias = 0;
  static constexpr float kHighBias = 0;

  template <class Tile>
  static LW_INLINE F32 value(const Tile& tile, int j, Index term) {
    return to_float(tile.line(j, 0) >> static_cast<int>((term & 3) * 8) & 0xFF);
  }
};

LW_TIER_END
