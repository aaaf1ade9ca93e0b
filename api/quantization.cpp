#include "api/quantization.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "api/checks.h"
#include "api/diagnostics/text.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/quantized/int8_depthwise_job.h"
#include "kernels/ops/weight_formats.h"
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

const char* type_name(int32_t type) { return std::array{"f32", "u8", "s8", "s32"}[type]; }

const char* format_name(int32_t format) { return weight_formats()[format].constant; }

lw_status choose_format(const lw_quantization& given, const Layer& layer, int32_t& format) {
  const Index last = std::ssize(weight_formats()) - 1;
  LW_TRY(check_choice("quantization.source_format", given.source_format, last, "LW_WEIGHTS_"));
  LW_TRY(check_choice("quantization.weight_format", given.weight_format, last, "LW_WEIGHTS_"));
  LW_REQUIRE(weight_formats()[given.source_format].is_source(),
             "quantization.source_format is %s, which is only made from floats; it is a "
             "weight_format",
             format_name(given.source_format));
  const int32_t natural = weight_formats()[given.source_format].kept_as;
  format = given.weight_format == 0 ? natural : given.weight_format;
  const int32_t kept_as = weight_formats()[format].kept_as;
  LW_REQUIRE(format == kept_as,
             "quantization.weight_format is %s, which is only a source; the layer keeps %s",
             format_name(format), format_name(kept_as));
  if (format == natural || given.source_format == LW_WEIGHTS_F32) return LW_OK;
  const bool takes_halves = weight_formats()[format].converts_halves && layer.rank == 0;
  if (takes_halves && (natural == LW_WEIGHTS_F16 || natural == LW_WEIGHTS_BF16)) return LW_OK;
  return fail(LW_UNSUPPORTED,
              "quantization.weight_format is %s, but the source is %s; only F32%s can be converted",
              format_name(format), format_name(given.source_format),
              takes_halves ? ", F16 or BF16" : "");
}

lw_status refuse_block_size(int32_t size, const WeightFormat& format) {
  char sizes[64];
  Text text(sizes);
  const int32_t last = format.max_block_size;
  text.add("%s%d", format.block_size == last ? "only " : "", format.block_size);
  for (int32_t next = 2 * format.block_size; next <= last; next *= 2)
    text.add("%s%d", next == last ? " or " : ", ", next);
  return fail(LW_UNSUPPORTED, "quantization.block_size is %d; %s takes %s", size, format.constant,
              sizes);
}

lw_status read_layout(const lw_quantization& given, const WeightFormat& format, Layer& layer) {
  LW_TRY(check_choice("quantization.compute", given.compute, LW_COMPUTE_INT16, "LW_COMPUTE_"));
  if (given.compute == LW_COMPUTE_INT16) {
    return fail(LW_UNSUPPORTED,
                "quantization.compute is INT16, which is for attention; a layer takes a "
                "weight_format of S16");
  }
  LW_REQUIRE(format.has_blocks() || (given.block_size == 0 && given.compute == 0),
             "quantization sets block_size or compute, but %s weights have no blocks",
             format.constant);
  const int32_t size = given.block_size == 0 ? format.block_size : given.block_size;
  if (!format.takes_block_size(size)) return refuse_block_size(size, format);
  const bool has_zero_points = format.has_blocks() && given.weight_zero_points != nullptr;
  layer.layout = {format.type, size, format.scale_bytes, has_zero_points ? 1 : 0};
  const KernelFamily family = given.compute == LW_COMPUTE_INT8  ? KernelFamily::kBlockwise
                              : given.compute == LW_COMPUTE_F32 ? KernelFamily::kDecoding
                                                                : format.family;
  if (family == KernelFamily::kBlockwise) layer.algorithm = Algorithm::kBlockwise;
  if (family == KernelFamily::kDecoding) layer.algorithm = Algorithm::kDecoded;
  if (family == KernelFamily::kInt16) layer.algorithm = Algorithm::kInt16;
  return LW_OK;
}

lw_status read_arrays(const lw_quantization& given, const Layer& layer, LayerSource& source) {
  source.format = given.source_format;
  source.weight_scales = given.weight_scales;
  source.weight_zero_points = static_cast<const uint8_t*>(given.weight_zero_points);
  source.integer_bias = given.integer_bias;
  const bool takes_them = weight_formats()[source.format].has_scale_arrays;
  LW_REQUIRE(takes_them || (given.weight_scales == nullptr && given.weight_zero_points == nullptr),
             "quantization has weight_scales or weight_zero_points, but a source of %s takes none",
             format_name(source.format));
  LW_REQUIRE(is_byte(layer.input) || given.integer_bias == nullptr,
             "quantization.integer_bias needs a u8 or s8 input");
  return LW_OK;
}

