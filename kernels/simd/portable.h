// The vocabulary of vector.h in the compiler's generic vectors, which it lowers to whatever the
// baseline has. highway.h documents each operation.
#pragma once

#include "kernels/simd/macros.h"
#include "kernels/tables/common.h"

#define LW_TIER_BEGIN \
  namespace lw {      \
  namespace {
#define LW_TIER_END \
  }                 \
  }

LW_TIER_BEGIN

using F32 = float __attribute__((vector_size(16)));
using Bits = uint32_t __attribute__((vector_size(16)));

constexpr Index kLanes = 4;
constexpr int kRegisters = 16;
constexpr bool kHasFma = false;
constexpr bool kHasMasks = false;
constexpr bool kHasMemoryOperands = false;
constexpr bool kFavoursSignedBytes = false;
constexpr bool kMultipliesByLane = false;

LW_INLINE F32 zero() { return F32{}; }
LW_INLINE F32 splat(float x) { return F32{x, x, x, x}; }
LW_INLINE float first_lane(F32 x) { return x[0]; }
LW_INLINE F32 from_four(float a, float b, float c, float d) { return F32{a, b, c, d}; }

LW_INLINE F32 load(const float* from) {
  F32 x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

LW_INLINE void store(F32 x, float* to) { __builtin_memcpy(to, &x, sizeof x); }

// These two are calls, since this tier's size matters more than its speed.
__attribute__((noinline, unused)) F32 load_few(const float* from, Index count) {
  return F32{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

__attribute__((noinline, unused)) void store_few(F32 x, float* to, Index count) {
  if (count > 0) to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}

LW_INLINE F32 load_first(const float* from, Index count) {
  return __builtin_expect(count == kLanes, 1) ? load(from) : load_few(from, count);
}

LW_INLINE void store_first(F32 x, float* to, Index count) {
  __builtin_expect(count == kLanes, 1) ? store(x, to) : store_few(x, to, count);
}

LW_INLINE F32 mul_add(F32 a, F32 b, F32 c) { return a * b + c; }
LW_INLINE void add_product(F32& sum, F32 a, F32 b) { sum = mul_add(a, b, sum); }
LW_INLINE void add_scalar_product(F32& sum, const float* a, F32 b) {
  add_product(sum, splat(*a), b);
}

LW_INLINE F32 if_less(F32 a, F32 b, F32 then, F32 otherwise) { return a < b ? then : otherwise; }
LW_INLINE F32 if_equal(F32 a, F32 b, F32 then, F32 otherwise) { return a == b ? then : otherwise; }
// NOLINTNEXTLINE(misc-redundant-expression): false only for NaN.
LW_INLINE F32 keep_nan(F32 x, F32 otherwise) { return x == x ? otherwise : x; }
LW_INLINE F32 at_least(F32 x, F32 low) { return if_less(x, low, low, x); }
LW_INLINE F32 at_most(F32 x, F32 high) { return if_less(high, x, high, x); }

LW_INLINE F32 square_root(F32 x) {
  return F32{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
             __builtin_sqrtf(x[3])};
}

constexpr uint32_t kSignBit = 1U << 31;

LW_INLINE F32 magnitude(F32 x) {
  return reinterpret_cast<F32>(reinterpret_cast<Bits>(x) & ~kSignBit);
}

LW_INLINE F32 copy_sign(F32 value, F32 sign) {
  return reinterpret_cast<F32>(reinterpret_cast<Bits>(magnitude(value)) |
                               (reinterpret_cast<Bits>(sign) & kSignBit));
}

LW_INLINE F32 low_bits_to_exponent(F32 x) {
  return reinterpret_cast<F32>(reinterpret_cast<Bits>(x) << 23);
}

template <int kDistance>
LW_INLINE F32 swap_lanes(F32 x) {
  return F32{x[kDistance], x[1 ^ kDistance], x[2 ^ kDistance], x[3 ^ kDistance]};
}

using Permutation = const int32_t*;
LW_INLINE Permutation make_permutation(const int32_t* sources) { return sources; }
LW_INLINE F32 permute(F32 x, Permutation order) {
  return F32{x[order[0]], x[order[1]], x[order[2]], x[order[3]]};
}

LW_INLINE F32 load_float4s(const float* from, Index /*stride*/) { return load(from); }
LW_INLINE void store_float4s(F32 x, float* to, Index /*stride*/) { store(x, to); }
LW_INLINE F32 zip_low(F32 a, F32 b) { return F32{a[0], b[0], a[1], b[1]}; }
LW_INLINE F32 zip_high(F32 a, F32 b) { return F32{a[2], b[2], a[3], b[3]}; }

using Float4 = const float*;
LW_INLINE Float4 load_float4(const float* from) { return from; }
LW_INLINE Float4 load_single(const float* from) { return from; }
template <int kLane>
LW_INLINE void add_lane_product(F32& sum, Float4 a, F32 b) {
  add_product(sum, splat(a[kLane]), b);
}

LW_TIER_END
