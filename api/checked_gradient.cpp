#include "api/checked_gradient.h"

#include "api/checked_run.h"
#include "api/checks.h"
#include "api/extent.h"
#include "api/layer_description.h"

namespace lw {
namespace {

// Empty if `is_used` is not.
Extent weight_extent(const char* name, const void* start, bool is_used, const Layer& layer,
                     const LayerSource& weights) {
  Extent extent(name, start, is_used ? 1 : 0, {layer.weight_outputs(), weights.output_stride},
                {layer.weight_inputs(), weights.input_stride});
  for (int i = 0; i < kAxes; ++i) extent.repeat({layer.axes[i].kernel, weights.kernel_stride[i]});
  return extent;
}

}  // namespace

lw_status CheckedGradient::read(const lw_conv_desc& conv, const lw_gradient_desc& desc,
                                bool checks_pointers) {
  LW_TRY(read_description(conv, layer_, weights_));
  if (conv.quantization.weight_format != LW_WEIGHTS_F32 || weights_.format != LW_WEIGHTS_F32)
    return fail(LW_UNSUPPORTED, "quantization is set, but gradients are only in f32");
  return read_pass(desc, checks_pointers);
}

lw_status CheckedGradient::read(const lw_pool_desc& pool, const lw_gradient_desc& desc) {
  LW_TRY(read_description(pool, layer_, weights_));
  LW_REQUIRE(desc.weight_gradient == nullptr && desc.bias_gradient == nullptr,
             "weight_gradient or bias_gradient is set, but a pool has only an input_gradient");
  return read_pass(desc, true);
}

lw_status CheckedGradient::read_pass(const lw_gradient_desc& desc, bool checks_pointers) {
  lw_status status = check_layer();
  if (status == LW_OK) status = read_tensors(desc);
  if (status == LW_OK) status = check_memory(desc, checks_pointers);
  return status == LW_OK ? LW_OK : name_the_layer(status, layer_.operation(), pass_.name());
}

lw_status CheckedGradient::check_layer() const {
  if (is_byte(layer_.input))
    return fail(LW_UNSUPPORTED, "input is u8 or s8, but gradients are only in f32");
  LW_REQUIRE(layer_.activation.kind == LW_ACTIVATION_NONE,
             "activation is set; leave it out, and take output_gradient through "
             "lw_activation_gradient first");
  LW_REQUIRE(weights_.scale == nullptr,
             "scale is set; leave it out, and multiply output_gradient by it first");
  return LW_OK;
}

lw_status CheckedGradient::read_tensors(const lw_gradient_desc& desc) {
  LW_TRY(read_sizes(desc.batch, desc.input_size, desc.output_size, forward_));
  forward_.input = desc.input;
  pass_.output_gradient.start = desc.output_gradient;
  pass_.input_gradient.start = desc.input_gradient;
  pass_.weight_gradient = desc.weight_gradient;
  pass_.bias_gradient = desc.bias_gradient;
  LW_TRY(resolve_stride("input_stride", desc.input_stride, layer_.input_channels,
                        forward_.input_stride));
  LW_TRY(resolve_stride("output_gradient_stride", desc.output_gradient_stride,
                        layer_.output_channels, pass_.output_gradient.stride));
  return resolve_stride("input_gradient_stride", desc.input_gradient_stride, layer_.input_channels,
                        pass_.input_gradient.stride);
}

lw_status CheckedGradient::check_memory(const lw_gradient_desc& desc, bool checks_pointers) const {
  // A plan is for all three results.
  const auto is_set = [&](const float* result) { return result != nullptr || !checks_pointers; };
  const bool has_input_gradient = is_set(desc.input_gradient) && forward_.batch > 0;
  const bool reads_input = is_set(desc.weight_gradient) ||
                           (has_input_gradient && layer_.algorithm == Algorithm::kMaxPool);
  const auto like_input = [&](const char* name, const float* start, Index stride, bool is_used) {
    return Extent(name, start, is_used ? layer_.input_channels : 0,
                  {forward_.input_pixels(), stride});
  };
  constexpr size_t kResults = 3;
  const Extent tensors[] = {
      weight_extent("weight_gradient", desc.weight_gradient, is_set(desc.weight_gradient), layer_,
                    weights_),
      like_input("input_gradient", desc.input_gradient, pass_.input_gradient.stride,
                 has_input_gradient),
      {"bias_gradient",
       desc.bias_gradient,
       is_set(desc.bias_gradient) ? layer_.output_channels : 0,
       {}},
      like_input("input", desc.input, forward_.input_stride, reads_input),
      {"output_gradient",
       desc.output_gradient,
       layer_.output_channels,
       {forward_.output_pixels(), pass_.output_gradient.stride}},
      weight_extent("weights", weights_.weights, has_input_gradient && !layer_.is_pool(), layer_,
                    weights_)};
  for (const Extent& tensor : tensors) LW_TRY(tensor.check_size());
  LW_REQUIRE(product(layer_.output_channels, layer_.depth()) <= kMaxElements / 2,
             "weights is too large: its sizes overflow");
  if (!checks_pointers) return LW_OK;
  LW_REQUIRE(!tensors[0].overlaps_itself(),
             "the weights' strides make them overlap, so weight_gradient cannot have them");
  for (size_t i = 0; i < std::size(tensors); ++i) {
    LW_TRY(tensors[i].check_pointer());
    if (desc.workspace != nullptr)
      LW_TRY(tensors[i].check_apart_from_workspace(desc.workspace, desc.workspace_size));
    for (size_t result = 0; result < std::min(i, kResults); ++result)
      LW_TRY(tensors[result].check_apart_from(tensors[i]));
  }
  return LW_OK;
}

}  // namespace lw
