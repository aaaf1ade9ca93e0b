// Quantises inputs into the form that the tile of blocks reads.
#pragma once

#include "kernels/micro/quantized/fractions.h"
#include "kernels/tables/code_fields.h"

LW_TIER_BEGIN

// Without a dot instruction, a byte times a byte would pass 16 bits. So for such codes an input is
// split into two planes, as 16 * high + low with both within 8 of 0.
constexpr int planes_for(int bits) { return bits == 8 && !kHasDots ? 2 : 1; }

template <int kPlanes>
struct InputGroup {
  float scale;
  float sum;  // Of the values.
  // What the codes' zero point takes from a CodeSum: for each plane, or for each half of the group.
  uint32_t starts[2];
  int8_t values[kPlanes][kBlockDepth];
};

constexpr int kGroupVectors = kBlockDepth / kLanes;

// The sums of the first two values of each dword, and of the last two.
struct PairSums {
  LW_INLINE PairSums(const U32* values, int vectors) {
    U32 sum = values[0];
    LW_UNROLL
    for (int j = 1; j < vectors; ++j) sum += values[j];
    if constexpr (kHasDots) {
      first = static_cast<int32_t>(spread_sum(sum)[0]);
    } else {
      U32 is_last;
      LW_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) is_last[lane] = lane % kDotDepth >= 2 ? ~0U : 0;
      const auto both = static_cast<int32_t>(spread_sum(is_last != 0 ? sum << 16 : sum)[0]);
      first = static_cast<int16_t>(both);
      last = (both - first) >> 16;
    }
  }

  LW_INLINE int32_t total() const { return first + last; }
  LW_INLINE uint32_t times(int32_t factor) const {
    const auto low = static_cast<uint32_t>(first * factor);
    return kHasDots ? low : (low & 0xFFFF) | static_cast<uint32_t>(last * factor) << 16;
  }

  int32_t first;
  int32_t last = 0;
};

LW_INLINE void store_group(const U32 (&values)[kGroupVectors], int8_t* to) {
  LW_UNROLL
  for (int j = 0; j < kGroupVectors; j += 4) {
    const U32 four[] = {values[j], values[j + 1], values[(j + 2) % kGroupVectors],
                        values[(j + 3) % kGroupVectors]};
    constexpr Index kCount = kVectorBytes < kBlockDepth ? kVectorBytes : kBlockDepth;
    store_bytes<0, kCount>(narrow_to_bytes(four, 128) ^ splat_bytes(0x80),
                           reinterpret_cast<uint8_t*>(to) + j * kLanes, kCount);
  }
}

// Codes of 6 bits have a scale for each half of a group.
template <int kBits>
LW_INLINE void quantize_group(const float* input, InputGroup<planes_for(kBits)>& group) {
  constexpr int kZeroPoint = (1 << (kBits - 1)) ^ (kBits == 8 ? kByteCodeFlip : 0);
  constexpr int kPlanes = planes_for(kBits);
  constexpr int kParts = kBits == 6 || kPlanes == 2 ? 2 : 1;
  const Fractions fractions(input, kBlockDepth);
  U32 planes[2][kGroupVectors];
  LW_UNROLL
  for (int j = 0; j < kGroupVectors; ++j) {
    const U32 values = fractions.at(j * kLanes, kLanes);
    planes[1][j] = view<U32>(view<I32>(values + 8) >> 4);
    planes[0][j] = kPlanes == 2 ? values - (planes[1][j] << 4) : values;
  }
  int32_t sum = 0;
  LW_UNROLL
  for (int part = 0; part < kParts; ++part) {
    const PairSums sums = kBits == 6
                              ? PairSums(planes[0] + part * kGroupVectors / 2, kGroupVectors / 2)
                              : PairSums(planes[part], kGroupVectors);
    group.starts[part] = sums.times(-kZeroPoint);
    sum += sums.total() * (kBits == 8 && part == 1 ? 16 : 1);
  }
  LW_UNROLL
  for (int plane = 0; plane < kPlanes; ++plane) store_group(planes[plane], group.values[plane]);
  group.scale = fractions.scale;
  group.sum = static_cast<float>(sum);
}

template <int kBits>
float quantize_groups(const float* input, Index count, uint8_t* output, Index stride) {
  uint32_t largest = 0;
  float padded[kBlockDepth];
  for (Index i = 0; i < count; i += kBlockDepth, output += stride) {
    const bool is_short = __builtin_expect(count - i < kBlockDepth, 0);
    for (Index j = 0; is_short && j < kBlockDepth; ++j)
      padded[j] = i + j < count ? input[i + j] : 0;
    auto& group = *reinterpret_cast<InputGroup<planes_for(kBits)>*>(output);
    quantize_group<kBits>(is_short ? padded : input + i, group);
    const auto scale = view<uint32_t>(group.scale);
    largest = scale > largest ? scale : largest;
  }
  return view<float>(largest);
}

LW_TIER_END
