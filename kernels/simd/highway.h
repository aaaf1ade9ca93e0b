// The vocabulary of vector.h over Highway's static target, with intrinsics where Highway has no
// operation or one that differs between architectures.
#pragma once

// With AES demanded, a tier's flags would silently resolve to a lower target.
#define HWY_DISABLE_PCLMUL_AES
#define HWY_COMPILE_ONLY_STATIC
// Under a sanitizer it would turn on assertions, which need its library.
#define HWY_IS_DEBUG_BUILD 0

#include <hwy/highway.h>

#include "kernels/simd/macros.h"
#include "kernels/tables/common.h"

#ifdef HWY_NEON_WITHOUT_AES
#define LW_HWY_NEON HWY_NEON_WITHOUT_AES
#else
#define LW_HWY_NEON HWY_NEON
#endif

static_assert(HWY_TARGET == LW_HWY_TARGET, "the tier's flags chose another Highway target");

// The pragma comes last, since on ARM GCC 14 drops what follows it in a macro.
#define LW_TIER_BEGIN \
  namespace lw {      \
  namespace {         \
  HWY_BEFORE_NAMESPACE();
#define LW_TIER_END \
  }                 \
  }                 \
  HWY_AFTER_NAMESPACE();

#define LW_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

LW_TIER_BEGIN

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using F32 = hn::Vec<Floats>;

constexpr Index kLanes = static_cast<Index>(hn::MaxLanes(Floats()));
constexpr int kRegisters = HWY_ARCH_X86 && !LW_AVX512 ? 16 : 32;
constexpr bool kHasFma = HWY_TARGET != HWY_SSE4;
constexpr bool kHasMasks = LW_AVX512;  // load_first costs no more than load.
constexpr bool kMultipliesByLane = !HWY_ARCH_X86;
constexpr bool kHasMemoryOperands = HWY_ARCH_X86;
constexpr bool kFavoursSignedBytes = !HWY_ARCH_X86;  // As its dot instructions do.

LW_INLINE F32 zero() { return hn::Zero(Floats()); }
LW_INLINE F32 splat(float x) { return hn::Set(Floats(), x); }
LW_INLINE F32 load(const float* from) { return hn::LoadU(Floats(), from); }
LW_INLINE void store(F32 x, float* to) { hn::StoreU(x, Floats(), to); }
LW_INLINE float first_lane(F32 x) { return hn::GetLane(x); }

// The lanes after these four are unspecified.
LW_INLINE F32 from_four(float a, float b, float c, float d) {
  const Floats tag;
  return hn::InterleaveLower(tag, hn::InterleaveLower(tag, splat(a), splat(c)),
                             hn::InterleaveLower(tag, splat(b), splat(d)));
}

// Masked moves may fault or repack their neighbours below AVX-512, so go by halves there.
template <class Tag>
LW_INLINE hn::Vec<Tag> load_halves(Tag tag, const float* from, Index count) {
  constexpr Index kHalf = static_cast<Index>(hn::MaxLanes(Tag())) / 2;
  if constexpr (kHalf == 0) {
    return count > 0 ? hn::LoadU(tag, from) : hn::Zero(tag);
  } else {
    const hn::Half<Tag> half;
    if (count < kHalf) return hn::Combine(tag, hn::Zero(half), load_halves(half, from, count));
    return hn::Combine(tag, load_halves(half, from + kHalf, count - kHalf), hn::LoadU(half, from));
  }
}

template <class Tag>
LW_INLINE void store_halves(Tag /*tag*/, hn::Vec<Tag> x, float* to, Index count) {
  constexpr Index kHalf = static_cast<Index>(hn::MaxLanes(Tag())) / 2;
  if constexpr (kHalf > 0) {
    const hn::Half<Tag> half;
    auto rest = hn::LowerHalf(half, x);
    if ((count & kHalf) != 0) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, x);
      to += kHalf;
    }
    store_halves(half, rest, to, count);
  }
}

