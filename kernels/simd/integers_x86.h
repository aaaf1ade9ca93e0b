// integers.h for SSE4.2, AVX2 and AVX-512, with or without VNNI. Sums are added in assembly for the
// reason that add_product gives.
#pragma once

#include "kernels/simd/integer_types.h"

#if LW_AVX512
#define LW_MM(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define LW_MM(name) _mm256_##name
#else
#define LW_MM(name) _mm_##name
#endif

#if defined(__AVX512VNNI__)
#define LW_VNNI(name) #name
#elif defined(__AVXVNNI__)
#define LW_VNNI(name) "%{vex%} " #name
#endif

LW_TIER_BEGIN

using Raw = decltype(LW_MM(set1_epi32)(0));
LW_INLINE Raw raw(U32 x) { return view<Raw>(x); }

// Has `x` worked out here, where GCC would put that off until its first use.
LW_INLINE U32 pinned(U32 x) {
  __asm__ volatile("" : "+v"(x));
  return x;
}

// Each even byte moves to the odd place after it; the even places are unspecified. It is a shuffle,
// since the shifters are busy.
LW_INLINE U32 raise_even_bytes(U32 x) { return view<U32>(LW_MM(alignr_epi8)(raw(x), raw(x), 15)); }

using DotSum = U32;
LW_INLINE DotSum start_dots(U32 initial) { return initial; }
LW_INLINE U32 end_dots(DotSum sum) { return sum; }

using CodeSum = U32;
LW_INLINE CodeSum start_codes(U32 initial) { return initial; }
constexpr uint8_t kByteCodeFlip = 0;  // Xor-ed into codes of 8 bits.

// Four dwords of inputs.
using BlockDwords = const uint8_t*;
LW_INLINE BlockDwords load_block_dwords(const uint8_t* from) { return from; }

#ifdef LW_VNNI
#define LW_HAS_DOTS

constexpr bool kHasDots = true;
constexpr bool kDotsSignedInputs = false;

using DotOperand = U32;
LW_INLINE U32 dot_inputs(U32 dwords) { return dwords; }
LW_INLINE U32 dot_weights(U32 dwords) { return dwords; }

