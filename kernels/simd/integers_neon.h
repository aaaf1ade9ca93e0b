// integers.h for NEON, with or without dot products. integers_x86.h documents each operation.
#pragma once

#include "kernels/simd/integer_types.h"

LW_TIER_BEGIN

LW_INLINE U32 pinned(U32 x) {
  __asm__ volatile("" : "+w"(x));
  return x;
}

LW_INLINE U32 raise_even_bytes(U32 x) { return x << 8; }

constexpr uint8_t kByteCodeFlip = 0x80;  // NEON takes codes as signed, so with zero point 0.

using BlockDwords = int8x16_t;
LW_INLINE BlockDwords load_block_dwords(const uint8_t* from) { return read<int8x16_t>(from); }

#ifdef __ARM_FEATURE_DOTPROD
#define LW_HAS_DOTS

constexpr bool kHasDots = true;
constexpr bool kDotsSignedInputs = true;

using DotSum = int32x4_t;
LW_INLINE DotSum start_dots(U32 initial) { return view<DotSum>(initial); }
LW_INLINE U32 end_dots(DotSum sum) { return view<U32>(sum); }

using DotOperand = int8x16_t;
LW_INLINE DotOperand dot_inputs(U32 dwords) { return view<int8x16_t>(dwords); }
LW_INLINE DotOperand dot_weights(U32 dwords) { return view<int8x16_t>(dwords); }
LW_INLINE void add_dots(DotSum& sum, DotOperand inputs, DotOperand weights) {
  sum = vdotq_s32(sum, inputs, weights);
}

LW_INLINE DotOperand load_dot_inputs(const uint8_t* from, Index /*odd*/) {
  return read<DotOperand>(from);
}

using RowDwords = int8x16_t;
LW_INLINE RowDwords load_row_dwords(const uint8_t* from, Index /*odd*/) {
  return read<int8x16_t>(from);
}
LW_INLINE RowDwords load_row_dword(const uint8_t* from, Index /*odd*/) {
  return view<int8x16_t>(splat_bits(read<uint32_t>(from)));
}

// In assembly, so that GCC keeps the order of the source rather than hoisting loads and spilling.
template <int kLane>
LW_INLINE void add_lane_dots(DotSum& sum, RowDwords a, DotOperand weights) {
  __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sum) : "w"(weights), "w"(a), "i"(kLane));
}

using CodeSum = DotSum;
LW_INLINE CodeSum start_codes(U32 initial) { return start_dots(initial); }
template <int kLane>
LW_INLINE void add_code_products(CodeSum& sum, BlockDwords a, U32 codes) {
  add_lane_dots<kLane>(sum, a, dot_weights(codes));
}
LW_INLINE U32 end_codes(CodeSum sum) { return end_dots(sum); }

#else

// NEON's multiplies widen without adding neighbours, so a column has two lanes until the end.
struct DotSum {
  int32x4_t low;
  int32x4_t high;
};
LW_INLINE DotSum start_dots(U32 initial) {
  const auto sums = view<int32x4_t>(initial);
  return {vzip1q_s32(sums, int32x4_t{}), vzip2q_s32(sums, int32x4_t{})};
}
LW_INLINE U32 end_dots(const DotSum& sum) { return view<U32>(vpaddq_s32(sum.low, sum.high)); }

LW_INLINE void add_pair_products(DotSum& sum, U32 a, U32 b) {
  const auto first = view<int16x8_t>(a);
  const auto second = view<int16x8_t>(b);
  sum.low = vmlal_s16(sum.low, vget_low_s16(first), vget_low_s16(second));
  sum.high = vmlal_high_s16(sum.high, first, second);
}

struct CodeSum {
  int16x8_t low;
  int16x8_t high;
};
LW_INLINE CodeSum start_codes(U32 initial) {
  const auto halves = view<int16x8_t>(initial);
  return {vzip1q_s16(halves, int16x8_t{}), vzip2q_s16(halves, int16x8_t{})};
}

template <int kLane>
LW_INLINE void add_code_products(CodeSum& sum, BlockDwords a, U32 codes) {
  const auto inputs = view<int8x16_t>(vdupq_laneq_u32(view<uint32x4_t>(a), kLane));
  const auto weights = view<int8x16_t>(codes);
  sum.low = vmlal_s8(sum.low, vget_low_s8(inputs), vget_low_s8(weights));
  sum.high = vmlal_high_s8(sum.high, inputs, weights);
}
LW_INLINE U32 end_codes(const CodeSum& sum) {
  return view<U32>(vpaddlq_s16(vpaddq_s16(sum.low, sum.high)));
}

#endif

#ifdef __ARM_FEATURE_MATMUL_INT8