// The first `count` lanes, 0 to kLanes; the others are zero and their memory is not touched.
LW_INLINE F32 load_first(const float* from, Index count) {
#if LW_AVX512
  if (__builtin_constant_p(count) && count == kLanes) return load(from);
  return F32{_mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from)};
#else
  return __builtin_expect(count == kLanes, 1) ? load(from) : load_halves(Floats(), from, count);
#endif
}

LW_INLINE void store_first(F32 x, float* to, Index count) {
#if LW_AVX512
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), x.raw);
#else
  if (__builtin_expect(count == kLanes, 1)) {
    store(x, to);
  } else {
    store_halves(Floats(), x, to, count);
  }
#endif
}

// a * b + c, rounded once if kHasFma and twice if not.
LW_INLINE F32 mul_add(F32 a, F32 b, F32 c) { return hn::MulAdd(a, b, c); }

// The same, for a sum that must stay in its register through an unrolled loop. Left to itself, GCC
// moves such sums about and spills them. SSE multiplies in place, so `b` should be the operand that
// is done with sooner.
LW_INLINE void add_product(F32& sum, F32 a, F32 b) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SSE4
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_X86
  F32 product = b;
  __asm__ volatile("mulps %2, %1\n\taddps %1, %0" : "+x"(sum.raw), "+x"(product.raw) : "x"(a.raw));
#else
  sum = mul_add(a, b, sum);
#endif
}

// add_product of a float in memory, which AVX-512 broadcasts in the same instruction.
LW_INLINE void add_scalar_product(F32& sum, const float* a, F32 b) {
#if LW_AVX512
  __asm__ volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "m"(*a));
#else
  add_product(sum, splat(*a), b);
#endif
}

// a < b ? then : otherwise.
LW_INLINE F32 if_less(F32 a, F32 b, F32 then, F32 otherwise) {
  return hn::IfThenElse(a < b, then, otherwise);
}
LW_INLINE F32 if_equal(F32 a, F32 b, F32 then, F32 otherwise) {
  return hn::IfThenElse(a == b, then, otherwise);
}
// NOLINTNEXTLINE(misc-redundant-expression): false only for NaN.
LW_INLINE F32 keep_nan(F32 x, F32 otherwise) { return hn::IfThenElse(x == x, otherwise, x); }

// x < low ? low : x, and high < x ? high : x. That is what x86 computes; NEON's own min and max
// treat NaN and signed zeros differently.
#if HWY_ARCH_X86
LW_INLINE F32 at_least(F32 x, F32 low) { return hn::Max(low, x); }
LW_INLINE F32 at_most(F32 x, F32 high) { return hn::Min(high, x); }
#else
LW_INLINE F32 at_least(F32 x, F32 low) { return if_less(x, low, low, x); }
LW_INLINE F32 at_most(F32 x, F32 high) { return if_less(high, x, high, x); }
#endif

LW_INLINE F32 square_root(F32 x) { return hn::Sqrt(x); }
LW_INLINE F32 magnitude(F32 x) { return hn::Abs(x); }
LW_INLINE F32 copy_sign(F32 value, F32 sign) { return hn::CopySign(value, sign); }

// Moves the low bits of the mantissa into the exponent.
LW_INLINE F32 low_bits_to_exponent(F32 x) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Ints(), x)));
}

// Lane i takes lane i ^ kDistance.
template <int kDistance>
LW_INLINE F32 swap_lanes(F32 x) {
  if constexpr (kDistance == 0) {
    return x;
  } else if constexpr (kDistance == 1) {
    return hn::Shuffle2301(x);
  } else if constexpr (kDistance == 2) {
    return hn::Shuffle1032(x);
  } else if constexpr (kDistance == 3) {
    return hn::Shuffle0123(x);
  } else if constexpr (kLanes == 8) {
    // Four distances share one swap of the halves, where AMD is slow to permute across them.
    return swap_lanes<kDistance - 4>(hn::SwapAdjacentBlocks(x));
  } else {
    const auto lanes = hn::Xor(hn::Iota(Ints(), 0), hn::Set(Ints(), kDistance));
    return hn::TableLookupLanes(x, hn::IndicesFromVec(Floats(), lanes));
  }
}

