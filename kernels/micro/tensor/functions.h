// Rounding, exponentials, logarithms and sines over the whole range of f32. They are built from
// operations that every tier rounds alike; docs/numerics.md gives the measured errors.
#pragma once

#include "kernels/micro/tensor/activations.h"
#include "kernels/simd/doubles.h"

LW_TIER_BEGIN

constexpr float kInfinity = __builtin_inff();

// From 2^23 on, every float is whole.
LW_INLINE F32 nearest_whole(F32 x) {
  const F32 limit = splat(0x1p23F);
  const F32 size = magnitude(x);
  return if_less(size, limit, copy_sign((size + limit) - limit, x), x);
}

LW_INLINE F32 whole_below(F32 x) {
  const F32 nearest = nearest_whole(x);
  return if_less(x, nearest, nearest - splat(1), nearest);
}

LW_INLINE F32 negated(F32 x) { return view<F32>(view<U32>(x) ^ 0x80000000); }
LW_INLINE F32 whole_above(F32 x) { return negated(whole_below(negated(x))); }

// For a whole n from -126 to 127.
LW_INLINE F32 two_to_the(F32 n) { return low_bits_to_exponent(n + splat(kExponentRounder)); }

// The power of two comes in two halves, so that results may be subnormal or overflow.
LW_INLINE F32 exponential(F32 x) {
  x = clamp(x, splat(-104), splat(89));
  const F32 n = nearest_whole(x * splat(kLog2E));
  const F32 half = nearest_whole(n * splat(0.5F));
  const F32 power = two_to_the(half);
  return mul_add(power, exponential_excess(x, n), power) * two_to_the(n - half);
}

// x = mantissa * 2^exponent, with the mantissa between 1 / sqrt(2) and sqrt(2).
struct Decomposed {
  F32 mantissa;
  F32 exponent;  // -infinity for 0, and x itself for infinity and NaN.
};

// For x >= 0.
LW_INLINE Decomposed decompose(F32 x) {
  constexpr uint32_t kLowest = 0x3F3504F3;
  const F32 smallest = splat(__FLT_MIN__);
  const U32 bits = view<U32>(if_less(x, smallest, x * splat(0x1p24F), x)) + (0x3F800000 - kLowest);
  const F32 exponent = to_float(bits >> 23) - if_less(x, smallest, splat(127 + 24), splat(127));
  return {view<F32>((bits & 0x007FFFFF) + kLowest),
          if_less(x, splat(kInfinity), if_less(zero(), x, exponent, splat(-kInfinity)), x)};
}

// With s = f / (2 + f), log(1 + f) = 2s + 2s^3 / 3 + 2s^5 / 5 ..., and 2s = f - s * f.
LW_INLINE F32 logarithm(F32 x) {
  constexpr float kSeries[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3};
  const auto [mantissa, exponent] = decompose(magnitude(x));
  const F32 f = mantissa - splat(1);
  const F32 s = f / (splat(2) + f);
  const F32 rest = s * (f - s * s * polynomial(s * s, kSeries));
  const F32 low = splat(kLn2Low) * clamp(exponent, splat(-200), splat(200));
  const F32 result = mul_add(exponent, splat(kLn2High), f - (rest - low));
  return if_less(x, zero(), splat(__builtin_nanf("")), result);
}

// The second term makes up for the rounding of 1 + x.
LW_INLINE F32 logarithm_of_one_plus(F32 x) {
  const F32 sum = x + splat(1);
  const F32 correction = (x - (sum - splat(1))) / sum;
  return logarithm(sum) + if_less(magnitude(correction), splat(1), correction, zero());
}

// Below 1 it is an odd polynomial, and beyond that 1 - e^P(|x|).
LW_INLINE F32 error_function(F32 x) {
  constexpr float kNear[] = {7.88912002e-05F, -0.000802084163F, 0.00518953567F, -0.0268544443F,
                             0.112836003F,    -0.37612626F,     0.128379166F};
  constexpr float kLogTail[] = {0.000154536683F, -0.00264249067F, 0.0206464082F,   -0.100677706F,
                                -0.640873432F,   -1.12548602F,    -0.000726824626F};
  const F32 size = at_most(magnitude(x), splat(4));
  const F32 near = mul_add(size, polynomial(size * size, kNear), size);
  const F32 far = splat(1) - exp_of_negative(polynomial(size, kLogTail));
  return copy_sign(if_less(size, splat(1), near, far), x);
}