LW_INLINE void add_dots(DotSum& sum, U32 inputs, U32 weights) {
  __asm__ volatile(LW_VNNI(vpdpbusd) " %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
}

LW_INLINE void add_pair_products(DotSum& sum, U32 a, U32 b) {
  __asm__ volatile(LW_VNNI(vpdpwssd) " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}

LW_INLINE U32 load_dot_inputs(const uint8_t* from, Index /*odd*/) { return read<U32>(from); }

using RowDwords = const uint8_t*;
LW_INLINE RowDwords load_row_dwords(const uint8_t* from, Index /*odd*/) { return from; }
LW_INLINE RowDwords load_row_dword(const uint8_t* from, Index /*odd*/) { return from; }

template <int kLane>
LW_INLINE void add_lane_dots(DotSum& sum, RowDwords a, U32 weights) {
  add_dots(sum, splat_bits(read<uint32_t>(a + kLane * kDotDepth)), weights);
}

template <int kLane>
LW_INLINE void add_code_products(CodeSum& sum, BlockDwords a, U32 codes) {
  add_dots(sum, codes, splat_bits(read<uint32_t>(a + kLane * kDotDepth)));
}
// Or GCC copies every sum in each turn of the loop before.
LW_INLINE U32 end_codes(CodeSum sum) { return pinned(sum); }

#else

LW_INLINE void add_pair_products(DotSum& sum, U32 a, U32 b) {
#if HWY_TARGET == HWY_SSE4
  __asm__ volatile("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(sum), "+x"(b) : "x"(a));
#else
  U32 product;
  __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                   : "+v"(sum), "=v"(product)
                   : "v"(a), "vm"(b));
#endif
}

// Each pair of u8 times a pair of s8, in 16 bits that saturate.
LW_INLINE U32 multiply_byte_pairs(U32 inputs, U32 weights) {
  return view<U32>(LW_MM(maddubs_epi16)(raw(inputs), raw(weights)));
}

// Of s8, as u8.
LW_INLINE U32 byte_magnitudes(U32 x) { return view<U32>(LW_MM(abs_epi8)(raw(x))); }

LW_INLINE bool has_bits(U32 x) {
  const auto bits = hn::BitCast(Ints(), view<F32>(x));
  return !hn::AllTrue(Ints(), bits == hn::Zero(Ints()));
}

// No pair of products may pass 16 bits, where it would saturate.
template <int kLane>
LW_INLINE void add_code_products(CodeSum& sum, BlockDwords a, U32 codes) {
  const U32 inputs = splat_bits(read<uint32_t>(a + kLane * kDotDepth));
#if HWY_TARGET == HWY_SSE4
  __asm__ volatile("pmaddubsw %2, %1\n\tpaddw %1, %0" : "+x"(sum), "+x"(codes) : "x"(inputs));
#else
  U32 product;
  __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                   : "+v"(sum), "=v"(product)
                   : "v"(codes), "v"(inputs));
#endif
}
LW_INLINE U32 end_codes(CodeSum sum) {
  return view<U32>(LW_MM(madd_epi16)(raw(sum), LW_MM(set1_epi16)(1)));
}

#endif

// A vector of a line, in the form that add_lane_pairs takes.
LW_INLINE U32 pair_weights(U32 pairs) { return pairs; }

constexpr int kPairParts = 1;

// The four "floats" of `a` are pairs of codes, of which this takes one.
template <int kLane>
LW_INLINE void add_lane_pairs(U32& sum, Float4 a, U32 weights) {
#if HWY_TARGET == HWY_SSE4
  add_pair_products(sum, view<U32>(_mm_shuffle_epi32(view<Raw>(a), 0x55 * kLane)), weights);
#else
  add_pair_products(sum, splat_bits(read<uint32_t>(a + kLane)), weights);
#endif
}

// To the nearest, with ties to even. The result is unspecified beyond 2^22, and for NaN.
LW_INLINE U32 round_to_integer(F32 x) { return view<U32>(LW_MM(cvtps_epi32)(x.raw)); }

// Too large a float would convert to the most negative integer, so it is capped first: by its bits,
// since the float units are busy.
LW_INLINE F32 capped(F32 x) {
  const auto bits = view<I32>(x);
  const auto cap = view<I32>(splat(512));
  return view<F32>(bits < cap ? bits : cap);
}

// Of a float that is capped, or below 2^31. Anything beyond 512 either way stays beyond it.
LW_INLINE U32 round_capped(F32 x) { return round_to_integer(x); }

// The lanes of four vectors, plus `offset`, as bytes that saturate to 0 and 255. Each block of 128
// bits takes that block of each vector in turn.
LW_INLINE U32 narrow_in_blocks(const U32 (&x)[4], int16_t offset) {
  const Raw shift = LW_MM(set1_epi16)(offset);
  const Raw low = LW_MM(adds_epi16)(LW_MM(packs_epi32)(raw(x[0]), raw(x[1])), shift);
  const Raw high = LW_MM(adds_epi16)(LW_MM(packs_epi32)(raw(x[2]), raw(x[3])), shift);
  return view<U32>(LW_MM(packus_epi16)(low, high));
}

// The lanes of two vectors, which fit 16 bits, in order.
LW_INLINE U32 narrow_to_int16(U32 low, U32 high) {
  const auto packed = view<U32>(LW_MM(packs_epi32)(raw(low), raw(high)));
  if constexpr (kLanes == 4) {
    return packed;
  } else {
    int32_t sources[kLanes];
    LW_UNROLL
    for (int i = 0; i < kLanes; ++i) sources[i] = i / 2 * 4 % kLanes + i / (kLanes / 2) * 2 + i % 2;
    return view<U32>(permute(view<F32>(packed), make_permutation(sources)));
  }
}

// kLanes 16-bit numbers, one to the low half of each lane.
LW_INLINE U32 load_uint16(const uint8_t* from) {
#if HWY_TARGET == HWY_SSE4
  return view<U32>(_mm_cvtepu16_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
#elif HWY_TARGET == HWY_AVX2
  return view<U32>(_mm256_cvtepu16_epi32(read<__m128i>(from)));
#else
  return view<U32>(_mm512_maskz_cvtepu16_epi32(0xFFFF, read<__m256i>(from)));
#endif
}

// Byte j of each vector goes to dword j. The dwords of a block of 128 bits fill that block of each
// vector in turn.
LW_INLINE void interleave_in_blocks(U32 (&x)[4]) {
  const Raw rows[] = {raw(x[0]), raw(x[1]), raw(x[2]), raw(x[3])};
  const Raw low[] = {LW_MM(unpacklo_epi8)(rows[0], rows[1]),
                     LW_MM(unpacklo_epi8)(rows[2], rows[3])};
  const Raw high[] = {LW_MM(unpackhi_epi8)(rows[0], rows[1]),
                      LW_MM(unpackhi_epi8)(rows[2], rows[3])};
  x[0] = view<U32>(LW_MM(unpacklo_epi16)(low[0], low[1]));
  x[1] = view<U32>(LW_MM(unpackhi_epi16)(low[0], low[1]));
  x[2] = view<U32>(LW_MM(unpacklo_epi16)(high[0], high[1]));
  x[3] = view<U32>(LW_MM(unpackhi_epi16)(high[0], high[1]));
}

// kLanes bytes, one to a lane.
LW_INLINE U32 load_bytes(const uint8_t* from) {
  return view<U32>(hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Ints>(), from)));
}

LW_INLINE F32 load_f16(const uint8_t* from) {
#if HWY_TARGET == HWY_SSE4
  return decode_f16(load_uint16(from));
#elif HWY_TARGET == HWY_AVX2
  return F32{_mm256_cvtph_ps(read<__m128i>(from))};
#else
  return F32{_mm512_maskz_cvtph_ps(0xFFFF, read<__m256i>(from))};
#endif
}

#if LW_AVX512
// Word i holds entries i and i + 128, since only words can be looked up across a whole vector.
class ByteTable {
 public:
  LW_INLINE explicit ByteTable(const uint8_t* entries) {
    LW_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto low = view<U16>(_mm512_cvtepu8_epi16(read<__m256i>(entries + 32 * i)));
      const auto high = view<U16>(_mm512_cvtepu8_epi16(read<__m256i>(entries + 128 + 32 * i)));
      words_[i] = view<Raw>(low | high << 8);
    }
  }

  LW_INLINE U32 at(U32 bytes) const {
    constexpr __mmask64 kOdd = 0xAAAAAAAAAAAAAAAA;
    const U16 even = words_at(view<U16>(bytes));
    const U16 odd = words_at(view<U16>(bytes) >> 8);
    const Raw low = _mm512_mask_blend_epi8(kOdd, view<Raw>(even), view<Raw>(odd << 8));
    const Raw high = _mm512_mask_blend_epi8(kOdd, view<Raw>(even >> 8), view<Raw>(odd));
    return view<U32>(_mm512_mask_blend_epi8(_mm512_movepi8_mask(raw(bytes)), low, high));
  }

 private:
  LW_INLINE U16 words_at(U16 places) const {
    const Raw x = view<Raw>(places);
    return view<U16>(_mm512_mask_blend_epi16(_mm512_test_epi16_mask(x, _mm512_set1_epi16(64)),
                                             _mm512_permutex2var_epi16(words_[0], x, words_[1]),
                                             _mm512_permutex2var_epi16(words_[2], x, words_[3])));
  }

  Raw words_[4];
};
#else
// pshufb takes a row of 16 entries, and gives 0 for a negative place. Counting down by rows, a
// place therefore meets its own row and all before it in its half, so each is kept as a difference.
class ByteTable {
 public:
  LW_INLINE explicit ByteTable(const uint8_t* entries) {
    U32 before{};
    for (int i = 0; i < 16; ++i) {
      U32 row;
      LW_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        row[lane] = read<uint32_t>(entries + 16 * i + lane % 4 * 4);
      rows_[i] = i % 8 == 0 ? row : row ^ before;
      before = row;
    }
  }

