// Dots for a CPU that multiplies only 16-bit numbers, from its add_pair_products. A is u8.
#pragma once

LW_TIER_BEGIN

constexpr bool kHasDots = false;
constexpr bool kDotsSignedInputs = false;

using DotOperand = Pairs;
LW_INLINE Pairs dot_inputs(U32 quads) { return split_unsigned(quads); }
LW_INLINE Pairs dot_weights(U32 quads) { return split_signed(quads); }

LW_INLINE void add_dots(DotSum& sum, const Pairs& inputs, const Pairs& weights) {
  add_pair_products(sum, inputs.even, weights.even);
  add_pair_products(sum, inputs.odd, weights.odd);
}

// Four quads of a row that has been widened, whose odd terms lie `odd` bytes after its even ones.
struct RowQuads {
  const uint8_t* start;
  Index odd;
};
LW_INLINE RowQuads load_row_quads(const uint8_t* from, Index odd) { return {from, odd}; }
LW_INLINE RowQuads load_row_quad(const uint8_t* from, Index odd) { return {from, odd}; }

LW_INLINE Pairs load_dot_inputs(const uint8_t* from, Index odd) {
  return {read<U32>(from), read<U32>(from + odd)};
}

template <int kLane>
LW_INLINE Pairs splat_quad(RowQuads a) {
  const uint8_t* even = a.start + kLane * kQuad;
  return {splat_bits(read<uint32_t>(even)), splat_bits(read<uint32_t>(even + a.odd))};
}

template <int kLane>
LW_INLINE void add_lane_dots(DotSum& sum, RowQuads a, const Pairs& weights) {
  add_dots(sum, splat_quad<kLane>(a), weights);
}

LW_TIER_END