lw_status read_tensors(const lw_quantization& given, int32_t format, Layer& layer) {
  LW_TRY(read_encoding("quantization.input", given.input, layer.input));
  LW_TRY(read_encoding("quantization.output", given.output, layer.output));
  LW_TRY(read_encoding("quantization.residual", given.residual, layer.residual));
  if (layer.residual.type == LW_TYPE_F32) layer.residual = layer.output;
  LW_REQUIRE(layer.input.type != LW_TYPE_S32, "quantization.input.type is s32, an output's type");
  LW_REQUIRE(format == LW_WEIGHTS_S8 || !is_byte(layer.input),
             "quantization.input.type is %s, which needs S8 weights rather than %s",
             type_name(layer.input.type), format_name(format));
  LW_REQUIRE(is_byte(layer.input) || layer.output.type == LW_TYPE_F32,
             "quantization.output.type is %s, which needs a u8 or s8 input",
             type_name(layer.output.type));
  LW_REQUIRE(layer.residual.type == layer.output.type,
             "quantization.residual.type is %s, but the output's is %s",
             type_name(layer.residual.type), type_name(layer.output.type));
  if (layer.rank > 0 && format != LW_WEIGHTS_F32 && !layer.is_int16() && !is_byte(layer.input)) {
    return fail(
        LW_UNSUPPORTED,
        "the weights are %s and the input f32; a convolution takes F32 or S16 weights, or S8 "
        "weights with a u8 or s8 input",
        format_name(format));
  }
  return LW_OK;
}

// Exporters often write out zero points that change nothing, and those should cost nothing.
bool has_byte_zero_points(const LayerSource& source, Index channels) {
  const int middle = source.format == LW_WEIGHTS_U8 ? 128 : 0;
  if (source.weight_zero_points == nullptr) return middle != 0;
  return std::any_of(source.weight_zero_points, source.weight_zero_points + channels,
                     [&](uint8_t point) { return point != middle; });
}

lw_status check_weight_values(const Layer& layer, const LayerSource& source,
                              const WeightFormat& format) {
  const float limit = format.largest_weight;
  const auto* weights = static_cast<const float*>(source.weights);
  const WeightIndex index(layer, source);
  for (Index output = 0; output < layer.output_channels; ++output) {
    Index bad = -1;
    index.for_each_weight(output, [&](Index, Index, Index element) {
      const float size = std::abs(weights[element]);
      if (!(size <= limit) && (std::isfinite(size) || !format.holds_infinity)) bad = element;
    });
    LW_REQUIRE(bad < 0,
               "weights[%" PRId64 "] is %.8g; to be kept as %s, it must be within %.8g of 0", bad,
               weights[bad], format.name, limit);
  }
  return LW_OK;
}

}  // namespace

lw_status read_encoding(const char* name, const lw_encoding& given, lw_encoding& encoding) {
  if (given.type < 0 || given.type > LW_TYPE_S32) {
    return fail(given.type < 0 ? LW_INVALID_ARGUMENT : LW_UNSUPPORTED,
                "%s.type is %d, which is no LW_TYPE_*", name, given.type);
  }
  LW_REQUIRE(is_byte(given) || (given.zero_point == 0 && is_zero(given.scale)),
             "%s has a scale or zero point, which its type, %s, does not take", name,
             type_name(given.type));
  const int low = given.type == LW_TYPE_S8 ? -128 : 0;
  LW_REQUIRE(given.zero_point >= low && given.zero_point <= low + 255,
             "%s.zero_point is %d; for %s it must be from %d to %d", name, given.zero_point,
             type_name(given.type), low, low + 255);
  encoding = given;
  if (is_zero(given.scale)) encoding.scale = 1;
  // By its bits, since the caller's floating-point mode may take a subnormal for zero.
  const auto bits = std::bit_cast<uint32_t>(encoding.scale);
  LW_REQUIRE(bits >= std::bit_cast<uint32_t>(FLT_MIN) && bits <= std::bit_cast<uint32_t>(FLT_MAX),
             "%s.scale is %g; it must be positive and finite, and not subnormal", name,
             given.scale);
  return LW_OK;
}

lw_status read_byte_encoding(const char* name, lw_encoding& encoding) {
  LW_TRY(read_encoding(name, encoding, encoding));
  LW_REQUIRE(is_byte(encoding), "%s.type is %d; it must be LW_TYPE_U8 or LW_TYPE_S8", name,
             encoding.type);
  return LW_OK;
}

