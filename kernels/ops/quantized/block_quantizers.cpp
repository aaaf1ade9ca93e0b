// From floats to blocks. Those of 32 round as GGUF's own rules do, so that both give the same
// bytes. K-quants have no such rule, and take the nearest codes under plain scales.
#include <cstring>
#include <span>

#include "kernels/ops/quantized/block_codecs.h"
#include "kernels/ops/quantized/half.h"

namespace lw {
namespace {

float extreme_of(const float* weights, Index size) {
  float extreme = 0;
  for (const float weight : std::span(weights, size)) {
    if (std::abs(weight) > std::abs(extreme)) extreme = weight;
  }
  return extreme;
}

float largest_code(const WeightLayout& layout) {
  return static_cast<float>((1 << traits_of(layout).bits) - 1);
}
float zero_point(const WeightLayout& layout) { return (largest_code(layout) + 1) / 2; }

// The factor that takes a weight to units of a scale.
float inverse(float scale) { return std::isnormal(scale) ? 1 / scale : 0; }

// Returns the number as it has been rounded.
float set_half(float x, uint8_t* bytes) {
  const uint16_t half = to_f16(x);
  std::memcpy(bytes, &half, sizeof half);
  return from_f16(half);
}

void set_scale(float scale, const WeightLayout& layout, WeightBlock& block) {
  if (layout.scale_bytes == 2) {
    set_half(scale, block.scale);
  } else {
    std::memcpy(block.scale, &scale, sizeof scale);
  }
}

// Each code is the whole part of (weight - minimum) / scale + offset, within its range.
[[gnu::noinline]] void set_codes(std::span<const float> weights, float minimum, float scale,
                                 float offset, float largest, uint8_t* codes) {
  const float factor = inverse(scale);
  for (const float weight : weights)
    *codes++ = static_cast<uint8_t>(std::clamp((weight - minimum) * factor + offset, 0.F, largest));
}

}  // namespace

void quantize_by_magnitude(const float* weights, const WeightLayout& layout, WeightBlock& block) {
  const float scale = std::abs(extreme_of(weights, layout.block_size)) / 127;
  set_scale(scale, layout, block);
  const float factor = inverse(scale);
  for (Index k = 0; k < layout.block_size; ++k)
    block.codes[k] = static_cast<uint8_t>(std::round(weights[k] * factor) + 128);
}

void quantize_by_extreme(const float* weights, const WeightLayout& layout, WeightBlock& block) {
  const float scale = extreme_of(weights, layout.block_size) / -zero_point(layout);
  set_scale(scale, layout, block);
  set_codes(std::span(weights, layout.block_size), 0, scale, zero_point(layout) + 0.5F,
            largest_code(layout), block.codes);
}

void quantize_by_range(const float* weights, const WeightLayout& layout, WeightBlock& block) {
  const std::span all(weights, layout.block_size);
  const auto [low, high] = std::ranges::minmax(all);
  const float scale = (high - low) / largest_code(layout);
  set_half(scale, block.scale);
  set_half(low, block.minimum);
  set_codes(all, low, scale, 0.5F, largest_code(layout), block.codes);
}

void quantize_sub_blocks_by_extreme(const float* weights, const WeightLayout& layout,
                                    WeightBlock& block) {
  constexpr Index kSize = kMaxBlockSize / kSubBlockBytes;
  float scales[kSubBlockBytes];
  for (Index i = 0; i < kSubBlockBytes; ++i)
    scales[i] = extreme_of(weights + i * kSize, kSize) / -zero_point(layout);
  // Both scales round away from 0, since a smaller one would clip the largest weights.
  const float wanted = extreme_of(scales, kSubBlockBytes) / -128;
  const uint16_t nearest = to_f16(wanted);
  const bool is_short = std::abs(from_f16(nearest)) < std::abs(wanted);
  const float unit = set_half(from_f16(is_short ? nearest + 1 : nearest), block.scale);
  for (Index i = 0; i < kSubBlockBytes; ++i) {
    const float ratio = unit == 0 ? 0 : scales[i] / unit;
    const float size = std::ceil(std::abs(ratio));
    // There is no +128, but codes of the other sign serve as well.
    block.sub_blocks[i] = static_cast<uint8_t>(size > 127 ? 0 : 128 + std::copysign(size, ratio));
    set_codes(std::span(weights + i * kSize, kSize), 0,
              unit * static_cast<float>(block.sub_blocks[i] - 128), zero_point(layout) + 0.5F,
              largest_code(layout), block.codes + i * kSize);
  }
}

// A minimum is never above 0. Each scale spans what the rounded minimum leaves.
void quantize_sub_blocks_by_range(const float* weights, const WeightLayout& layout,
                                  WeightBlock& block) {
  constexpr Index kCount = kSubBlockBytes / 2;
  constexpr Index kSize = kMaxBlockSize / kCount;
  constexpr float kLargestByte = 63;
  const auto part = [&](Index i) { return std::span(weights + i * kSize, kSize); };
  const auto set_bytes = [](float(&sizes)[kCount], uint8_t* half, uint8_t* bytes) {
    const float unit = set_half(std::ranges::max(sizes) / kLargestByte, half);
    set_codes(sizes, 0, unit, 0.5F, kLargestByte, bytes);
    for (Index i = 0; i < kCount; ++i) sizes[i] = unit * static_cast<float>(bytes[i]);
  };
  float drops[kCount], scales[kCount];
  for (Index i = 0; i < kCount; ++i) drops[i] = std::max(0.F, -std::ranges::min(part(i)));
  set_bytes(drops, block.minimum, block.sub_blocks + kCount);
  for (Index i = 0; i < kCount; ++i)
    scales[i] = std::max(0.F, std::ranges::max(part(i)) + drops[i]) / largest_code(layout);
  set_bytes(scales, block.scale, block.sub_blocks);
  for (Index i = 0; i < kCount; ++i)
    set_codes(part(i), -drops[i], scales[i], 0.5F, largest_code(layout), block.codes + i * kSize);
}

}  // namespace lw
