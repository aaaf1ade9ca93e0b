// From a strip's sums to outputs.
#pragma once

#include "kernels/micro/quantize.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

template <bool kAreIntegers, int kVectors>
LW_INLINE void finish_vectors(const Block& block, Index row, Index column, Index last, F32 scale) {
  const float* from = block.partial + row * block.partial_stride + column;
  Sums<1, kVectors> sums;
  LW_UNROLL
  for (int j = 0; j < kVectors; ++j) {
    const U32 bits = read<U32>(from + j * kLanes);
    sums.at[0][j] = kAreIntegers ? to_float(bits) * scale : view<F32>(bits);
  }
  sums.finish(block.epilogue, Rows(block, row), column, last);
}

template <bool kAreIntegers>
LW_INLINE void finish(const Block& block, const float* row_scales) {
  constexpr int kVectors = kLanes == kPanel ? 4 : 8;
  for (Index row = 0; row < block.rows; ++row) {
    const F32 scale = splat(row_scales == nullptr ? 1 : row_scales[row]);
    Index column = 0;
    for (; column + kVectors * kLanes <= block.columns; column += kVectors * kLanes)
      finish_vectors<kAreIntegers, kVectors>(block, row, column, kLanes, scale);
    for (; column < block.columns; column += kLanes) {
      const Index last = smaller(kLanes, block.columns - column);
      finish_vectors<kAreIntegers, 1>(block, row, column, last, scale);
    }
  }
  activate_rows(block, 0, block.rows);
}

void finish_floats(const Block& block) { finish<false>(block, nullptr); }
void finish_integers(const Block& block, const float* row_scales) {
  finish<true>(block, row_scales);
}

// Not fused, so that tiers with and without FMA agree.
struct ScaledSums {
  LW_INLINE U32 at(Index j, Index /*lanes*/) const {
    const F32 x = to_float(read<U32>(sums + j)) * load(scale + j) + load(bias + j);
    return round_to_integer(clamp(x, low, high));
  }

  const float* sums;
  const float* scale;
  const float* bias;
  F32 low, high;
};

void requantize(const Block& block, const Rounding& rounding, uint8_t* output) {
  ScaledSums source{block.partial, block.epilogue.scale, block.epilogue.bias, splat(rounding.low),
                    splat(rounding.high)};
  const int16_t offset = offset_of(rounding);
  const uint8_t flip = flip_of(rounding);
  const Index columns = block.columns;
  for (Index left = block.rows; left > 0; --left) {
    write_bytes(source, columns, offset, flip, output);
    source.sums += block.partial_stride;
    output += block.c_stride;
  }
}

void correct(int32_t* sums, Index columns, int32_t row_sum, const int32_t* zero_points) {
  for (Index j = 0; j < columns; j += kLanes) {
    const U32 excess = read<U32>(zero_points + j) * static_cast<uint32_t>(row_sum);
    write(read<U32>(sums + j) - excess, sums + j);
  }
}

LW_TIER_END
