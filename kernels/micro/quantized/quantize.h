// Between floats and bytes.
#pragma once

#include "kernels/micro/quantized/fractions.h"
#include "kernels/micro/quantized/write_bytes.h"

LW_TIER_BEGIN

struct Quotients {
  LW_INLINE U32 at(Index i, Index lanes) const {
    return round_within(load_first(input + i, lanes) / scale, low, high);
  }

  const float* input;
  F32 scale, low, high;
};

void quantize(const float* input, Index count, float scale, const Rounding& rounding,
              uint8_t* output) {
  write_bytes(Quotients{input, splat(scale), splat(rounding.low), splat(rounding.high)}, count,
              offset_of(rounding), flip_of(rounding), output);
}

void dequantize(const uint8_t* input, Index count, float scale, const Rounding& rounding,
                float* output) {
  const uint32_t flip = flip_of(rounding);
  const uint32_t offset = offset_of(rounding);
  for (Index i = 0; i < count; i += kLanes) {
    const Index lanes = smaller(kLanes, count - i);
    const U32 values = (load_bytes(input + i, lanes) ^ flip) - offset;
    store_first(to_float(values) * splat(scale), output + i, lanes);
  }
}

// As signed integers, positive floats keep their order; as unsigned, negative ones grow with size.
FloatRange find_range(const float* input, Index count) {
  constexpr int kChains = 4;
  U32 highest[kChains] = {};
  U32 lowest[kChains] = {};
  for (Index i = 0; i < count; i += kChains * kLanes) {
    const bool is_whole = __builtin_expect(i + kChains * kLanes <= count, 1);
    LW_UNROLL
    for (int j = 0; j < kChains; ++j) {
      const Index start = i + j * kLanes;
      if (!is_whole && start >= count) break;
      const auto bits =
          view<U32>(is_whole ? load(input + start)
                             : load_first(input + start, smaller(kLanes, count - start)));
      highest[j] = larger(highest[j], bits);
      lowest[j] = lowest[j] > bits ? lowest[j] : bits;
    }
  }
  U32 high{};
  U32 low{};
  LW_UNROLL
  for (int j = 0; j < kChains; ++j) {
    high = larger(high, highest[j]);
    low = larger(low, lowest[j] ^ 0x80000000);
  }
  return {spread_largest(low)[0], spread_largest(high)[0]};
}

// Measuring a later row waits for memory, which the arithmetic on this one hides.
struct MeasuringAhead {
  LW_INLINE U32 at(Index i, Index lanes) const {
    largest = larger(largest, sizes_of(load_first(later + i, lanes)));
    return row.at(i, lanes);
  }

  const Fractions& row;
  const float* later;
  U32& largest;
};

// A row is measured two rows early, so that nothing waits for its fold and its division.
void quantize_rows(const float* input, Index input_stride, Index rows, Index columns, uint8_t flip,
                   uint8_t* output, Index output_stride, float* scales) {
  Fractions current(input, columns);
  Fractions next = rows > 1 ? Fractions(input + input_stride, columns) : current;
  for (Index i = 0; i < rows; ++i, output += output_stride) {
    const Fractions row = current;
    current = next;
    scales[i] = row.scale;
    if (i + 2 >= rows) {
      write_bytes(row, columns, 128, flip ^ 0x80, output);
      continue;
    }
    const float* later = input + (i + 2) * input_stride;
    U32 largest{};
    write_bytes(MeasuringAhead{row, later, largest}, columns, 128, flip ^ 0x80, output);
    next = Fractions(later, largest);
  }
}

LW_TIER_END
