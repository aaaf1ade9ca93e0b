// Between floats and bytes.
#pragma once

#include "kernels/simd/integers.h"
#include "kernels/tables/convert.h"

LW_TIER_BEGIN

// Writes `count` bytes, where `source.at(i, lanes)` gives the values from i on, rounded and in
// range.
template <class Source>
LW_INLINE void write_bytes(const Source& source, Index count, int16_t offset, uint8_t flip,
                           uint8_t* output) {
  const U32 flips = splat_bytes(flip);
  U32 values[4];
  Index i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    LW_UNROLL
    for (int j = 0; j < 4; ++j) values[j] = source.at(i + j * kLanes, kLanes);
    write(narrow_to_bytes(values, offset) ^ flips, output + i);
  }
  if (i == count) return;
  LW_UNROLL
  for (int j = 0; j < 4; ++j) {
    const Index start = i + j * kLanes;
    values[j] = start < count ? source.at(start, smaller(kLanes, count - start)) : U32{};
  }
  store_bytes(narrow_to_bytes(values, offset) ^ flips, output + i, count - i);
}

// s8 is written as u8 with its top bit flipped.
LW_INLINE uint8_t flip_of(const Rounding& rounding) { return rounding.is_signed ? 0x80 : 0; }
LW_INLINE int16_t offset_of(const Rounding& rounding) {
  return static_cast<int16_t>(rounding.zero_point + flip_of(rounding));
}

struct Quotients {
  LW_INLINE U32 at(Index i, Index lanes) const {
    const F32 x = load_first(input + i, lanes) / scale;
    // Only NaN fails both comparisons.
    return round_to_integer(if_less(low, x, at_most(x, high), if_less(x, splat(256), low, zero())));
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
    uint8_t last[kVectorBytes];
    if (lanes < kLanes) write(load_first_bytes(input + i, lanes), last);
    const U32 values = (load_bytes(lanes < kLanes ? last : input + i) ^ flip) - offset;
    store_first(to_float(values) * splat(scale), output + i, lanes);
  }
}

// Values scaled so that the largest becomes 127.
struct Fractions {
  LW_INLINE Fractions(const float* values, Index count) : input(values) {
    // As integers, NaN is above infinity. The floor keeps the factor finite.
    U32 largest[2] = {view<U32>(splat(0x1p-119F)), U32{}};
    Index i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      LW_UNROLL
      for (int j = 0; j < 2; ++j) {
        const float* pair = input + i + 2 * j * kLanes;
        largest[j] = larger(largest[j], larger(view<U32>(magnitude(load(pair))),
                                               view<U32>(magnitude(load(pair + kLanes)))));
      }
    }
    for (; i < count; i += kLanes) {
      const F32 x = load_first(input + i, smaller(kLanes, count - i));
      largest[0] = larger(largest[0], view<U32>(magnitude(x)));
    }
    const float size = first_lane(view<F32>(spread_largest(larger(largest[0], largest[1]))));
    scale = size <= __FLT_MAX__ ? size / 127 : __builtin_nanf("");
    factor = splat(127 / size);
  }

  LW_INLINE U32 at(Index i, Index lanes) const {
    return round_to_integer(load_first(input + i, lanes) * factor);
  }

  const float* input;
  float scale;
  F32 factor;
};

// Each row's scale is found a row early, so that nothing waits for its fold and its division.
void quantize_rows(const float* input, Index input_stride, Index rows, Index columns, uint8_t flip,
                   uint8_t* output, Index output_stride, float* scales) {
  Fractions next(input, columns);
  for (Index i = 0; i < rows; ++i) {
    const Fractions current = next;
    if (i + 1 < rows) next = Fractions(input + (i + 1) * input_stride, columns);
    write_bytes(current, columns, 128, flip ^ 0x80, output + i * output_stride);
    scales[i] = current.scale;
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
