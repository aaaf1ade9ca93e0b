// 8-bit products with so few columns that the lanes do better along K.
#pragma once

#include "kernels/micro/strip.h"

LW_TIER_BEGIN

// Each column becomes a row, padded to whole lines. They run in pairs.
void separate_columns(const uint8_t* panel, Index columns, Index depth, uint8_t* target) {
  const Index padded = (depth + kLineBytes - 1) & -kLineBytes;
  for (Index j = 0; j < columns + (columns & 1); ++j, target += padded) {
    for (Index k = 0; k < padded; k += kQuad)
      write(k < depth ? read<uint32_t>(panel + k * kPanel + j * kQuad) : 0, target + k);
  }
}

template <int kRows>
LW_INLINE void dot_two_columns(const Strip& strip, Index row, Index column) {
  constexpr int kVectors = 2;
  const uint8_t* a[kRows];
  find_rows(a, strip.a, row);
  const Index depth = strip.depth;
  const Index odd = strip.a.stride >> 1;
  const uint8_t* b = strip.b + column * depth;
  DotSum sums[kRows][kVectors];
  LW_FOR_TILE(i, j) sums[i][j] = start_dots(U32{});
  for (Index k = 0; k < depth; k += kVectorBytes) {
    const DotOperand weights[] = {dot_weights(read<U32>(b + k)),
                                  dot_weights(read<U32>(b + depth + k))};
    LW_FOR_TILE(i, j) add_dots(sums[i][j], load_dot_inputs(a[i] + k, odd), weights[j]);
  }
  const uint32_t* initial = static_cast<const uint32_t*>(strip.initial) + column;
  uint32_t* output = static_cast<uint32_t*>(strip.sums) + column;
  LW_FOR_TILE(i, j) {
    output[(row + i) * strip.sums_stride + j] =
        initial[(row + i) * strip.initial_stride + j] + spread_sum(end_dots(sums[i][j]))[0];
  }
}

void multiply_few_columns(const Strip& strip) {
  // The finishing kernels read whole vectors.
  for (Index i = 0; strip.initial != strip.sums && i < strip.rows; ++i)
    __builtin_memset(static_cast<uint32_t*>(strip.sums) + i * strip.sums_stride, 0, kLineBytes);
  for (Index row = 0; row < strip.rows;) {
    const bool has_four = row + 4 <= strip.rows;
    for (Index column = 0; column < strip.columns; column += 2)
      has_four ? dot_two_columns<4>(strip, row, column) : dot_two_columns<1>(strip, row, column);
    row += has_four ? 4 : 1;
  }
}

LW_TIER_END
