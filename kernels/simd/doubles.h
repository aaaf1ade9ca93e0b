// As many doubles as an F32 has floats, for the few functions that need more than 24 bits on the
// way. They span two registers, and compilers split only their arithmetic well, so comparisons are
// left to floats. Nothing fuses their products, so every tier rounds them alike.
#pragma once

#include "kernels/simd/integer_types.h"

LW_TIER_BEGIN

using PlainFloats = float __attribute__((vector_size(kVectorBytes)));
using PlainDoubles = double __attribute__((vector_size(2 * kVectorBytes)));

// In a struct, since no calling convention covers so wide a vector.
struct F64 {
  PlainDoubles lanes;
};

LW_INLINE F64 to_doubles(F32 x) {
  return {__builtin_convertvector(view<PlainFloats>(x), PlainDoubles)};
}

LW_INLINE F32 to_floats(const F64& x) {
  return view<F32>(__builtin_convertvector(x.lanes, PlainFloats));
}

// Coefficients run from the highest power down.
template <int kCount>
LW_INLINE F64 polynomial(const F64& x, const double (&coefficients)[kCount]) {
  F64 sum{x.lanes * coefficients[0] + coefficients[1]};
  LW_UNROLL
  for (int i = 2; i < kCount; ++i) sum.lanes = sum.lanes * x.lanes + coefficients[i];
  return sum;
}

LW_TIER_END
