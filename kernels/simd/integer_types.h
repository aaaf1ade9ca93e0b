// The integer vectors, and what can be done with them in the same way on every architecture.
#pragma once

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

// Terms 0 and 2 of each dword, and terms 1 and 3, in 16 bits.
struct Pairs {
  U32 even;
  U32 odd;
};

LW_INLINE Pairs split_unsigned(U32 dwords) {
  return {dwords & 0x00FF00FF, view<U32>(view<U16>(dwords) >> 8)};
}

// `raised` is raise_even_bytes(dwords).
LW_INLINE Pairs split_signed(U32 dwords, U32 raised) {
  return {view<U32>(view<I16>(raised) >> 8), view<U32>(view<I16>(dwords) >> 8)};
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

// The reverse, with ties to even. In [0.5, 1), a float's last place is a subnormal f16's.
LW_INLINE U32 encode_f16(F32 x) {
  const U32 bits = view<U32>(at_most(magnitude(x), splat(0x1p16F)));
  const U32 normal = (bits - ((127 - 15) << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  const U32 subnormal = view<U32>(magnitude(x) + splat(0.5F)) - 0x3F000000;
  const U32 finite = view<I32>(bits) < 0x38800000 ? subnormal : normal;
  return (view<I32>(bits) > 0x7F800000 ? splat_bits(0x7E00) : finite) |
         (view<U32>(x) >> 16 & 0x8000);
}

LW_TIER_END
