#include "kernels/ops/weight_formats.h"

#include <cfloat>
#include <cstring>

#include "kernels/ops/quantized/half.h"

namespace lw {
namespace {

constexpr float kLargestF16 = 65504;
// The last floats that do not round to infinity.
constexpr float kLargestToF16 = 0x1.FFDFFEp15F;
constexpr float kLargestToBf16 = 0x1.FEFFFEp127F;

void read_q8_0(const uint8_t* bytes, Index size, WeightBlock& block) {
  std::memcpy(block.scale, bytes, 2);
  for (Index k = 0; k < size; ++k) block.codes[k] = bytes[2 + k] ^ 0x80;
}

void read_q4_0(const uint8_t* bytes, Index size, WeightBlock& block) {
  std::memcpy(block.scale, bytes, 2);
  for (Index k = 0; k < size; ++k) block.codes[k] = nibble_at(bytes + 2, k % 16 * 2 + k / 16);
}

void read_nbits4(const uint8_t* bytes, Index size, WeightBlock& block) {
  for (Index k = 0; k < size; ++k) block.codes[k] = nibble_at(bytes, k);
}

void read_nbits8(const uint8_t* bytes, Index size, WeightBlock& block) {
  std::memcpy(block.codes, bytes, size);
}

// The quantisers round as GGUF's own do, so that both give the same blocks.
float extreme_of(const float* weights, Index size) {
  float extreme = 0;
  for (const float weight : std::span(weights, size)) {
    if (std::abs(weight) > std::abs(extreme)) extreme = weight;
  }
  return extreme;
}

// Returns the factor that takes a weight to units of the scale.
float set_scale(float scale, const WeightLayout& layout, WeightBlock& block) {
  const uint16_t half = to_f16(scale);
  layout.scale_bytes == 2 ? std::memcpy(block.scale, &half, 2)
                          : std::memcpy(block.scale, &scale, 4);
  return std::isnormal(scale) ? 1 / scale : 0;
}

void quantize_8(const float* weights, const WeightLayout& layout, WeightBlock& block) {
  const float factor =
      set_scale(std::abs(extreme_of(weights, layout.block_size)) / 127, layout, block);
  for (Index k = 0; k < layout.block_size; ++k)
    block.codes[k] = static_cast<uint8_t>(std::round(weights[k] * factor) + 128);
}

void quantize_4(const float* weights, const WeightLayout& layout, WeightBlock& block) {
  const float factor = set_scale(extreme_of(weights, layout.block_size) / -8, layout, block);
  for (Index k = 0; k < layout.block_size; ++k)
    block.codes[k] = static_cast<uint8_t>(std::min(weights[k] * factor + 8.5F, 15.0F));
}

void write_u8(const WeightBlock& block, Index size, uint8_t* column) {
  for (Index k = 0; k < size; k += kDotDepth, column += kLineBytes)
    std::memcpy(column, block.codes + k, kDotDepth);
}

void write_u4(const WeightBlock& block, Index size, uint8_t* column) {
  for (Index k = 0; k < size; k += 2 * kDotDepth, column += kLineBytes) {
    for (Index t = 0; t < kDotDepth; ++t)
      column[t] = block.codes[k + t] | block.codes[k + kDotDepth + t] << 4;
  }
}

// clang-format off
constexpr WeightFormat kFormats[] = {
    {.constant = "F32", .name = "f32", .element_type = "float32", .kept_as = LW_WEIGHTS_F32,
     .bytes = 4,
     .family = KernelFamily::kGemm, .pack = pack_floats},
    {.constant = "U8", .name = "uint8", .element_type = "uint8", .kept_as = LW_WEIGHTS_S8,
     .bytes = 1, .has_scale_arrays = true,
     .type = WeightType::kS8, .family = KernelFamily::kInt8, .pack = pack_int8},
    {.constant = "S8", .name = "int8", .element_type = "int8", .kept_as = LW_WEIGHTS_S8,
     .bytes = 1, .has_scale_arrays = true, .largest_weight = FLT_MAX,
     .type = WeightType::kS8, .family = KernelFamily::kInt8, .pack = pack_int8},
    {.constant = "F16", .name = "f16", .element_type = "float16", .kept_as = LW_WEIGHTS_F16,
     .bytes = 2, .largest_weight = kLargestToF16, .holds_infinity = true,
     .type = WeightType::kF16, .family = KernelFamily::kDecoding, .pack = pack_halves},
    {.constant = "BF16", .name = "bf16", .element_type = "bfloat16", .kept_as = LW_WEIGHTS_BF16,
     .bytes = 2, .largest_weight = kLargestToBf16, .holds_infinity = true,
     .type = WeightType::kBf16, .family = KernelFamily::kDecoding, .pack = pack_halves},
    {.constant = "Q8_0", .name = "q8_0", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q8_0,
     .block_size = 32, .max_block_size = 32, .bytes = 34, .largest_weight = 127 * kLargestF16,
     .type = WeightType::kU8, .scale_bytes = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = {read_q8_0, quantize_8, write_u8}},
    {.constant = "Q4_0", .name = "q4_0", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q4_0,
     .block_size = 32, .max_block_size = 32, .bytes = 18, .largest_weight = 8 * kLargestF16,
     .type = WeightType::kU4, .scale_bytes = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = {read_q4_0, quantize_4, write_u4}},
    {.constant = "NBITS4", .name = "nbits4", .element_type = "uint8", .kept_as = LW_WEIGHTS_NBITS4,
     .block_size = 32, .max_block_size = 256, .bytes = 16, .has_scale_arrays = true,
     .largest_weight = FLT_MAX,
     .type = WeightType::kU4, .scale_bytes = 4, .family = KernelFamily::kDecoding,
     .pack = pack_blocks, .codec = {read_nbits4, quantize_4, write_u4}},
    {.constant = "S16", .name = "int16", .element_type = "", .kept_as = LW_WEIGHTS_S16,
     .bytes = 2, .converts_halves = true,
     .type = WeightType::kS16, .saved_version = 2, .family = KernelFamily::kInt16, .pack = pack_int16},
    {.constant = "NBITS8", .name = "nbits8", .element_type = "uint8", .kept_as = LW_WEIGHTS_NBITS8,
     .block_size = 32, .max_block_size = 256, .bytes = 32, .has_scale_arrays = true,
     .largest_weight = FLT_MAX,
     .type = WeightType::kU8, .scale_bytes = 4, .saved_version = 2, .family = KernelFamily::kDecoding,
     .pack = pack_blocks, .codec = {read_nbits8, quantize_8, write_u8}},
};
// clang-format on

bool runs_on_kernels_of(const Layer& layer, const WeightFormat& format) {
  switch (layer.family()) {
    case KernelFamily::kDecoding: return format.has_blocks() || format.family == layer.family();
    case KernelFamily::kBlockwise: return format.has_blocks();
    default: return format.family == layer.family();
  }
}

bool has_layout_of(const WeightLayout& layout, const WeightFormat& format) {
  const bool may_have_zero_points = format.has_blocks() && format.has_scale_arrays;
  return layout.type == format.type && layout.scale_bytes == format.scale_bytes &&
         format.takes_block_size(layout.block_size) &&
         (layout.zero_point_bytes == 0 || (layout.zero_point_bytes == 1 && may_have_zero_points));
}

}  // namespace

std::span<const WeightFormat> weight_formats() { return kFormats; }

const WeightFormat* format_of(const Layer& layer) {
  for (const WeightFormat& format : kFormats) {
    if (&format == &kFormats[format.kept_as] && runs_on_kernels_of(layer, format) &&
        has_layout_of(layer.layout, format)) {
      return &format;
    }
  }
  return nullptr;
}

}  // namespace lw
