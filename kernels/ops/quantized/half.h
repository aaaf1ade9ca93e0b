// Between f32 and 16-bit floats, for packing.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace lw {

// Drops the low `count` bits, rounding to even.
inline uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

inline uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return static_cast<uint16_t>(std::isnan(x) ? bits >> 16 | 0x40 : round_off(bits, 16));
}

inline uint16_t to_f16(float x) {
  const float size = std::abs(x);
  uint32_t bits = 0x7E00;
  if (size < 0x1p-14F) {
    // In [0.5, 1), a float's last place is a subnormal f16's.
    bits = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else if (!std::isnan(x)) {
    bits = std::min(round_off(std::bit_cast<uint32_t>(size) - ((127 - 15) << 23), 13), 0x7C00U);
  }
  return static_cast<uint16_t>(bits | (std::signbit(x) ? 0x8000 : 0));
}

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline float from_f16(uint16_t bits) {
  const uint32_t size = bits & 0x7FFF;
  const uint32_t rebias = size < 0x7C00 ? 127 - 15 : 255 - 31;
  const float value = size < 0x400 ? static_cast<float>(size) * 0x1p-24F
                                   : std::bit_cast<float>((size << 13) + (rebias << 23));
  return size == bits ? value : -value;
}

}  // namespace lw
