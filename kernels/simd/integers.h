// The vocabulary for integers and narrow floats. Each architecture's file gives these:
//
//   Dots     A quad of bytes times a quad of weights, added to one lane without saturating. Where
//            the CPU has no such instruction (kHasDots), quads are split into 16-bit pairs.
//   Codes    The same for unsigned codes of kCodeBits times s8, for up to kBlockDepth terms.
//   Bytes    Rounding, narrowing, widening and interleaving.
#pragma once

#include "kernels/quantized_table.h"
#include "kernels/simd/vector.h"

LW_TIER_BEGIN

constexpr Index kVectorBytes = kLanes * 4;

// Bits and sums that wrap. The other types are views of these, for one operation.
using U32 = uint32_t __attribute__((vector_size(kVectorBytes)));
using I32 = int32_t __attribute__((vector_size(kVectorBytes)));
using U16 = uint16_t __attribute__((vector_size(kVectorBytes)));
using I16 = int16_t __attribute__((vector_size(kVectorBytes)));
using U8 = uint8_t __attribute__((vector_size(kVectorBytes)));

template <class To, class From>
LW_INLINE To view(From x) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  __builtin_memcpy(static_cast<void*>(&result), &x, sizeof result);
  return result;
}

template <class T>
LW_INLINE T read(const void* from) {
  T x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

template <class T>
LW_INLINE void write(T x, void* to) {
  __builtin_memcpy(to, &x, sizeof x);
}

LW_INLINE U32 splat_bits(uint32_t x) { return U32{} + x; }
LW_INLINE U32 splat_bytes(uint8_t x) { return splat_bits(x * 0x01010101U); }
LW_INLINE F32 to_float(U32 x) {
  using Lanes = float __attribute__((vector_size(kVectorBytes)));
  return view<F32>(__builtin_convertvector(view<I32>(x), Lanes));
}

// Two overlapping moves cover any count from sizeof(T) to twice that.
template <class T>
LW_INLINE void copy_ends(const uint8_t* from, Index count, uint8_t* to) {
  write(read<T>(from), to);
  write(read<T>(from + count - sizeof(T)), to + count - sizeof(T));
}

// Fewer than 32 bytes.
LW_INLINE void copy_few(const uint8_t* from, Index count, uint8_t* to) {
  using Sixteen = uint8_t __attribute__((vector_size(16)));
  if (kVectorBytes > 16 && count >= 16) return copy_ends<Sixteen>(from, count, to);
  if (count >= 8) return copy_ends<uint64_t>(from, count, to);
  if (count >= 4) return copy_ends<uint32_t>(from, count, to);
  if (count >= 2) return copy_ends<uint16_t>(from, count, to);
  if (count == 1) *to = *from;
}

// Terms 0 and 2 of each quad, and terms 1 and 3, in 16 bits.
struct Pairs {
  U32 even;
  U32 odd;
};

LW_INLINE Pairs split_unsigned(U32 quads) {
  return {quads & 0x00FF00FF, view<U32>(view<U16>(quads) >> 8)};
}

// Each even byte moves to the odd place after it; the even places are unspecified.
LW_INLINE U32 raise_even_bytes(U32 x);

LW_INLINE Pairs split_signed(U32 quads) {
  return {view<U32>(view<I16>(raise_even_bytes(quads)) >> 8), view<U32>(view<I16>(quads) >> 8)};
}

// From f16 in the low half of each lane. It takes no subnormal through a float operation, where
// that would be slow or flushed.
LW_INLINE F32 decode_f16(U32 x) {
  constexpr uint32_t kRebias = (127 - 15) << 23;
  const U32 size = x & 0x7FFF;
  const U32 normal = (size << 13) + kRebias + (view<U32>(view<I32>(size) > 0x7BFF) & kRebias);
  const U32 subnormal = view<U32>(to_float(size) * splat(0x1p-24F));
  return view<F32>((view<I32>(size) < 0x400 ? subnormal : normal) | (x ^ size) << 16);
}

LW_TIER_END

#if !defined(LW_HWY_TARGET)
#include "kernels/simd/integers_portable.h"
#elif HWY_ARCH_X86
#include "kernels/simd/integers_x86.h"
#else
#include "kernels/simd/integers_neon.h"
#endif

LW_TIER_BEGIN

// The first `count` bytes, 0 to kVectorBytes; the others are zero and their memory is not touched.
template <class Vector = U32>
LW_INLINE Vector load_first_bytes(const uint8_t* from, Index count) {
  if (__builtin_expect(count == kVectorBytes, 1)) return read<Vector>(from);
  if constexpr (kHasMasks) {
    return load_masked_bytes(Vector{}, from, count);
  } else {
    uint8_t bytes[kVectorBytes] = {};
    copy_few(from, count, bytes);
    return read<Vector>(bytes);
  }
}

// Stores `count` bytes from byte kFirst of the vector on, at most kMost.
template <Index kFirst = 0, Index kMost = kVectorBytes, class Vector>
LW_INLINE void store_bytes(Vector x, uint8_t* to, Index count) {
  uint8_t bytes[kVectorBytes];
  write(x, bytes);
  if (__builtin_expect(count == kMost, 1)) {
    __builtin_memcpy(to, bytes + kFirst, kMost);
  } else if constexpr (kHasMasks) {
    store_masked_bytes(x, kFirst, count, to);
  } else {
    copy_few(bytes + kFirst, count, to);
  }
}

// Every lane ends with the sum of all, or the largest as a signed number.
template <int kDistance = kLanes / 2>
LW_INLINE U32 spread_sum(U32 x) {
  if constexpr (kDistance == 0) {
    return x;
  } else {
    return spread_sum<kDistance / 2>(x + view<U32>(swap_lanes<kDistance>(view<F32>(x))));
  }
}

LW_INLINE U32 larger(U32 a, U32 b) {
  const auto first = view<I32>(a);
  const auto second = view<I32>(b);
  return view<U32>(first > second ? first : second);
}

template <int kDistance = kLanes / 2>
LW_INLINE U32 spread_largest(U32 x) {
  if constexpr (kDistance == 0) {
    return x;
  } else {
    return spread_largest<kDistance / 2>(larger(x, view<U32>(swap_lanes<kDistance>(view<F32>(x)))));
  }
}

LW_TIER_END