// Lane i takes lane sources[i].
using Permutation = decltype(hn::IndicesFromVec(Floats(), hn::Zero(Ints())));
LW_INLINE Permutation make_permutation(const int32_t* sources) {
  return hn::IndicesFromVec(Floats(), hn::LoadU(Ints(), sources));
}
LW_INLINE F32 permute(F32 x, Permutation order) { return hn::TableLookupLanes(x, order); }

// Four floats from, or to, each of kLanes / 4 places that are `stride` apart.
template <class Tag = Floats>
LW_INLINE hn::Vec<Tag> load_float4s(const float* from, Index stride) {
  constexpr Index kPlaces = static_cast<Index>(hn::MaxLanes(Tag())) / 4;
  if constexpr (kPlaces == 1) {
    return hn::LoadU(Tag(), from);
  } else {
    return hn::Combine(Tag(), load_float4s<hn::Half<Tag>>(from + kPlaces / 2 * stride, stride),
                       load_float4s<hn::Half<Tag>>(from, stride));
  }
}

template <class Tag = Floats>
LW_INLINE void store_float4s(hn::Vec<Tag> x, float* to, Index stride) {
  constexpr Index kPlaces = static_cast<Index>(hn::MaxLanes(Tag())) / 4;
  if constexpr (kPlaces == 1) {
    hn::StoreU(x, Tag(), to);
  } else {
    using Half = hn::Half<Tag>;
    store_float4s<Half>(hn::LowerHalf(Half(), x), to, stride);
    store_float4s<Half>(hn::UpperHalf(Half(), x), to + kPlaces / 2 * stride, stride);
  }
}

// In each group of four lanes: a0 b0 a1 b1, and a2 b2 a3 b3.
LW_INLINE F32 zip_low(F32 a, F32 b) { return hn::InterleaveLower(Floats(), a, b); }
LW_INLINE F32 zip_high(F32 a, F32 b) { return hn::InterleaveUpper(Floats(), a, b); }

// Four consecutive floats, to be multiplied by one at a time. NEON multiplies by a lane of a
// register, SSE shuffles one, and AVX broadcasts from memory. load_single reads lane 0 alone.
#if HWY_TARGET == HWY_SSE4
using Float4 = F32;
LW_INLINE Float4 load_float4(const float* from) { return load(from); }
LW_INLINE Float4 load_single(const float* from) { return F32{_mm_load_ss(from)}; }
template <int kLane>
LW_INLINE void add_lane_product(F32& sum, Float4 a, F32 b) {
  // The integer shuffle, as it leaves its source alone.
  add_product(sum, F32{_mm_castsi128_ps(_mm_shuffle_epi32(_mm_castps_si128(a.raw), 0x55 * kLane))},
              b);
}
#elif HWY_ARCH_X86
using Float4 = const float*;
LW_INLINE Float4 load_float4(const float* from) { return from; }
LW_INLINE Float4 load_single(const float* from) { return from; }
template <int kLane>
LW_INLINE void add_lane_product(F32& sum, Float4 a, F32 b) {
  add_product(sum, splat(a[kLane]), b);
}
#else
using Float4 = F32;
LW_INLINE Float4 load_float4(const float* from) { return load(from); }
LW_INLINE Float4 load_single(const float* from) { return splat(*from); }
template <int kLane>
LW_INLINE void add_lane_product(F32& sum, Float4 a, F32 b) {
  sum = F32(vfmaq_laneq_f32(sum.raw, b.raw, a.raw, kLane));
}
#endif

LW_TIER_END
