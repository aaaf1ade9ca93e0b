#include "reference/compressed_weights.h"

#include <bit>
#include <cmath>
#include <stdexcept>

namespace lanewise::reference {
namespace {

uint16_t half_at(const uint8_t* bytes) { return static_cast<uint16_t>(bytes[0] | bytes[1] << 8); }

int64_t blocks_in(int64_t depth, const Precision& precision) {
  return (depth + precision.block() - 1) / precision.block();
}

}  // namespace

Octets random_octets(int64_t size, Random& random) {
  Octets octets(static_cast<size_t>(size));
  random.fill(octets);
  return octets;
}

Octets octets_of(const Tensor& values) {
  const auto* start = reinterpret_cast<const uint8_t*>(values.data());
  return {start, start + values.size() * sizeof(float)};
}

float f16_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const float special = fraction == 0 ? INFINITY : NAN;
  const auto whole = static_cast<float>(exponent == 0 ? 2 * fraction : 1024 + fraction);
  const float size =
      exponent == 31 ? special : whole * static_cast<float>(1 << exponent) * 0x1p-25F;
  return bits >> 15 != 0 ? -size : size;
}

CompressedWeights::CompressedWeights(const Precision& precision, int64_t outputs, int64_t depth,
                                     Random& random)
    : precision(precision), depth(depth) {
  const int64_t blocks = blocks_in(depth, precision);
  // Of the unit that starts with a 16-bit float, or 0 if the scales are elsewhere.
  const int64_t unit = precision.format().has_scale_arrays != 0 ? 0 : precision.block_bytes();
  const bool has_blocks = precision.has_blocks();
  bytes = random_octets(outputs * blocks * precision.block_bytes(), random);
  // Keeps each 16-bit float below 1, and not far below.
  for (size_t i = 1; unit > 0 && i < bytes.size(); i += unit)
    bytes[i] =
        precision.weights == LW_WEIGHTS_BF16 ? (bytes[i] & 0x80) | 0x3E : (bytes[i] & 0x87) | 0x30;

  if (unit > 0) return;
  scales = random_tensor(outputs * (has_blocks ? blocks : 1), random);
  for (float& scale : scales)
    scale = (1.5F + scale / 2) / (precision.weights == LW_WEIGHTS_NBITS4 ? 16 : 256);
  const int64_t row_bytes = precision.weights == LW_WEIGHTS_NBITS4 ? (blocks + 1) / 2 : blocks;
  if (precision.has_weight_zero_points)
    zero_points = random_octets(outputs * (has_blocks ? row_bytes : 1), random);
}

float CompressedWeights::zero_point(int64_t output) const {
  if (zero_points.empty() || precision.has_blocks()) return 0;
  const uint8_t byte = zero_points[output];
  return static_cast<float>(precision.weights == LW_WEIGHTS_S8 ? static_cast<int8_t>(byte) : byte);
}

float CompressedWeights::value(int64_t output, int64_t k) const {
  const int64_t element = output * depth + k;
  const int64_t blocks = blocks_in(depth, precision);
  const int64_t block = output * blocks + k / precision.block();
  const int64_t j = k % precision.block();
  const auto real = [](int value) { return static_cast<float>(value); };
  switch (precision.weights) {
    case LW_WEIGHTS_F16: return f16_value(half_at(&bytes[2 * element]));
    case LW_WEIGHTS_BF16: return std::bit_cast<float>(uint32_t{half_at(&bytes[2 * element])} << 16);
    case LW_WEIGHTS_U8: return real(bytes[element]);
    case LW_WEIGHTS_S8: return real(static_cast<int8_t>(bytes[element]));
    case LW_WEIGHTS_Q8_0:
      return f16_value(half_at(&bytes[34 * block])) *
             real(static_cast<int8_t>(bytes[34 * block + 2 + j]));
    case LW_WEIGHTS_Q4_0: {
      const uint8_t pair = bytes[18 * block + 2 + j % 16];
      return f16_value(half_at(&bytes[18 * block])) * real((j < 16 ? pair % 16 : pair / 16) - 8);
    }
    case LW_WEIGHTS_NBITS4: {
      const auto nibble = [](uint8_t pair, int64_t i) {
        return i % 2 == 0 ? pair % 16 : pair / 16;
      };
      const int64_t index = k / precision.block();
      const uint8_t points =
          zero_points.empty() ? 0x88 : zero_points[output * ((blocks + 1) / 2) + index / 2];
      const int code = nibble(bytes[(block * precision.block() + j) / 2], j);
      return scales[block] * real(code - nibble(points, index));
    }
    case LW_WEIGHTS_NBITS8:
      return scales[block] * real(bytes[block * precision.block() + j] -
                                  (zero_points.empty() ? 128 : zero_points[block]));
    default: throw std::logic_error(std::string("no reference decodes ") + precision.format().name);
  }
}

}  // namespace lanewise::reference
