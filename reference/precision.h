// The number formats of a layer case.
#pragma once

#include <lanewise/quantize.h>

#include <string>
#include <vector>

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

  // The library's own row for the weights.
  const lw_weight_format_info& format() const;
  bool is_f32() const { return weights == LW_WEIGHTS_F32; }
  bool is_static() const { return input != LW_TYPE_F32; }
  bool has_byte_weights() const { return format().kept_as == LW_WEIGHTS_S8; }
  bool has_blocks() const { return format().block_size > 0; }
  bool is_int16() const { return weights == LW_WEIGHTS_S16; }
  // Its layers are given f32 weights.
  bool takes_floats() const { return is_f32() || is_int16(); }
  // LW_COMPUTE_*, but not the default.
  int32_t arithmetic() const { return compute == LW_COMPUTE_DEFAULT ? format().compute : compute; }
  bool multiplies_bytes() const { return arithmetic() == LW_COMPUTE_INT8; }
  // Weights in a block; 1 if there are no blocks.
  int64_t block() const {
    return !has_blocks() ? 1 : block_size == 0 ? format().block_size : block_size;
  }
  int64_t block_bytes() const {
    return format().bytes * (has_blocks() ? block() / format().block_size : 1);
  }
  // With the scales.
  double weight_bits() const;
  std::string describe() const;
};

constexpr Precision kStaticInt8{LW_WEIGHTS_S8, LW_COMPUTE_DEFAULT, LW_TYPE_U8, LW_TYPE_U8};

constexpr Precision kInt16{LW_WEIGHTS_S16};

struct NamedPrecision {
  std::string name;
  Precision precision;
};

// Each way of running each of the library's formats, by the names that `--format` takes.
const std::vector<NamedPrecision>& all_precisions();

// Those that a dense layer on f32 inputs can both be given and keep, but for f32 itself.
std::vector<int32_t> compressed_formats();

}  // namespace lanewise::reference