lw_status read_encoding_of(const char* name, int32_t type, lw_encoding& encoding) {
  LW_TRY(read_encoding(name, encoding, encoding));
  LW_REQUIRE(encoding.type == type, "%s.type is %s, but its tensor's is %s", name,
             type_name(encoding.type), type_name(type));
  return LW_OK;
}

lw_status check_clamp(const lw_activation& activation) {
  LW_TRY(check_activation(activation));
  if (activation.kind <= LW_ACTIVATION_CLAMP) return LW_OK;
  return fail(LW_UNSUPPORTED,
              "activation.kind is %" PRId64 "; on bytes, any but a clamp takes lw_lookup",
              activation.kind);
}

lw_status read_pool_encodings(const lw_pool_desc& desc, Layer& layer) {
  if (desc.input.type == LW_TYPE_F32 && desc.output.type == LW_TYPE_F32) {
    lw_encoding unused;
    LW_TRY(read_encoding("input", desc.input, unused));
    return read_encoding("output", desc.output, unused);
  }
  LW_TRY(read_byte_encoding("input", layer.input = desc.input));
  LW_TRY(read_byte_encoding("output", layer.output = desc.output));
  layer.residual = layer.output;
  if (desc.scale != nullptr || desc.bias != nullptr)
    return fail(LW_UNSUPPORTED, "scale or bias is set, but a pool of bytes takes neither");
  LW_TRY(check_range("window.kernel's volume", layer.taps(), 1, LW_MAX_BYTE_POOL_TAPS));
  return check_clamp(desc.activation);
}

lw_status check_integer_depth(const char* name, Index depth, bool has_weight_zero_points) {
  const int limit =
      has_weight_zero_points ? LW_MAX_INT8_DEPTH_WITH_WEIGHT_ZERO_POINTS : LW_MAX_INT8_DEPTH;
  if (depth <= limit) return LW_OK;
  return fail(LW_UNSUPPORTED, "%s is %" PRId64 ", so a sum could overflow int32; the limit is %d%s",
              name, depth, limit, has_weight_zero_points ? " when weights have zero points" : "");
}

lw_status read_quantization(const lw_quantization& given, Layer& layer, LayerSource& source) {
  int32_t format = 0;
  LW_TRY(choose_format(given, layer, format));
  LW_TRY(read_layout(given, weight_formats()[format], layer));
  LW_TRY(read_tensors(given, format, layer));
  LW_TRY(read_arrays(given, layer, source));
  if (format != LW_WEIGHTS_S8) return LW_OK;

  LW_REQUIRE(layer.output.type != LW_TYPE_S32 ||
                 (source.scale == nullptr && source.bias == nullptr && layer.activation.kind == 0),
             "an s32 output is the sums alone, and takes no scale, bias or activation; use "
             "quantization.integer_bias");
  const bool has_zero_points = source.has_zero_points =
      has_byte_zero_points(source, layer.output_channels);
  layer.algorithm = !has_zero_points && Int8DepthwiseJob::applies(layer) ? Algorithm::kInt8Depthwise
                                                                         : Algorithm::kInt8;
  return check_integer_depth(layer.rank == 0 ? "input_channels" : "taps times a group's inputs",
                             layer.depth(), has_zero_points);
}

lw_status check_finite(const char* name, const float* values, Index count) {
  for (Index i = 0; values != nullptr && i < count; ++i) {
    LW_REQUIRE(std::isfinite(values[i]),
               "%s[%" PRId64 "] is %g; for a u8 or s8 output it must be finite", name, i,
               values[i]);
  }
  return LW_OK;
}

lw_status check_source_values(const Layer& layer, const LayerSource& source) {
  const WeightFormat& format = *format_of(layer);
  if (format.largest_weight > 0 && source.format == LW_WEIGHTS_F32)
    LW_TRY(check_weight_values(layer, source, format));
  const Index channels = layer.output_channels;
  if (is_byte(layer.output)) {
    LW_TRY(check_finite("scale", source.scale, channels));
    LW_TRY(check_finite("bias", source.bias, channels));
    LW_TRY(check_finite("quantization.weight_scales", source.weight_scales, channels));
  }
  if (source.integer_bias == nullptr) return LW_OK;
  const Index room = INT32_MAX - layer.depth() * 255 * (source.has_zero_points ? 255 : 128);
  for (Index j = 0; j < channels; ++j) {
    LW_REQUIRE(std::abs(Index{source.integer_bias[j]}) <= room,
               "quantization.integer_bias[%" PRId64 "] is %d, so a sum of %" PRId64
               " terms could overflow int32; the limit is %" PRId64,
               j, source.integer_bias[j], layer.depth(), room);
  }
  return LW_OK;
}

}  // namespace lw
