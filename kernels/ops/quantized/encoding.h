// Facts about number formats that packing and running share.
#pragma once

#include <lanewise/activation.h>
#include <lanewise/quantize.h>

#include "kernels/ops/sizes.h"
#include "kernels/tables/convert.h"

namespace lw {

constexpr bool is_byte(const lw_encoding& encoding) {
  return encoding.type == LW_TYPE_U8 || encoding.type == LW_TYPE_S8;
}

constexpr bool is_same(const lw_encoding& a, const lw_encoding& b) {
  return a.type == b.type && a.zero_point == b.zero_point && a.scale == b.scale;
}

constexpr Index element_bytes(const lw_encoding& encoding) { return is_byte(encoding) ? 1 : 4; }

// For sizes below 2^22. The baseline has no instruction for it.
constexpr float round_to_even(float x) {
  constexpr float kRounder = 0x1.8p23F;
  return x + kRounder - kRounder;
}

// Onto the type's whole range.
constexpr Rounding rounding_of(const lw_encoding& encoding) {
  const bool is_signed = encoding.type == LW_TYPE_S8;
  const int32_t low = (is_signed ? -128 : 0) - encoding.zero_point;
  return {static_cast<float>(low), static_cast<float>(low + 255), encoding.zero_point, is_signed};
}

// With the epilogue's clamp, if it has one, in its bounds.
inline Rounding clamped_rounding(const lw_encoding& encoding, const Epilogue& epilogue) {
  const Rounding whole = rounding_of(encoding);
  if (!epilogue.clamps) return whole;
  const auto bound = [&](float x) { return std::clamp(x / encoding.scale, whole.low, whole.high); };
  return {bound(epilogue.parameters[0]), bound(epilogue.parameters[1]), whole.zero_point,
          whole.is_signed};
}

// A ratio of scales, kept so small that no sum of bytes times it can overflow.
constexpr float to_steps(double ratio) {
  return static_cast<float>(std::clamp(ratio, -0x1p90, 0x1p90));
}

// A tier reads 8-bit inputs as u8 or as s8, whichever they are. This is their zero point as it sees
// them. An f32 input is quantised to s8.
constexpr int32_t zero_point_as(bool is_signed, const lw_encoding& input) {
  return input.zero_point - (input.type == LW_TYPE_U8 ? 128 : 0) + (is_signed ? 0 : 128);
}

constexpr uint8_t flip_to(bool is_signed, const lw_encoding& input) {
  return is_signed == (input.type == LW_TYPE_U8) ? 0x80 : 0;
}

// If so, the scales and biases have been divided by the output's scale, which a clamp allows.
constexpr bool folds_output_scale(const lw_encoding& output, const lw_activation& activation) {
  return is_byte(output) && activation.kind <= LW_ACTIVATION_CLAMP;
}

constexpr const WeightTypeTraits& traits_of(const WeightLayout& layout) {
  return kWeightTypes[static_cast<int>(layout.type)];
}

constexpr Index header_bytes(const WeightLayout& layout) {
  const WeightTypeTraits& traits = traits_of(layout);
  return (layout.scale_bytes + layout.zero_point_bytes + (traits.has_minima ? 2 : 0) +
          (traits.sub_block_size > 0 ? kSubBlockBytes : 0)) *
         kPanel;
}

// Every block size divides this, so a panel can be entered at any multiple of it.
constexpr Index kMaxBlockSize = 256;

// What a panel takes for its first `depth` terms.
constexpr Index panel_bytes(const WeightLayout& layout, Index depth) {
  const Index bits = traits_of(layout).bits;
  const Index block = layout.block_size > 0 ? layout.block_size : 32 / bits;
  return product(divide_up(depth, block), header_bytes(layout) + block * bits * kPanel / 8);
}

}  // namespace lw
