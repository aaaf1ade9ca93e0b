// Between floats and bytes.
#pragma once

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

// As integers, sizes keep their order, and NaN is above infinity.
LW_INLINE U32 sizes_of(F32 x) { return view<U32>(magnitude(x)); }

LW_INLINE U32 largest_sizes(const float* input, Index count) {
  U32 largest[2] = {};
  Index i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    LW_UNROLL
    for (int j = 0; j < 2; ++j) {
      const float* pair = input + i + 2 * j * kLanes;
      largest[j] = larger(largest[j], larger(sizes_of(load(pair)), sizes_of(load(pair + kLanes))));
    }
  }
  for (; i < count; i += kLanes)
    largest[0] = larger(largest[0], sizes_of(load_first(input + i, smaller(kLanes, count - i))));
  return larger(largest[0], largest[1]);
}

// Values scaled so that the largest becomes 127.
struct Fractions {
  LW_INLINE Fractions(const float* values, U32 largest) : input(values) {
    const U32 floor = sizes_of(splat(0x1p-119F));  // It keeps the factor finite.
    const float size = first_lane(view<F32>(spread_largest(larger(largest, floor))));
    scale = size <= __FLT_MAX__ ? size / 127 : __builtin_nanf("");
    factor = splat(127 / size);
  }
  LW_INLINE Fractions(const float* values, Index count)
      : Fractions(values, largest_sizes(values, count)) {}

  LW_INLINE U32 at(Index i, Index lanes) const {
    return round_to_integer(load_first(input + i, lanes) * factor);
  }

  const float* input;
  float scale;
  F32 factor;
};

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

LW_INLINE void quantize_block(const float* input, InputBlock& block) {
  const Fractions fractions(input, kBlockDepth);
  write_bytes(fractions, kBlockDepth, 128, 0x80, reinterpret_cast<uint8_t*>(block.values));
  U32 sum{};
  LW_UNROLL
  for (Index i = 0; i < kBlockDepth; i += kLanes) sum -= fractions.at(i, kLanes);
  block.scale = fractions.scale;
  block.negated_sum = static_cast<int32_t>(spread_sum(sum)[0]);
}

void quantize_blocks(const float* input, Index count, InputBlock* output) {
  for (Index i = 0; i < count; i += kBlockDepth, ++output) {
    float padded[kBlockDepth];
    const bool is_short = count - i < kBlockDepth;
    for (Index j = 0; is_short && j < kBlockDepth; ++j)
      padded[j] = i + j < count ? input[i + j] : 0;
    quantize_block(is_short ? padded : input + i, *output);
  }
}

LW_TIER_END
