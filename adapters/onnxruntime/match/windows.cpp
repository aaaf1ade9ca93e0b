// Nodes that become convolutions and pools.
#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

int32_t window_rank(int64_t rank) {
  refuse_unless(rank >= 1 && rank <= 3, "its window is not known to have 1, 2 or 3 axes");
  return static_cast<int32_t>(rank);
}

Sizes per_axis(const Node& node, const char* name, size_t count, int64_t otherwise) {
  Sizes values = node.attribute<Sizes>(name, {});
  if (values.empty()) values.assign(count, otherwise);
  refuse_unless(values.size() == count && std::ranges::min(values) >= otherwise,
                "an attribute of its window is out of range");
  return values;
}

lw_window read_window(const Node& node, const Sizes& kernel) {
  lw_window window{};
  window.rank = window_rank(std::ssize(kernel));
  std::ranges::copy(kernel, window.kernel);
  std::ranges::copy(per_axis(node, "strides", kernel.size(), 1), window.stride);
  std::ranges::copy(per_axis(node, "dilations", kernel.size(), 1), window.dilation);
  const auto padding = node.attribute<std::string>("auto_pad", "NOTSET");
  if (padding.starts_with("SAME")) {
    window.padding = padding == "SAME_UPPER" ? LW_PADDING_SAME_UPPER : LW_PADDING_SAME_LOWER;
  } else if (padding != "VALID") {
    const Sizes pads = per_axis(node, "pads", 2 * kernel.size(), 0);
    std::copy_n(pads.begin(), window.rank, window.pad_begin);
    std::copy_n(pads.begin() + window.rank, window.rank, window.pad_end);
  }
  return window;
}

// Channels are the lanes, and the engine's kernels run along the rows instead.
void refuse_if_thin(const Sizes& image) {
  constexpr int64_t kFewestChannels = 4;
  constexpr int64_t kLargeImage = 40'000;
  if (image.size() <= 2 || *std::min_element(image.begin() + 1, image.end()) <= 0) return;
  const bool is_thin =
      (image[1] < kFewestChannels) && (element_count(std::span(image).subspan(2)) > kLargeImage);
  refuse_unless(!is_thin, "the engine is faster on a large image with so few channels");
}

// With a stride longer than the window, the engine's SAME pads are negative, and ONNX's are 0.
void refuse_negative_pads(const lw_window& window) {
  for (int i = 0; window.padding != LW_PADDING_EXPLICIT && i < window.rank; ++i) {
    refuse_unless(reach_of(window, i) >= window.stride[i],
                  "ONNX and the engine disagree on its SAME padding");
  }
}

// `image` is the declared shape, if there is one.
void refuse_if_engine_differs(const lw_pool_desc& desc, int version, const Sizes& image) {
  const lw_window& window = desc.window;
  refuse_negative_pads(window);
  for (int i = 0; i < window.rank; ++i) {
    const bool is_explicit = window.padding == LW_PADDING_EXPLICIT;
    const bool is_dilated = reach_of(window, i) > window.kernel[i];
    // Its SAME pads ignore the dilation, and a window may straddle the image and hold only padding.
    refuse_unless(
        !is_dilated || (is_explicit && (window.pad_begin[i] == 0 || desc.count_padding != 0)),
        "ONNX and the engine disagree on a dilated window with pads");
    if (desc.count_padding == 0 || !is_explicit || window.stride[i] == 1) continue;

    // Whether taps beyond the pads count depends on the engine's release and on its layout.
    const int64_t size = std::ssize(image) == window.rank + 2 ? image[i + 2] : 1;
    const bool may_overhang =
        std::max<int64_t>(size, 1) + window.pad_begin[i] + window.pad_end[i] < reach_of(window, i);
    refuse_unless(
        desc.ceil_mode != 0 ? version >= 19 && !is_dilated : version < 19 || !may_overhang,
        "ONNX and the engine disagree on the divisor of its last window");
  }
}

Operation pool_of(const Site& site, Pool pool) {
  pool.desc.kind = site.node.type.ends_with("MaxPool") ? LW_POOL_MAX : LW_POOL_AVERAGE;
  pool.desc.channels = 1;  // Each plan has its own.
  require_support(lw_pool_packed_size, pool.desc);
  return {std::move(pool), site.floats(1)};
}

}  // namespace