// 2^(y * log2(size)). In doubles, so that a result that f32 can hold comes out exactly.
LW_INLINE F32 power_of_size(F32 size, F32 y) {
  constexpr double kLn2 = 0.6931471805599453;
  constexpr double kLog[] = {2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2};
  constexpr double kExp[] = {1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120,
                             1.0 / 24,     1.0 / 6,     1.0 / 2,    1,         1};
  const auto [mantissa, exponent] = decompose(size);
  const F64 m = to_doubles(mantissa);
  const F64 s{(m.lanes - 1) / (m.lanes + 1)};
  const F64 log{s.lanes * polynomial(F64{s.lanes * s.lanes}, kLog).lanes * (1 / kLn2)};
  const F64 t{to_doubles(y).lanes * (to_doubles(exponent).lanes + log.lanes)};

  const F32 n = nearest_whole(to_floats(t));
  const F32 half = nearest_whole(n * splat(0.5F));
  const F64 fraction = polynomial(F64{(t.lanes - to_doubles(n).lanes) * kLn2}, kExp);
  const F32 result = to_floats({fraction.lanes * to_doubles(two_to_the(half)).lanes *
                                to_doubles(two_to_the(n - half)).lanes});
  return if_less(splat(200), n, splat(kInfinity), if_less(n, splat(-200), zero(), result));
}

LW_INLINE F32 power(F32 x, F32 y) {
  const F32 one = splat(1);
  const F32 size = magnitude(x);
  const F32 result = if_equal(size, one, one, power_of_size(size, y));
  const F32 half = y * splat(0.5F);
  const F32 if_whole = if_equal(nearest_whole(half), half, result, copy_sign(result, x));
  const F32 if_negative = if_less(size, splat(kInfinity), splat(__builtin_nanf("")), result);
  const F32 otherwise = if_less(x, zero(), if_negative, result);
  return if_equal(y, zero(), one, if_equal(nearest_whole(y), y, if_whole, otherwise));
}

// Up to here, a multiple of pi / 2 can be subtracted in two parts.
constexpr float kLargeAngle = 0x1p20F;

// A large, finite angle less its whole turns. Its 24 bits meet just those of 1 / (2 pi) that give
// the fraction of a turn.
inline double within_half_a_turn(float angle) {
  static constexpr uint32_t kTurns[] = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                        0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA};
  const auto bits = view<uint32_t>(angle);
  const uint64_t mantissa = (bits & 0x007FFFFF) | 0x00800000;
  const uint32_t first = (bits >> 23 & 0xFF) - 150 + 32;
  uint64_t products[3];
  for (uint32_t i = 0; i < 3; ++i) {
    const uint64_t pair = uint64_t{kTurns[first / 32 + i]} << 32 | kTurns[first / 32 + i + 1];
    products[i] = mantissa * static_cast<uint32_t>(pair >> (32 - first % 32));
  }
  const auto turn = static_cast<int64_t>((products[0] << 32) + products[1] + (products[2] >> 32));
  return static_cast<double>(turn) * (angle < 0 ? -0x1p-64 : 0x1p-64) * 6.283185307179586;
}

// sin(x + kQuarters * pi / 2).
template <int kQuarters>
LW_INLINE F32 sine(F32 x) {
  constexpr float kSine[] = {1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6};
  constexpr float kCosine[] = {-1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1};
  F64 angle = to_doubles(x);
  if (fold<plus>(if_less(magnitude(x), splat(kLargeAngle), zero(), splat(1))) != 0) {
    float given[kLanes];
    store(x, given);
    for (int i = 0; i < kLanes; ++i) {
      const float size = __builtin_fabsf(given[i]);
      if (size >= kLargeAngle && size < kInfinity) angle.lanes[i] = within_half_a_turn(given[i]);
    }
  }
  const F64 n{(angle.lanes * 0.6366197723675814 + 0x1.8p52) - 0x1.8p52};
  const F32 r =
      to_floats({(angle.lanes - n.lanes * 0x1.921fb544p0) - n.lanes * 0x1.0b4611a626331p-34});
  const F32 square = r * r;
  const F32 odd = copy_sign(mul_add(r * square, polynomial(square, kSine), r), r);
  // The quadrant is in the low bits.
  const U32 quadrant = view<U32>(to_floats(n) + splat(0x1.8p23F + kQuarters));
  const F32 result = if_less(zero(), to_float(quadrant & 1), polynomial(square, kCosine), odd);
  return view<F32>(view<U32>(result) ^ (quadrant & 2) << 30);
}

LW_TIER_END
