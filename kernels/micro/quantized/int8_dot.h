// 8-bit products with so few columns that the lanes do better along K.
#pragma once

#include "kernels/micro/quantized/macro_kernel.h"

LW_TIER_BEGIN

// Each column becomes a row, padded to whole lines. They run in pairs.
void separate_columns(const uint8_t* panel, Index columns, Index depth, uint8_t* target) {
  const Index padded = (depth + kLineBytes - 1) & -kLineBytes;
  for (Index j = 0; j < columns + (columns & 1); ++j, target += padded) {
    for (Index k = 0; k < padded; k += kDotDepth)
      write(k < depth ? read<uint32_t>(panel + k * kPanel + j * kDotDepth) : 0, target + k);
  }
}

template <int kRows>
LW_INLINE void dot_two_columns(const QuantizedBlock& args, Index row, Index column) {
  constexpr int kVectors = 2;
  const uint8_t* a[kRows];
  find_rows(a, args.a, row);
  const Index depth = args.depth;
  const Index odd = args.a.stride >> 1;
  const uint8_t* b = args.b + column * depth;
  DotSum sums[kRows][kVectors];
  LW_FOR_TILE(i, j) sums[i][j] = start_dots(U32{});
  for (Index k = 0; k < depth; k += kVectorBytes) {
    const DotOperand weights[] = {dot_weights(read<U32>(b + k)),
                                  dot_weights(read<U32>(b + depth + k))};
    LW_FOR_TILE(i, j) add_dots(sums[i][j], load_dot_inputs(a[i] + k, odd), weights[j]);
  }
  const uint32_t* initial = static_cast<const uint32_t*>(args.initial) + column;
  uint32_t* output = static_cast<uint32_t*>(args.sums) + column;
  LW_FOR_TILE(i, j) {
    output[(row + i) * args.sums_stride + j] =
        initial[(row + i) * args.initial_stride + j] + spread_sum(end_dots(sums[i][j]))[0];
  }
}

void multiply_few_columns(const QuantizedBlock& args) {
  // The finishing kernels read whole vectors.
  for (Index i = 0; args.initial != args.sums && i < args.rows; ++i)
    __builtin_memset(static_cast<uint32_t*>(args.sums) + i * args.sums_stride, 0, kLineBytes);
  for (Index row = 0; row < args.rows;) {
    const bool has_four = row + 4 <= args.rows;
    for (Index column = 0; column < args.columns; column += 2)
      has_four ? dot_two_columns<4>(args, row, column) : dot_two_columns<1>(args, row, column);
    row += has_four ? 4 : 1;
  }
}

LW_TIER_END
