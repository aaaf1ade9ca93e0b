// The vector vocabulary that every kernel is written in. Each operation gives the same bits in each
// lane on every tier; only mul_add differs, and only in whether the tier has FMA.
//
// Everything between LW_TIER_BEGIN and LW_TIER_END is private to one tier's object. Such code uses
// no standard-library templates, whose shared copies would carry this tier's instructions into
// other tiers, and no lambdas, which GCC compiles for the wrong target on AArch64.
#pragma once

#include "kernels/simd/macros.h"
#include "kernels/tables/common.h"

#ifdef LW_HWY_TARGET
#include "kernels/simd/highway.h"
#else
#include "kernels/simd/portable.h"
#endif

LW_TIER_BEGIN

constexpr int kPanelVectors = kPanel / kLanes;

LW_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

// Prefetching never faults, so the address may lie past a buffer: hence an integer.
// L2 can wait for more lines at once than L1.
template <bool kIntoL2 = false>
LW_INLINE void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kIntoL2 ? 2 : 3);
}

LW_INLINE uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Hides how a value was made, so that an unrolled loop steps one register instead of keeping (and
// spilling) a register for each of its steps.
template <class T>
LW_INLINE T opaque(T value) {
  __asm__("" : "+r"(value));
  return value;
}

// NaN in `x` passes through, and so does a zero that equals the bound.
LW_INLINE F32 clamp(F32 x, F32 low, F32 high) { return at_most(at_least(x, low), high); }

LW_INLINE F32 plus(F32 a, F32 b) { return a + b; }

// The fixed tree: the upper half of the lanes joins the lower, until one is left.
template <F32 (*kOperation)(F32, F32), int kDistance = kLanes / 2>
LW_INLINE float fold(F32 x) {
  if constexpr (kDistance == 0) {
    return first_lane(x);
  } else {
    return fold<kOperation, kDistance / 2>(kOperation(x, swap_lanes<kDistance>(x)));
  }
}

// The same tree over several vectors, which it overwrites, lane by lane.
template <F32 (*kOperation)(F32, F32), int kVectors>
LW_INLINE F32 fold_vectors(F32 (&x)[kVectors]) {
  LW_UNROLL
  for (int half = kVectors / 2; half > 0; half /= 2) {
    LW_UNROLL
    for (int i = 0; i < half; ++i) x[i] = kOperation(x[i], x[i + half]);
  }
  return x[0];
}

// And over all their lanes.
template <F32 (*kOperation)(F32, F32), int kVectors>
LW_INLINE float fold(F32 (&x)[kVectors]) {
  return fold<kOperation>(fold_vectors<kOperation>(x));
}

LW_TIER_END
