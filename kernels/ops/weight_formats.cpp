#include "kernels/ops/weight_formats.h"

#include <cfloat>

namespace lw {
namespace {

constexpr float kLargestF16 = 65504;
// The last floats that do not round to infinity.
constexpr float kLargestToF16 = 0x1.FFDFFEp15F;
constexpr float kLargestToBf16 = 0x1.FEFFFEp127F;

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
     .pack = pack_blocks, .codec = &kQ8_0Codec, .quantize = quantize_by_magnitude},
    {.constant = "Q4_0", .name = "q4_0", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q4_0,
     .block_size = 32, .max_block_size = 32, .bytes = 18, .largest_weight = 8 * kLargestF16,
     .type = WeightType::kU4, .scale_bytes = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ4_0Codec, .quantize = quantize_by_extreme},
    {.constant = "NBITS4", .name = "nbits4", .element_type = "uint8", .kept_as = LW_WEIGHTS_NBITS4,
     .block_size = 32, .max_block_size = 256, .bytes = 16, .has_scale_arrays = true,
     .largest_weight = FLT_MAX,
     .type = WeightType::kU4, .scale_bytes = 4, .family = KernelFamily::kDecoding,
     .pack = pack_blocks, .codec = &kNbits4Codec, .quantize = quantize_by_extreme},
    {.constant = "S16", .name = "int16", .element_type = "", .kept_as = LW_WEIGHTS_S16,
     .bytes = 2, .converts_halves = true,
     .type = WeightType::kS16, .saved_version = 2, .family = KernelFamily::kInt16, .pack = pack_int16},
    {.constant = "NBITS8", .name = "nbits8", .element_type = "uint8", .kept_as = LW_WEIGHTS_NBITS8,
     .block_size = 32, .max_block_size = 256, .bytes = 32, .has_scale_arrays = true,
     .largest_weight = FLT_MAX,
     .type = WeightType::kU8, .scale_bytes = 4, .saved_version = 2, .family = KernelFamily::kDecoding,
     .pack = pack_blocks, .codec = &kNbits8Codec, .quantize = quantize_by_magnitude},
    {.constant = "Q4_K", .name = "q4_k", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q4_K,
     .block_size = 256, .max_block_size = 256, .bytes = 144, .largest_weight = 63 * kLargestF16,
     .type = WeightType::kU4K, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ4_KCodec, .quantize = quantize_sub_blocks_by_range},
    {.constant = "Q6_K", .name = "q6_k", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q6_K,
     .block_size = 256, .max_block_size = 256, .bytes = 210, .largest_weight = 32 * 128 * kLargestF16,
     .type = WeightType::kU6K, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ6_KCodec, .quantize = quantize_sub_blocks_by_extreme},
    {.constant = "Q5_0", .name = "q5_0", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q5_0,
     .block_size = 32, .max_block_size = 32, .bytes = 22, .largest_weight = 16 * kLargestF16,
     .type = WeightType::kU5, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ5_0Codec, .quantize = quantize_by_extreme},
    {.constant = "Q5_K", .name = "q5_k", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q5_K,
     .block_size = 256, .max_block_size = 256, .bytes = 176, .largest_weight = 63 * kLargestF16,
     .type = WeightType::kU5K, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ5_KCodec, .quantize = quantize_sub_blocks_by_range},
    {.constant = "Q4_1", .name = "q4_1", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q4_1,
     .block_size = 32, .max_block_size = 32, .bytes = 20, .largest_weight = kLargestF16,
     .type = WeightType::kU4Minima, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ4_1Codec, .quantize = quantize_by_range},
    {.constant = "Q5_1", .name = "q5_1", .element_type = "uint8", .kept_as = LW_WEIGHTS_Q5_1,
     .block_size = 32, .max_block_size = 32, .bytes = 24, .largest_weight = kLargestF16,
     .type = WeightType::kU5Minima, .scale_bytes = 2, .saved_version = 2, .family = KernelFamily::kBlockwise,
     .pack = pack_blocks, .codec = &kQ5_1Codec, .quantize = quantize_by_range},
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
