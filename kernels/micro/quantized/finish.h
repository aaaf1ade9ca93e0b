// From a block's sums to outputs.
#pragma once

#include "kernels/micro/quantized/quantize.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

template <bool kAreIntegers, int kVectors>
LW_INLINE void finish_vectors(const SumRows& sums, const OutputRows& rows, Index column, Index last,
                              F32 scale) {
  const float* from = static_cast<const float*>(sums.start) + rows.first * sums.stride + column;
  Sums<1, kVectors> values;
  LW_UNROLL
  for (int j = 0; j < kVectors; ++j) {
    const U32 bits = read<U32>(from + j * kLanes);
    values.at[0][j] = kAreIntegers ? to_float(bits) * scale : view<F32>(bits);
  }
  values.finish(rows.output.epilogue, rows, column, last);
}

template <bool kAreIntegers>
LW_INLINE void finish(const SumRows& sums, const float* row_scales, const Output& output) {
  constexpr int kVectors = kLanes == kPanel ? 4 : 8;
  for (Index row = 0; row < sums.rows; ++row) {
    const F32 scale = splat(row_scales == nullptr ? 1 : row_scales[row]);
    Index column = 0;
    for (; column + kVectors * kLanes <= sums.columns; column += kVectors * kLanes)
      finish_vectors<kAreIntegers, kVectors>(sums, {output, row}, column, kLanes, scale);
    for (; column < sums.columns; column += kLanes) {
      const Index last = smaller(kLanes, sums.columns - column);
      finish_vectors<kAreIntegers, 1>(sums, {output, row}, column, last, scale);
    }
  }
  activate_rows(output, 0, sums.rows, sums.columns);
}

void finish_floats(const SumRows& sums, const Output& output) {
  finish<false>(sums, nullptr, output);
}
void finish_integers(const SumRows& sums, const float* row_scales, const Output& output) {
  finish<true>(sums, row_scales, output);
}

// Not fused, so that tiers with and without FMA agree.
struct ScaledSums {
  LW_INLINE U32 at(Index j, Index /*lanes*/) const {
    const F32 x = to_float(read<U32>(sums + j)) * load(scale + j) + load(bias + j);
    return round_to_integer(clamp(x, low, high));
  }

  const int32_t* sums;
  const float* scale;
  const float* bias;
  F32 low, high;
};

void requantize(const SumRows& sums, const ByteOutput& output) {
  const uint8_t offset = output.offset;
  const uint8_t flip = output.flip;
  const Index columns = sums.columns;
  ScaledSums source{static_cast<const int32_t*>(sums.start), output.scale, output.bias,
                    splat(static_cast<float>(output.low - offset)),
                    splat(static_cast<float>(output.high - offset))};
  for (Index i = 0; i < sums.rows; ++i, source.sums += sums.stride) {
    uint8_t* row[1];
    find_rows(row, output.rows, i);
    write_bytes(source, columns, offset, flip, row[0]);
  }
}

void correct(int32_t* sums, Index columns, int32_t row_sum, const int32_t* zero_points) {
  for (Index j = 0; j < columns; j += kLanes) {
    const U32 excess = read<U32>(zero_points + j) * static_cast<uint32_t>(row_sum);
    write(read<U32>(sums + j) - excess, sums + j);
  }
}

void move_zero_point(const int32_t* as_unsigned, const int32_t* as_signed, Index columns,
                     int32_t step, int32_t* sums) {
  for (Index j = 0; j < columns; j += kLanes) {
    const U32 start = read<U32>(as_unsigned + j);
    const auto weights = view<U32>(view<I32>(read<U32>(as_signed + j) - start) >> 7);
    write(start + weights * static_cast<uint32_t>(step), sums + j);
  }
}

void rescale(const float* scale, Index columns, float factor, float* result) {
  const F32 largest = splat(__FLT_MAX__);
  for (Index j = 0; j < columns; j += kLanes)
    store(clamp(load(scale + j) * splat(factor), zero() - largest, largest), result + j);
}

LW_TIER_END
