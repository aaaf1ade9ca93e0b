// integers.h in the compiler's generic vectors. integers_x86.h documents each operation.
#pragma once

#include "kernels/simd/integer_types.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "packed weights are little-endian");

LW_TIER_BEGIN

constexpr uint8_t kByteCodeFlip = 0;

LW_INLINE U32 add_halves(U16 x) {
  return view<U32>((view<I32>(view<U32>(x) << 16) >> 16) + (view<I32>(x) >> 16));
}

LW_INLINE U32 pinned(U32 x) { return x; }
LW_INLINE U32 raise_even_bytes(U32 x) { return x << 8; }

using DotSum = U32;
LW_INLINE DotSum start_dots(U32 initial) { return initial; }
LW_INLINE U32 end_dots(DotSum sum) { return sum; }

// Only for bytes, whose products fit 16 bits.
LW_INLINE void add_pair_products(DotSum& sum, U32 a, U32 b) {
  sum += add_halves(view<U16>(a) * view<U16>(b));
}

using CodeSum = U16;
LW_INLINE CodeSum start_codes(U32 initial) { return view<U16>(initial); }
using BlockDwords = const uint8_t*;
LW_INLINE BlockDwords load_block_dwords(const uint8_t* from) { return from; }

template <int kLane>
LW_INLINE void add_code_products(CodeSum& sum, BlockDwords a, U32 codes) {
  const U32 bytes = splat_bits(read<uint32_t>(a + kLane * kDotDepth));
  const Pairs inputs = split_signed(bytes, raise_even_bytes(bytes));
  const Pairs weights = split_unsigned(codes);
  sum += view<U16>(inputs.even) * view<U16>(weights.even) +
         view<U16>(inputs.odd) * view<U16>(weights.odd);
}
LW_INLINE U32 end_codes(CodeSum sum) { return add_halves(sum); }

// The first and second terms of each pair, with their signs.
struct PairWeights {
  U32 first;
  U32 second;
};
LW_INLINE PairWeights pair_weights(U32 pairs) {
  return {view<U32>(view<I32>(pairs << 16) >> 16), view<U32>(view<I32>(pairs) >> 16)};
}

constexpr int kPairParts = 1;

template <int kLane>
LW_INLINE void add_lane_pairs(U32& sum, Float4 a, const PairWeights& weights) {
  const PairWeights inputs = pair_weights(splat_bits(read<uint32_t>(a + kLane)));
  sum += inputs.first * weights.first + inputs.second * weights.second;
}

LW_INLINE U32 round_to_integer(F32 x) {
  const F32 rounder = splat(0x1.8p23F);
  return view<U32>(x + rounder) - view<U32>(rounder);
}

LW_INLINE F32 capped(F32 x) { return x; }
LW_INLINE U32 round_capped(F32 x) { return round_to_integer(clamp(x, splat(-512), splat(512))); }

LW_INLINE U32 narrow_in_blocks(const U32 (&x)[4], int16_t offset) {
  U8 bytes;
  LW_UNROLL
  for (int j = 0; j < 4; ++j) {
    I32 values = view<I32>(x[j] + static_cast<uint32_t>(offset));
    values = values < 0 ? 0 : values > 255 ? 255 : values;
    LW_UNROLL
    for (int i = 0; i < kLanes; ++i) bytes[j * kLanes + i] = static_cast<uint8_t>(values[i]);
  }
  return view<U32>(bytes);
}

LW_INLINE U32 load_bytes(const uint8_t* from) { return U32{from[0], from[1], from[2], from[3]}; }

LW_INLINE void interleave_in_blocks(U32 (&x)[4]) {
  uint8_t rows[4][kVectorBytes];
  __builtin_memcpy(rows, x, sizeof rows);
  for (int i = 0; i < 4; ++i) {
    x[i] = U32{};
    LW_UNROLL
    for (int row = 0; row < 4; ++row) x[i] |= load_bytes(rows[row] + i * kLanes) << (8 * row);
  }
}

using Halves = uint16_t __attribute__((vector_size(kVectorBytes / 2)));

LW_INLINE U32 narrow_to_int16(U32 low, U32 high) {
  const Halves both[] = {__builtin_convertvector(low, Halves),
                         __builtin_convertvector(high, Halves)};
  return read<U32>(both);
}

LW_INLINE U32 load_uint16(const uint8_t* from) {
  return __builtin_convertvector(read<Halves>(from), U32);
}

class ByteTable {
 public:
  LW_INLINE explicit ByteTable(const uint8_t* entries) : entries_(entries) {}

  LW_INLINE U32 at(U32 bytes) const {
    auto result = view<U8>(bytes);
    LW_UNROLL
    for (int i = 0; i < kVectorBytes; ++i) result[i] = entries_[result[i]];
    return view<U32>(result);
  }

 private:
  const uint8_t* entries_;
};

LW_INLINE F32 load_f16(const uint8_t* from) { return decode_f16(load_uint16(from)); }

LW_TIER_END