  LW_INLINE U32 at(U32 bytes) const {
    U8 places = view<U8>(bytes) & 0x7F;
    U32 low{};
    U32 high{};
    LW_UNROLL
    for (int i = 0; i < 8; ++i, places -= 16) {
      low ^= view<U32>(LW_MM(shuffle_epi8)(raw(rows_[i]), view<Raw>(places)));
      high ^= view<U32>(LW_MM(shuffle_epi8)(raw(rows_[i + 8]), view<Raw>(places)));
    }
    return view<U32>(LW_MM(blendv_epi8)(raw(low), raw(high), raw(bytes)));
  }

 private:
  U32 rows_[16];
};
#endif

#if LW_AVX512
LW_INLINE __mmask64 first_bytes(Index count) { return _bzhi_u64(~0ULL, count); }
LW_INLINE U32 load_masked_bytes(U32 others, const uint8_t* from, Index count) {
  return view<U32>(_mm512_mask_loadu_epi8(raw(others), first_bytes(count), from));
}
LW_INLINE void store_masked_bytes(U32 x, Index first, Index count, uint8_t* to) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the bytes that are skipped may lie before a buffer.
  void* start = reinterpret_cast<void*>(address_of(to) - first);
  _mm512_mask_storeu_epi8(start, first_bytes(count) << first, raw(x));
}
#endif

LW_TIER_END
