// Dots for a CPU that multiplies only 16-bit numbers, from its add_pair_products. A is u8.
#pragma once

#include "kernels/simd/native_integers.h"

LW_TIER_BEGIN

constexpr bool kHasDots = false;
constexpr bool kDotsSignedInputs = false;

LW_INLINE Pairs split_signed(U32 dwords) { return split_signed(dwords, raise_even_bytes(dwords)); }

using DotOperand = Pairs;
LW_INLINE Pairs dot_inputs(U32 dwords) { return split_unsigned(dwords); }
LW_INLINE Pairs dot_weights(U32 dwords) { return split_signed(dwords); }

LW_INLINE void add_dots(DotSum& sum, const Pairs& inputs, const Pairs& weights) {
  add_pair_products(sum, inputs.even, weights.even);
  add_pair_products(sum, inputs.odd, weights.odd);
}

// Four dwords of a row that has been widened, whose odd terms lie `odd` bytes after its even ones.
struct RowDwords {
  const uint8_t* start;
  Index odd;
};
LW_INLINE RowDwords load_row_dwords(const uint8_t* from, Index odd) { return {from, odd}; }
LW_INLINE RowDwords load_row_dword(const uint8_t* from, Index odd) { return {from, odd}; }

LW_INLINE Pairs load_dot_inputs(const uint8_t* from, Index odd) {
  return {read<U32>(from), read<U32>(from + odd)};
}

template <int kLane>
LW_INLINE Pairs splat_dword(RowDwords a) {
  const uint8_t* even = a.start + kLane * kDotDepth;
  return {splat_bits(read<uint32_t>(even)), splat_bits(read<uint32_t>(even + a.odd))};
}

template <int kLane>
LW_INLINE void add_lane_dots(DotSum& sum, RowDwords a, const Pairs& weights) {
  add_dots(sum, splat_dword<kLane>(a), weights);
}

LW_TIER_END