Operation match_conv(const Site& site) {
  const Node& node = site.node;
  const std::vector<ValueId> inputs = site.floats();
  const Sizes weights = site.static_shape(1);
  const int rank = window_rank(std::ssize(weights) - 2);
  const Sizes kernel(weights.begin() + 2, weights.end());
  refuse_unless(
      node.attribute("kernel_shape", site.value(1).is_shape_certain ? kernel : Sizes{}) == kernel,
      "the size of its kernel is not certain");
  Conv conv{make<lw_conv_desc>(), {}, {}};
  lw_conv_desc& desc = conv.desc;
  desc.transposed = node.type == "ConvTranspose" ? 1 : 0;
  desc.groups = node.integer("group", 1);
  refuse_unless(desc.groups >= 1 && desc.groups <= weights[0], "its group is out of range");
  desc.input_channels = desc.transposed != 0 ? weights[0] : weights[1] * desc.groups;
  desc.output_channels = desc.transposed != 0 ? weights[1] * desc.groups : weights[0];
  desc.window = read_window(node, kernel);
  const Sizes image = site.value(0).shape.value_or(Sizes{});
  if (image.size() == weights.size() && *std::min_element(image.begin() + 2, image.end()) > 0)
    std::copy(image.begin() + 2, image.end(), desc.input_size_hint);
  if (desc.transposed != 0) {
    std::ranges::copy(per_axis(node, "output_padding", rank, 0), desc.output_padding);
    conv.output_shape = node.attribute<Sizes>("output_shape", {});
    refuse_unless(conv.output_shape.empty() ||
                      (std::ssize(conv.output_shape) == rank && desc.input_size_hint[0] > 0),
                  "it has an output_shape, and an input of unknown size");
    // Such as an inverse Fourier transform: each phase of the stride has too little work.
    refuse_unless(weights[1] >= 4 || std::ranges::max(desc.window.stride) < 16,
                  "the engine is faster with so long a stride and so few outputs");
  }
  if (conv.output_shape.empty()) refuse_negative_pads(desc.window);
  if (desc.groups > 1) refuse_if_thin(image);
  require_support(lw_conv_packed_size, conv.for_input(desc.input_size_hint));
  if (!site.value(1).is_constant) return {std::move(conv), inputs};

  const auto elements = site.value(1).elements<float>();
  desc.weights = elements.data();
  if (!conv.output_shape.empty()) conv.weights.assign(elements.begin(), elements.end());
  Operation operation{conv, site.floats(1)};
  operation.ending.bias = site.constant_bias(2, desc.output_channels);
  return operation;
}

Operation match_pool(const Site& site) {
  const Node& node = site.node;
  const Sizes image = site.value(0).shape.value_or(Sizes{});
  Pool pool{make<lw_pool_desc>(), false, {}};
  lw_pool_desc& desc = pool.desc;
  if (node.attributes.contains("kernel_shape")) {
    desc.window = read_window(node, node.attribute<Sizes>("kernel_shape", {}));
    desc.ceil_mode = site.flag("ceil_mode") && desc.window.padding == LW_PADDING_EXPLICIT ? 1 : 0;
    desc.count_padding = site.flag("count_include_pad") ? 1 : 0;
    pool.counts_overhang = node.version < 19;
    refuse_if_engine_differs(desc, node.version, image);
  } else {
    desc.global = 1;
    desc.window.rank = window_rank(std::ssize(image) - 2);
  }
  refuse_if_thin(image);
  return pool_of(site, pool);
}

Operation match_any_mean(const Site& site) {
  Pool pool{make<lw_pool_desc>(), false, site.axes(), site.flag("keepdims", true)};
  pool.desc.global = 1;
  pool.desc.window.rank = 2;
  return pool_of(site, pool);
}

Operation match_spatial_mean(const Site& site) {
  const int64_t rank = site.value(0).rank();
  Sizes axes = site.axes();
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  refuse_unless(rank == 4 && axes == Sizes{2, 3},
                "it is neither part of a norm nor a mean over whole images");
  refuse_if_thin(site.value(0).shape.value_or(Sizes{}));
  return match_any_mean(site);
}

}  // namespace lanewise::onnx
