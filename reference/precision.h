// The number formats of a layer case.
#pragma once

#include <lanewise/quantize.h>

#include <array>
#include <string>

namespace lanewise::reference {

struct Precision {
  int32_t weights = LW_WEIGHTS_F32;
  int32_t compute = LW_COMPUTE_DEFAULT;
  int32_t input = LW_TYPE_F32;
  int32_t output = LW_TYPE_F32;
  int32_t block_size = 0;
  bool has_weight_zero_points = false;
  bool has_tensor_zero_points = false;
  bool has_integer_bias = false;

  bool operator==(const Precision&) const = default;

  bool is_f32() const { return weights == LW_WEIGHTS_F32; }
  bool is_static() const { return input != LW_TYPE_F32; }
  bool has_byte_weights() const { return weights == LW_WEIGHTS_S8 || weights == LW_WEIGHTS_U8; }
  bool has_blocks() const { return weights >= LW_WEIGHTS_Q8_0; }
  bool multiplies_integers() const {
    if (compute != LW_COMPUTE_DEFAULT) return compute == LW_COMPUTE_INT8;
    return has_byte_weights() || (has_blocks() && weights != LW_WEIGHTS_NBITS4);
  }
  int64_t block() const { return block_size == 0 ? 32 : block_size; }
  // With the scales.
  double weight_bits() const {
    const double nbits = 4 + 32.0 / static_cast<double>(block());
    return std::array{32.0, 8.0, 8.0, 16.0, 16.0, 8.5, 4.5, nbits}.at(weights);
  }
  std::string describe() const;
};

struct NamedPrecision {
  const char* name;
  Precision precision;
};

constexpr NamedPrecision kPrecisions[] = {
    {"f32", {}},
    {"f16", {LW_WEIGHTS_F16}},
    {"bf16", {LW_WEIGHTS_BF16}},
    {"int8", {LW_WEIGHTS_S8, LW_COMPUTE_DEFAULT, LW_TYPE_U8, LW_TYPE_U8}},
    {"int8-dynamic", {LW_WEIGHTS_S8}},
    {"q8_0", {LW_WEIGHTS_Q8_0}},
    {"q8_0-f32", {LW_WEIGHTS_Q8_0, LW_COMPUTE_F32}},
    {"q4_0", {LW_WEIGHTS_Q4_0}},
    {"q4_0-f32", {LW_WEIGHTS_Q4_0, LW_COMPUTE_F32}},
    {"nbits4", {LW_WEIGHTS_NBITS4, LW_COMPUTE_INT8}},
    {"nbits4-f32", {LW_WEIGHTS_NBITS4}},
};

inline std::string Precision::describe() const {
  for (const auto& [name, precision] : kPrecisions) {
    if (precision == *this) return name;
  }
  std::string text = "weights";
  for (const int32_t field : {weights, compute, input, output, block_size})
    text += ' ' + std::to_string(field);
  return text + (has_weight_zero_points ? " asymmetric" : "");
}

}  // namespace lanewise::reference