// Each operand is eight terms of two rows or columns, and the sums are a 2x2 matrix by rows.
LW_INLINE void add_matrix_product(DotSum& sum, U32 rows, U32 columns) {
  __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(rows), "w"(columns));
}

LW_INLINE U32 load_two_rows(const uint8_t* first, const uint8_t* second) {
  U32 rows;
  __asm__("zip1 %0.2d, %1.2d, %2.2d" : "=w"(rows) : "w"(vld1_u8(first)), "w"(vld1_u8(second)));
  return rows;
}

// The first halves of both vectors, and the second halves.
LW_INLINE U32 join_low_halves(U32 a, U32 b) {
  return view<U32>(vzip1q_u64(view<uint64x2_t>(a), view<uint64x2_t>(b)));
}
LW_INLINE U32 join_high_halves(U32 a, U32 b) {
  return view<U32>(vzip2q_u64(view<uint64x2_t>(a), view<uint64x2_t>(b)));
}

#endif

// NEON does not add neighbouring products, so each pair's first terms go to the low half.
LW_INLINE U32 pair_weights(U32 pairs) {
  constexpr uint8x16_t kOrder = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return view<U32>(vqtbl1q_u8(view<uint8x16_t>(pairs), kOrder));
}

// A lane is then one code, since an in-order core would stall between two products for one sum.
constexpr int kPairParts = 2;

template <int kLane>
LW_INLINE void add_lane_pairs(U32& sum, Float4 a, U32 weights) {
  if constexpr (kLane % 2 == 0) {
    __asm__ volatile("smlal %0.4s, %1.4h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(weights), "x"(a.raw), "i"(kLane));
  } else {
    __asm__ volatile("smlal2 %0.4s, %1.8h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(weights), "x"(a.raw), "i"(kLane));
  }
}

LW_INLINE U32 round_to_integer(F32 x) { return view<U32>(vcvtnq_s32_f32(x.raw)); }

LW_INLINE F32 capped(F32 x) { return x; }
LW_INLINE U32 round_capped(F32 x) { return round_to_integer(x); }

LW_INLINE int16x8_t narrow_to_halves(U32 low, U32 high, int16_t offset) {
  return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(view<int32x4_t>(low)), view<int32x4_t>(high)),
                    vdupq_n_s16(offset));
}

LW_INLINE U32 narrow_in_blocks(const U32 (&x)[4], int16_t offset) {
  return view<U32>(vqmovun_high_s16(vqmovun_s16(narrow_to_halves(x[0], x[1], offset)),
                                    narrow_to_halves(x[2], x[3], offset)));
}

LW_INLINE U32 narrow_to_int16(U32 low, U32 high) {
  return view<U32>(vuzp1q_s16(view<int16x8_t>(low), view<int16x8_t>(high)));
}

LW_INLINE U32 load_uint16(const uint8_t* from) {
  return view<U32>(vmovl_u16(read<uint16x4_t>(from)));
}

LW_INLINE void interleave_in_blocks(U32 (&x)[4]) {
  const uint8x16x2_t upper = vzipq_u8(view<uint8x16_t>(x[0]), view<uint8x16_t>(x[1]));
  const uint8x16x2_t lower = vzipq_u8(view<uint8x16_t>(x[2]), view<uint8x16_t>(x[3]));
  LW_UNROLL
  for (int i = 0; i < 2; ++i) {
    const uint16x8x2_t dwords =
        vzipq_u16(view<uint16x8_t>(upper.val[i]), view<uint16x8_t>(lower.val[i]));
    x[2 * i] = view<U32>(dwords.val[0]);
    x[2 * i + 1] = view<U32>(dwords.val[1]);
  }
}

LW_INLINE U32 load_bytes(const uint8_t* from) {
  return view<U32>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read<uint32_t>(from))))));
}

// A lookup takes 64 entries, and gives 0 for the places beyond them.
class ByteTable {
 public:
  LW_INLINE explicit ByteTable(const uint8_t* entries)
      : first_(vld1q_u8_x4(entries)),
        second_(vld1q_u8_x4(entries + 64)),
        third_(vld1q_u8_x4(entries + 128)),
        fourth_(vld1q_u8_x4(entries + 192)) {}

  LW_INLINE U32 at(U32 bytes) const {
    const auto places = view<uint8x16_t>(bytes);
    const uint8x16_t low = vqtbl4q_u8(first_, places) | vqtbl4q_u8(second_, places ^ 64);
    return view<U32>(low | vqtbl4q_u8(third_, places ^ 128) | vqtbl4q_u8(fourth_, places ^ 192));
  }

 private:
  uint8x16x4_t first_, second_, third_, fourth_;
};

LW_INLINE F32 load_f16(const uint8_t* from) { return F32(vcvt_f32_f16(read<float16x4_t>(from))); }

LW_TIER_END
