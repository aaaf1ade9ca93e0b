#include "api/saved/header_rules.h"

#include <span>

#include "api/checks.h"
#include "api/layer_description.h"
#include "api/quantization.h"
#include "kernels/ops/conv/algorithm.h"
#include "kernels/ops/conv/phases.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/pack.h"
#include "kernels/ops/quantized/int8_depthwise_job.h"
#include "kernels/ops/weight_formats.h"

namespace lw {
namespace {

constexpr bool within(Index value, Index low, Index high) { return value >= low && value <= high; }

bool has_valid_channels(const Layer& layer) {
  const Index fewest = layer.rank == 0 ? 0 : 1;
  return within(layer.input_channels, fewest, kMaxElements) &&
         within(layer.output_channels, fewest, kMaxElements) &&
         within(layer.groups, 1, layer.rank == 0 ? 1 : kMaxElements) &&
         layer.input_channels % layer.groups == 0 && layer.output_channels % layer.groups == 0;
}

bool has_valid_flags(const Layer& layer) {
  const Index for_pools = layer.is_pool() ? 1 : 0;
  return within(layer.has_direct, 0, layer.is_winograd() ? 1 : 0) &&
         within(layer.is_global, 0, for_pools) && within(layer.ceil_mode, 0, for_pools) &&
         within(layer.counts_padding, 0, for_pools) &&
         within(layer.is_transposed, 0, layer.rank == 0 ? 0 : 1 - for_pools);
}

bool has_valid_window(const Layer& layer) {
  const Index most_pad = layer.padding == LW_PADDING_EXPLICIT ? kMaxWindowField : 0;
  for (int i = 0; i < kAxes; ++i) {
    const WindowAxis& axis = layer.axes[i];
    const bool is_used = i >= kAxes - layer.rank && layer.is_global == 0;
    if (!is_used && axis != WindowAxis{}) return false;
    for (const Index field : {axis.kernel, axis.stride, axis.dilation}) {
      if (!within(field, 1, kMaxWindowField)) return false;
    }
    if (!within(axis.pad_begin, 0, most_pad) || !within(axis.pad_end, 0, most_pad) ||
        !within(axis.output_padding, 0, layer.is_transposed * kMaxWindowField)) {
      return false;
    }
  }
  return within(layer.padding, 0, LW_PADDING_SAME_LOWER) &&
         layer.taps() <= (layer.is_pool() ? kMaxPoolTaps : kMaxElements);
}

bool has_valid_algorithm(const Layer& layer) {
  const Index inputs = layer.group_inputs();
  const Index outputs = layer.group_outputs();
  const bool has_zero_points = layer.zero_points_offset != 0;
  const bool sums_fit = check_integer_depth("", layer.depth(), has_zero_points) == LW_OK;
  switch (layer.algorithm) {
    case Algorithm::kPanels:
    case Algorithm::kInt16: return true;
    case Algorithm::kDots: return inputs > 0 && outputs <= kPanel && layer.taps() <= kMaxBlockTaps;
    case Algorithm::kLaneGroups:
      return layer.groups > 1 && inputs == outputs && inputs <= 8 && (inputs & (inputs - 1)) == 0;
    case Algorithm::kSpread: return layer.groups > 1 && inputs == 1 && outputs < kPanel;
    case Algorithm::kWinograd2:
    case Algorithm::kWinograd4:
    case Algorithm::kInt16Winograd2:
    case Algorithm::kInt16Winograd4: return winograd_applies(layer);
    case Algorithm::kMaxPool:
    case Algorithm::kAveragePool: return layer.rank > 0 && inputs == 1 && outputs == 1;
    case Algorithm::kInt8: return sums_fit;
    case Algorithm::kInt8Depthwise:
      return sums_fit && !has_zero_points && Int8DepthwiseJob::applies(layer);
    case Algorithm::kPhases: return Phases::applies(layer);
    case Algorithm::kDecoded:
    case Algorithm::kBlockwise: return layer.rank == 0;
  }
  return false;
}

bool has_valid_encodings(const Layer& layer) {
  for (lw_encoding encoding : {layer.input, layer.output, layer.residual}) {
    if (!is_byte(encoding)) encoding.scale = 0;
    if (is_byte(encoding) && is_zero(encoding.scale)) return false;
    if (read_encoding("", encoding, encoding) != LW_OK) return false;
  }
  if (layer.residual.type != layer.output.type) return false;
  if (is_byte(layer.input) && layer.is_pool()) {
    return is_byte(layer.output) && layer.scale_offset == 0 && layer.bias_offset == 0 &&
           layer.activation.kind <= LW_ACTIVATION_CLAMP;
  }
  if (is_byte(layer.input)) return layer.has_integer_sums();
  return layer.input.type == LW_TYPE_F32 && layer.output.type == LW_TYPE_F32 &&
         (layer.rank == 0 || !layer.is_compressed() || layer.is_int16());
}

Parts parts_of(const Layer& layer) {
  return {layer.scale_offset != 0, layer.bias_offset != 0, layer.zero_points_offset != 0};
}

bool has_valid_offsets(const Layer& layer, Index size) {
  if (!within(layer.name_bytes, 0, LW_MAX_NAME_BYTES + 1)) return false;
  const auto offsets = [](const Layer& of) {
    return std::array{
        of.weights_offset,     of.scale_offset, of.bias_offset, of.initial_sums_offset,
        of.zero_points_offset, of.name_offset,  of.size};
  };
  Layer expected = layer;
  lay_out(expected, parts_of(layer));
  return expected.size == size && offsets(expected) == offsets(layer);
}

bool has_valid_direct_form(const Layer& layer) {
  if (!layer.has_direct) return true;
  const Layer expected = direct_form(layer, parts_of(layer));
  return std::ranges::equal(std::as_bytes(std::span(&expected, 1)),
                            std::as_bytes(std::span(layer.direct(), 1)));
}

}  // namespace

// Each rule relies on those before it.
const char* find_invalid_field(const Layer& layer, Index size) {
  if (!within(layer.rank, 0, kAxes)) return "rank";
  if (!has_valid_channels(layer)) return "channels";
  if (!has_valid_flags(layer)) return "flags";
  if (!has_valid_window(layer)) return "window sizes";
  if (!has_valid_algorithm(layer)) return "algorithm";
  if (format_of(layer) == nullptr) return "weight coding";
  if (!has_valid_encodings(layer)) return "tensor encodings";
  if (check_activation(layer.activation) != LW_OK) return "activation";
  if (!has_valid_offsets(layer, size)) return "sizes or offsets";
  if (!has_valid_direct_form(layer)) return "direct form";
  if (layer.name_bytes > 0 && layer.name()[layer.name_bytes - 1] != '\0') return "name";
  return nullptr;
}

uint32_t lowest_version_of(const Layer& layer) {
  const bool is_byte_pool = layer.is_pool() && is_byte(layer.input);
  const bool is_new = is_byte_pool || layer.has_direct || layer.algorithm == Algorithm::kPhases;
  return is_new ? 2 : format_of(layer)->saved_version;
}

}  // namespace lw
