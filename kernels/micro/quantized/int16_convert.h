// From floats to 16-bit codes and their scales.
//
// A rule gives the scale that keeps a block's codes within its bound. Its sums take virtual lanes
// and the fixed tree, so that every tier with FMA finds the same scale.
#pragma once

#include "kernels/micro/elements.h"
#include "kernels/simd/integers.h"
#include "kernels/tables/int16.h"

LW_TIER_BEGIN

// Times a power of two.
struct Shifted {
  LW_INLINE F32 at(Index j, Index lanes) const { return load_first(values + j, lanes) * unit; }

  const float* values;
  F32 unit;
};

// As integers, NaN is above infinity.
LW_INLINE F32 larger_size(F32 a, F32 b) { return view<F32>(larger(view<U32>(a), view<U32>(b))); }

struct NormRule {
  // Starting above zero keeps the sum out of the slow subnormals.
  LW_INLINE NormRule() {
    LW_UNROLL
    for (F32& each : squares) each = splat(__FLT_MIN__);
  }
  LW_INLINE void add(int i, F32 x) { squares[i] = mul_add(x, x, squares[i]); }
  LW_INLINE float scale() { return __builtin_sqrtf(fold<plus>(squares)) * (1 / kInt16InputNorm); }

  F32 squares[kPanelVectors];
};

struct ValueRule {
  LW_INLINE ValueRule() : largest(zero()) {}
  LW_INLINE void add(int /*i*/, F32 x) { largest = larger_size(largest, magnitude(x)); }
  LW_INLINE float scale() const { return fold<larger_size>(largest) * (1 / kInt16LargestValue); }

  F32 largest;
};

// For numbers that are not negative.
struct WeightRule {
  LW_INLINE WeightRule() : largest(zero()) {
    LW_UNROLL
    for (F32& each : totals) each = zero();
  }
  LW_INLINE void add(int i, F32 x) {
    totals[i] = totals[i] + x;
    largest = larger_size(largest, x);
  }
  LW_INLINE float scale() {
    const float by_total = fold<plus>(totals) * (1 / kInt16WeightTotal);
    const float by_largest = fold<larger_size>(largest) * (1 / kLargestInt16);
    return by_total < by_largest ? by_largest : by_total;
  }

  F32 totals[kPanelVectors];
  F32 largest;
};

template <class Rule, class Source>
LW_INLINE float find_scale(const Source& source, Index count) {
  Rule rule;
  Index j = 0;
  for (; j + 2 * kPanel <= count; j += 2 * kPanel) {
    LW_UNROLL
    for (int i = 0; i < 2 * kPanelVectors; ++i)
      rule.add(i % kPanelVectors, source.at(j + i * kLanes, kLanes));
  }
  LW_UNROLL
  for (int i = 0; i < 2 * kPanelVectors; ++i, j += kLanes) {
    if (j >= count) break;
    rule.add(i % kPanelVectors, source.at(j, smaller(kLanes, count - j)));
  }
  return rule.scale();
}

// Whole vectors of codes, padded with zeros.
template <class Source>
LW_INLINE void write_codes(const Source& source, Index count, float factor, float* pairs) {
  const F32 factors = splat(factor);
  Index j = 0;
  for (; j + 2 * kLanes <= count; j += 2 * kLanes, pairs += kLanes) {
    write(narrow_to_int16(round_to_integer(source.at(j, kLanes) * factors),
                          round_to_integer(source.at(j + kLanes, kLanes) * factors)),
          pairs);
  }
  if (j == count) return;
  const F32 low = source.at(j, smaller(kLanes, count - j));
  const F32 high = count - j > kLanes ? source.at(j + kLanes, count - j - kLanes) : zero();
  write(narrow_to_int16(round_to_integer(low * factors), round_to_integer(high * factors)), pairs);
}

// Between these, no step in finding a scale has overflowed or lost anything.
constexpr float kLeastPlainScale = 0x1p-55F;
constexpr float kMostPlainScale = 0x1p45F;

// For a block that is huge, tiny, zeros or not finite. Returns its scale.
template <class Rule>
__attribute__((noinline)) float convert_with_care(const float* values, Index count, bool is_tiny,
                                                  float* pairs) {
  const float unit = is_tiny ? 0x1p100F : 0x1p-70F;
  const Shifted source{values, splat(unit)};
  const float shifted = find_scale<Rule>(source, count);
  // Even one subnormal gives 2^-64. A subnormal scale for zeros would slow every tile.
  const bool is_zero = shifted < 0x1p-70F;
  if (is_zero || !(shifted <= __FLT_MAX__)) {
    write_codes(source, count, 0, pairs);
    return is_zero ? 0 : __builtin_nanf("");
  }
  // Rounded up, so that a subnormal scale keeps the bound too.
  const auto scale = view<float>(view<uint32_t>(shifted / unit) + 1);
  write_codes(source, count, 1 / (scale * unit), pairs);
  return scale;
}

LW_INLINE Index pairs_for(Index count) {
  return ((count + kInt16Granule - 1) & -kInt16Granule) >> 1;
}

// One block of a few rows. All their scales are found first, so that nothing waits for a fold or a
// root.
template <class Rule>
__attribute__((noinline)) void convert_block(const Matrix source, float* target,
                                             Index target_stride) {
  const Index count = source.columns;
  float scales[kConvertedRows];
  const float* values = source.start;
  for (Index i = 0; i < source.rows; ++i, values += source.stride)
    scales[i] = find_scale<Rule>(Elements{values}, count);
  values = source.start;
  for (Index i = 0; i < source.rows; ++i, values += source.stride, target += target_stride) {
    float scale = scales[i];
    if (__builtin_expect(scale >= kLeastPlainScale && scale <= kMostPlainScale, 1)) {
      write_codes(Elements{values}, count, 1 / scale, target);
    } else {
      scale = convert_with_care<Rule>(values, count, scale < kLeastPlainScale, target);
    }
    target[pairs_for(count)] = scale;
  }
}

template <class Rule>
void to_int16(const Matrix& source, Index block, float* target, Index target_stride) {
  for (Index row = 0; row < source.rows; row += kConvertedRows) {
    const float* values = source.start + row * source.stride;
    float* pairs = target + row * target_stride;
    for (Index k = 0; k < source.columns; k += block, pairs += (block >> 1) + kPanel) {
      convert_block<Rule>({values + k, smaller(kConvertedRows, source.rows - row),
                           smaller(block, source.columns - k), source.stride},
                          pairs, target_stride);
    }
  }
}

void pair_rows(const Matrix& codes, float* target, Index panel_stride) {
  constexpr Index kCodeBytes = sizeof(int16_t);
  const Index columns = (codes.columns + kPanel - 1) & -kPanel;
  for (Index row = 0; row < codes.rows; row += 2, target += kPanel) {
    const auto* first = reinterpret_cast<const uint8_t*>(codes.start + row * codes.stride);
    const auto* second = first + (row + 1 < codes.rows ? codes.stride * sizeof(float) : 0);
    float* line = target;
    for (Index column = 0; column < columns; column += kPanel, line += panel_stride) {
      LW_UNROLL
      for (Index lane = 0; lane < kPanel; lane += kLanes) {
        const Index offset = (column + lane) * kCodeBytes;
        write(load_uint16(first + offset) | load_uint16(second + offset) << 16, line + lane);
      }
    }
  }
}

LW_TIER_END
