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

float half_value(const uint8_t* bytes) { return f16_value(half_at(bytes)); }
float real(int value) { return static_cast<float>(value); }

// Where a unit's 16-bit floats start.
std::vector<int64_t> halves_of(int32_t weights) {
  switch (weights) {
    case LW_WEIGHTS_Q4_1:
    case LW_WEIGHTS_Q5_1:
    case LW_WEIGHTS_Q4_K:
    case LW_WEIGHTS_Q5_K: return {0, 2};
    case LW_WEIGHTS_Q6_K: return {208};
    default: return {0};
  }
}

// The high byte of a 16-bit float of no great size: below 1, or far below if bytes multiply it.
uint8_t tame(uint8_t byte, const Precision& precision) {
  if (precision.weights == LW_WEIGHTS_BF16) return (byte & 0x80) | 0x3E;
  return (byte & 0x87) | (precision.block() == 256 ? 0x10 : 0x30);
}

// Weight j of a block of 32, whose fifth bits may be null.
int small_block_code(const uint8_t* nibbles, const uint8_t* fifth_bits, int64_t j) {
  const int low = j < 16 ? nibbles[j] % 16 : nibbles[j - 16] / 16;
  return low + (fifth_bits == nullptr ? 0 : 16 * (fifth_bits[j / 8] >> j % 8 & 1));
}

float q4_k_or_q5_k_value(const uint8_t* block, bool has_fifth_bits, int64_t j) {
  const int64_t part = j / 32;
  const uint8_t* sixes = block + 4;
  const int scale = part < 4 ? sixes[part] % 64 : sixes[part + 4] % 16 + sixes[part - 4] / 64 * 16;
  const int drop = part < 4 ? sixes[part + 4] % 64 : sixes[part + 4] / 16 + sixes[part] / 64 * 16;
  const uint8_t pair = block[(has_fifth_bits ? 48 : 16) + j / 64 * 32 + j % 32];
  const int fifth = has_fifth_bits ? block[16 + j % 32] >> part & 1 : 0;
  const int code = (part % 2 == 0 ? pair % 16 : pair / 16) + 16 * fifth;
  return half_value(block) * real(scale * code) - half_value(block + 2) * real(drop);
}

float q6_k_value(const uint8_t* block, int64_t j) {
  const int64_t quarter = j % 128 / 32;
  const uint8_t pair = block[j / 128 * 64 + j % 64];
  const int high = block[128 + j / 128 * 32 + j % 32] >> 2 * quarter & 3;
  const int code = (quarter < 2 ? pair % 16 : pair / 16) + 16 * high;
  return half_value(block + 208) * real(static_cast<int8_t>(block[192 + j / 16]) * (code - 32));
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
  // Of the unit that holds 16-bit floats, or 0 if the scales are elsewhere.
  const int64_t unit = precision.format().has_scale_arrays != 0 ? 0 : precision.block_bytes();
  const bool has_blocks = precision.has_blocks();
  bytes = random_octets(outputs * blocks * precision.block_bytes(), random);
  for (const int64_t half : halves_of(precision.weights)) {
    for (size_t i = half + 1; unit > 0 && i < bytes.size(); i += unit)
      bytes[i] = tame(bytes[i], precision);
  }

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
  const uint8_t* own = &bytes[block * precision.block_bytes()];
  switch (precision.weights) {
    case LW_WEIGHTS_F16: return f16_value(half_at(&bytes[2 * element]));
    case LW_WEIGHTS_BF16: return std::bit_cast<float>(uint32_t{half_at(&bytes[2 * element])} << 16);
    case LW_WEIGHTS_U8: return real(bytes[element]);
    case LW_WEIGHTS_S8: return real(static_cast<int8_t>(bytes[element]));
    case LW_WEIGHTS_Q8_0: return half_value(own) * real(static_cast<int8_t>(own[2 + j]));
    case LW_WEIGHTS_Q4_0: return half_value(own) * real(small_block_code(own + 2, nullptr, j) - 8);
    case LW_WEIGHTS_Q5_0: return half_value(own) * real(small_block_code(own + 6, own + 2, j) - 16);
    case LW_WEIGHTS_Q4_1:
      return half_value(own) * real(small_block_code(own + 4, nullptr, j)) + half_value(own + 2);
    case LW_WEIGHTS_Q5_1:
      return half_value(own) * real(small_block_code(own + 8, own + 4, j)) + half_value(own + 2);
    case LW_WEIGHTS_Q4_K: return q4_k_or_q5_k_value(own, false, j);
    case LW_WEIGHTS_Q5_K: return q4_k_or_q5_k_value(own, true, j);
    case LW_WEIGHTS_Q6_K: return q6_k_value(own, j);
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
