// The vocabulary for integers and narrow floats. Each architecture's file gives these:
//
//   Dots     A dword of bytes times a dword of weights, added to one lane without saturating. Where
//            the CPU has no such instruction (kHasDots), dwords are split into 16-bit pairs.
//   Codes    The same for unsigned codes times s8. Without kHasDots, a dword's first two products
//            and its last two are summed apart, in 16 bits that wrap, and must end within them.
//   Int16    A pair of 16-bit inputs times a pair of weights, added to one lane in kPairParts.
//   Bytes    Rounding, narrowing, widening and interleaving, and a ByteTable of 256 entries.
#pragma once

#include "kernels/simd/native_integers.h"
#ifndef LW_HAS_DOTS
#include "kernels/simd/split_dots.h"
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

// x86's packs and unpacks stay within 128 bits. This moves every kStep-th lane next to each other.
template <int kStep>
LW_INLINE U32 gather_every(U32 x) {
  if constexpr (kLanes == 4) {
    return x;
  } else {
    constexpr int kRun = kLanes / kStep;
    int32_t sources[kLanes];
    LW_UNROLL
    for (int i = 0; i < kLanes; ++i) sources[i] = i % kRun * kStep + i / kRun;
    return view<U32>(permute(view<F32>(x), make_permutation(sources)));
  }
}

// As narrow_in_blocks and interleave_in_blocks, but with the bytes in order.
LW_INLINE U32 narrow_to_bytes(const U32 (&x)[4], int16_t offset) {
  return gather_every<4>(narrow_in_blocks(x, offset));
}

LW_INLINE void interleave_bytes(U32 (&x)[4]) {
  LW_UNROLL
  for (U32& each : x) each = gather_every<kLanes / 4>(each);
  interleave_in_blocks(x);
}

// The first `count` of kLanes bytes, one to a lane.
LW_INLINE U32 load_bytes(const uint8_t* from, Index count) {
  if (__builtin_expect(count == kLanes, 1)) return load_bytes(from);
  uint8_t bytes[kVectorBytes];
  write(load_first_bytes(from, count), bytes);
  return load_bytes(bytes);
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
