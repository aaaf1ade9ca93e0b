// Transposing in registers.
#pragma once

#include "kernels/simd/vector.h"

LW_TIER_BEGIN

// Transposes the 4 x 4 square in each group of four lanes.
LW_INLINE void transpose_4x4(F32 (&rows)[4]) {
  const F32 even_low = zip_low(rows[0], rows[2]);
  const F32 even_high = zip_high(rows[0], rows[2]);
  const F32 odd_low = zip_low(rows[1], rows[3]);
  const F32 odd_high = zip_high(rows[1], rows[3]);
  rows[0] = zip_low(even_low, odd_low);
  rows[1] = zip_high(even_low, odd_low);
  rows[2] = zip_low(even_high, odd_high);
  rows[3] = zip_high(even_high, odd_high);
}

// kLanes rows of four become four vectors. Loading four floats at a time does the part of the
// transpose that would cross 128-bit blocks.
LW_INLINE void load_four_columns(const float* source, Index stride, F32 (&columns)[4]) {
  LW_UNROLL
  for (int i = 0; i < 4; ++i) columns[i] = load_float4s(source + i * stride, 4 * stride);
  transpose_4x4(columns);
}

LW_TIER_END
