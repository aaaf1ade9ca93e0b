// The vocabulary for integers and narrow floats. Each architecture's file gives these:
//
//   Dots     A dword of bytes times a dword of weights, added to one lane without saturating. Where
//            the CPU has no such instruction (kHasDots), dwords are split into 16-bit pairs.
//   Codes    The same for unsigned codes of kCodeBits times s8, for up to kBlockDepth terms.
//   Int16    A pair of 16-bit inputs times a pair of weights, added to one lane in kPairParts.
//   Bytes    Rounding, narrowing, widening and interleaving.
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
