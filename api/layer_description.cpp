#include "api/layer_description.h"

#include <cstring>

#include "api/checks.h"
#include "api/quantization.h"
#include "kernels/ops/conv/algorithm.h"
#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/weight_formats.h"

namespace lw {
namespace {

lw_status read_rank(const lw_window& window, Layer& layer) {
  LW_TRY(check_range("window.rank", window.rank, 0, kAxes));
  layer.rank = window.rank == 0 ? 2 : window.rank;
  return LW_OK;
}

lw_status read_window(const lw_window& window, Layer& layer) {
  LW_TRY(read_rank(window, layer));
  LW_TRY(check_choice("window.padding", layer.padding = window.padding, LW_PADDING_SAME_LOWER,
                      "LW_PADDING_"));
  LW_TRY(check_unused("window.kernel", window.kernel, layer.rank, "window.rank"));
  for (int i = 0; i < layer.rank; ++i) {
    LW_TRY(check_entry("window.kernel", window.kernel, i, 1, kMaxWindowField));
    LW_TRY(check_entry("window.stride", window.stride, i, 0, kMaxWindowField));
    LW_TRY(check_entry("window.dilation", window.dilation, i, 0, kMaxWindowField));
    LW_TRY(check_entry("window.pad_begin", window.pad_begin, i, 0, kMaxWindowField));
    LW_TRY(check_entry("window.pad_end", window.pad_end, i, 0, kMaxWindowField));
    LW_REQUIRE(
        window.padding == LW_PADDING_EXPLICIT || window.pad_begin[i] + window.pad_end[i] == 0,
        "window.padding is SAME, so pad_begin[%d] and pad_end[%d] must be 0", i, i);
    layer.axes[kAxes - layer.rank + i] = {window.kernel[i], std::max<Index>(window.stride[i], 1),
                                          std::max<Index>(window.dilation[i], 1),
                                          window.pad_begin[i], window.pad_end[i]};
  }
  LW_REQUIRE(layer.taps() <= kMaxElements, "window.kernel is too large: its sizes overflow");
  return LW_OK;
}

template <class Desc>
lw_status read_common(const Desc& desc, Layer& layer, LayerSource& source) {
  source.scale = desc.scale;
  source.bias = desc.bias;
  layer.activation = desc.activation;
  source.name = desc.name;
  const size_t length = desc.name == nullptr ? 0 : strnlen(desc.name, LW_MAX_NAME_BYTES + 1);
  LW_REQUIRE(length <= LW_MAX_NAME_BYTES, "name is longer than %d bytes", LW_MAX_NAME_BYTES);
  layer.name_bytes = length == 0 ? 0 : static_cast<int32_t>(length) + 1;
  return check_activation(desc.activation);
}

template <class Desc>
lw_status read_weights(const Desc& desc, Index fewest_channels, Layer& layer, LayerSource& source) {
  LW_TRY(
      check_range("input_channels", layer.input_channels = desc.input_channels, fewest_channels));
  LW_TRY(check_range("output_channels", layer.output_channels = desc.output_channels,
                     fewest_channels));
  LW_TRY(check_range("weight_output_stride", source.output_stride = desc.weight_output_stride, 0));
  LW_TRY(check_range("weight_input_stride", source.input_stride = desc.weight_input_stride, 0));
  source.weights = desc.weights;
  return read_common(desc, layer, source);
}

// Gives strides that are all 0 their defaults, and checks that no others are.
lw_status resolve_weight_strides(const Layer& layer, LayerSource& source) {
  struct Dimension {
    const char* name;
    Index count;
    Index* stride;
  };
  Dimension dimensions[] = {
      {"weight_output_stride", layer.weight_outputs(), &source.output_stride},
      {"weight_input_stride", layer.weight_inputs(), &source.input_stride},
      {"weight_kernel_stride", layer.axes[0].kernel, source.kernel_stride.data()},
      {"weight_kernel_stride", layer.axes[1].kernel, &source.kernel_stride[1]},
      {"weight_kernel_stride", layer.axes[2].kernel, &source.kernel_stride[2]}};
  if (layer.is_transposed) std::swap(dimensions[0], dimensions[1]);
  const bool are_default =
      std::ranges::all_of(dimensions, [](const Dimension& each) { return *each.stride == 0; });
  Index packed_stride = 1;
  Index span = 0;
  for (int i = 4; i >= 0; --i) {
    const auto [name, count, stride] = dimensions[i];
    if (are_default) *stride = packed_stride;
    LW_REQUIRE(are_default || *stride > 0 || count <= 1,
               "%s is 0 along an axis of %" PRId64 "; set every weight stride or none", name,
               count);
    packed_stride = product(packed_stride, count);
    span += product(std::max<Index>(count - 1, 0), *stride);
  }
  LW_REQUIRE(span < kMaxElements, "weights is too large: its sizes and strides overflow");
  source.weight_span = packed_stride == 0 ? 0 : span + 1;
  return LW_OK;
}

lw_status measure_blocks(const Layer& layer, Index block_bytes, LayerSource& source) {
  LW_REQUIRE(source.output_stride == 0 && source.input_stride == 0,
             "weight_output_stride or weight_input_stride is set, but blocks take no strides");
  source.weight_span = product(
      layer.output_channels, divide_up(layer.input_channels, layer.layout.block_size), block_bytes);
  LW_REQUIRE(source.weight_span <= kMaxElements, "weights is too large: its sizes overflow");
  return LW_OK;
}

lw_status read_groups(const lw_conv_desc& desc, Layer& layer) {
  LW_TRY(check_range("groups", desc.groups, 0));
  layer.groups = std::max<Index>(desc.groups, 1);
  LW_REQUIRE(layer.input_channels % layer.groups == 0,
             "input_channels is %" PRId64 ", which is not divisible by groups, %" PRId64,
             layer.input_channels, layer.groups);
  LW_REQUIRE(layer.output_channels % layer.groups == 0,
             "output_channels is %" PRId64 ", which is not divisible by groups, %" PRId64,
             layer.output_channels, layer.groups);
  return LW_OK;
}

lw_status choose_algorithm(const lw_conv_desc& desc, Layer& layer) {
  LW_TRY(check_choice("algorithm", desc.algorithm, LW_CONV_WINOGRAD, "LW_CONV_"));
  Sizes output_size{1, 1, 1};
  for (int i = 0; i < layer.rank; ++i) {
    LW_TRY(check_entry("input_size_hint", desc.input_size_hint, i, 0));
    const int axis = kAxes - layer.rank + i;
    const Index hint = desc.input_size_hint[i];
    output_size[axis] = hint == 0 ? 0 : std::max<Index>(resolve_axis(layer, axis, hint).output, 0);
  }
  if (desc.algorithm == LW_CONV_WINOGRAD &&
      (!winograd_applies(layer) || layer.has_integer_sums())) {
    return fail(LW_UNSUPPORTED,
                "algorithm is LW_CONV_WINOGRAD, which needs a 2D 3x3 kernel at stride 1, with one "
                "group, F32 or S16 weights and not transposed");
  }
  if (layer.has_integer_sums()) return LW_OK;
  if (layer.is_int16() && !int16_pays(layer)) {
    layer.algorithm = Algorithm::kPanels;
    layer.layout = {};
  }
  layer.algorithm = desc.algorithm == LW_CONV_DIRECT     ? direct_algorithm(layer)
                    : desc.algorithm == LW_CONV_WINOGRAD ? winograd_algorithm(layer, output_size)
                                                         : fastest_algorithm(layer, output_size);
  layer.has_direct =
      desc.algorithm == LW_CONV_AUTO && layer.is_winograd() && volume(output_size) == 0;
  return LW_OK;
}

}  // namespace

lw_status read_description(const lw_dense_desc& desc, Layer& layer, LayerSource& source) {
  LW_TRY(read_weights(desc, 0, layer, source));
  layer.algorithm = direct_algorithm(layer);
  LW_TRY(read_quantization(desc.quantization, layer, source));
  const WeightFormat& format = weight_formats()[source.format];
  return format.has_blocks()
             ? measure_blocks(layer, format.block_bytes(layer.layout.block_size), source)
             : resolve_weight_strides(layer, source);
}

lw_status read_description(const lw_conv_desc& desc, Layer& layer, LayerSource& source) {
  LW_TRY(read_weights(desc, 1, layer, source));
  LW_TRY(read_groups(desc, layer));
  LW_TRY(read_window(desc.window, layer));
  layer.is_transposed = desc.transposed != 0;
  for (int i = 0; i < layer.rank; ++i) {
    LW_TRY(check_entry("weight_kernel_stride", desc.weight_kernel_stride, i, 0));
    LW_TRY(check_entry("output_padding", desc.output_padding, i, 0, kMaxWindowField));
    LW_REQUIRE(layer.is_transposed || desc.output_padding[i] == 0,
               "output_padding[%d] is %" PRId64 ", but the convolution is not transposed", i,
               desc.output_padding[i]);
    source.kernel_stride[kAxes - layer.rank + i] = desc.weight_kernel_stride[i];
    layer.axes[kAxes - layer.rank + i].output_padding = desc.output_padding[i];
  }
  LW_TRY(resolve_weight_strides(layer, source));
  LW_TRY(read_quantization(desc.quantization, layer, source));
  if (layer.algorithm == Algorithm::kInt8 && !source.has_zero_points)
    layer.groups /= source.merged_groups = int8_groups_to_merge(layer);
  source.may_stay_direct = desc.algorithm == LW_CONV_AUTO;
  return choose_algorithm(desc, layer);
}

lw_status read_description(const lw_pool_desc& desc, Layer& layer, LayerSource& source) {
  LW_TRY(check_range("channels", desc.channels, 1));
  LW_TRY(check_choice("kind", desc.kind, LW_POOL_AVERAGE, "LW_POOL_"));
  layer.input_channels = layer.output_channels = layer.groups = desc.channels;
  layer.algorithm = desc.kind == LW_POOL_MAX ? Algorithm::kMaxPool : Algorithm::kAveragePool;
  layer.is_global = desc.global != 0;
  layer.ceil_mode = desc.ceil_mode != 0;
  layer.counts_padding = desc.count_padding != 0;
  LW_TRY(layer.is_global ? read_rank(desc.window, layer) : read_window(desc.window, layer));
  for (int i = 0; !layer.is_global && i < layer.rank; ++i) {
    if (desc.window.stride[i] == 0)
      layer.axes[kAxes - layer.rank + i].stride = desc.window.kernel[i];
  }
  LW_TRY(check_range("window.kernel's volume", layer.taps(), 1, kMaxPoolTaps));
  LW_TRY(read_pool_encodings(desc, layer));
  return read_common(desc, layer, source);
}

}  // namespace lw

lw_status lw_window_resolve_same(lw_window* window, const int64_t* input_size) {
  using namespace lw;
  LW_REQUIRE(window != nullptr, "window is null");
  LW_REQUIRE(input_size != nullptr, "input_size is null");
  Layer layer;
  LW_TRY(read_window(*window, layer));
  for (int i = 0; i < layer.rank; ++i) LW_TRY(check_entry("input_size", input_size, i, 1));
  for (int i = 0; i < layer.rank; ++i) {
    const Axis axis = resolve_axis(layer, kAxes - layer.rank + i, input_size[i]);
    window->stride[i] = axis.stride;
    window->pad_begin[i] = axis.pad_begin;
    window->pad_end[i] = axis.pad_end;
  }
  window->padding = LW_PADDING_EXPLICIT;
  return LW_OK;
}
