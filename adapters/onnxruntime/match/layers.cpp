// Nodes that become layers or matrix products.
#include <algorithm>

#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

template <class Desc>
void require_support(lw_status (*packed_size)(const Desc*, size_t*), const Desc& desc) {
  size_t bytes = 0;
  if (packed_size(&desc, &bytes) != LW_OK) throw Refusal(lw_last_error());
}

Sizes static_shape(const Value& weights) {
  Sizes shape = weights.shape.value_or(Sizes{kDynamic});
  refuse_unless(std::ranges::all_of(shape, [](int64_t size) { return size > 0; }),
                "its weights are empty, or of unknown shape");
  return shape;
}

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

// A transposed convolution may give its output's size in place of its pads.
void crop_to_output_shape(const Sizes& output, lw_conv_desc& desc) {
  lw_window& window = desc.window;
  refuse_unless(std::ssize(output) == window.rank && desc.input_size_hint[0] > 0,
                "it has an output_shape, and an input of unknown size");
  for (int i = 0; i < window.rank; ++i) {
    const int64_t full = (desc.input_size_hint[i] - 1) * window.stride[i] + desc.output_padding[i] +
                         (window.kernel[i] - 1) * window.dilation[i] + 1;
    const int64_t crop = std::max<int64_t>(0, full - output[i]);
    window.pad_begin[i] = window.padding == LW_PADDING_SAME_UPPER ? crop / 2 : crop - crop / 2;
    window.pad_end[i] = crop - window.pad_begin[i];
    desc.output_padding[i] += std::max<int64_t>(0, output[i] - full);
  }
  window.padding = LW_PADDING_EXPLICIT;
}

std::vector<float> constant_bias(const Site& site, size_t input, int64_t channels) {
  if (!site.has(input)) return {};
  const auto bias = site.constant<float>(input, "its bias is not a float32 constant");
  refuse_unless(std::ssize(bias) == channels, "its bias has the wrong size");
  return {bias.begin(), bias.end()};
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
void refuse_if_engine_differs(const lw_window& window) {
  for (int i = 0; window.padding != LW_PADDING_EXPLICIT && i < window.rank; ++i) {
    const int64_t reach = (window.kernel[i] - 1) * window.dilation[i] + 1;
    refuse_unless(reach >= window.stride[i], "ONNX and the engine disagree on its SAME padding");
  }
}

Operation dense_of(const Site& site, bool is_transposed) {
  const Sizes shape = static_shape(site.value(1));
  auto desc = make<lw_dense_desc>();
  desc.input_channels = shape[is_transposed ? 1 : 0];
  desc.output_channels = shape[is_transposed ? 0 : 1];
  desc.weights = site.constant<float>(1, "its weights are not float32").data();
  desc.weight_output_stride = is_transposed ? desc.input_channels : 1;
  desc.weight_input_stride = is_transposed ? 1 : desc.output_channels;
  require_support(lw_dense_packed_size, desc);
  return {Dense{desc}, site.floats(1)};
}

bool has_constant_matrix(const Site& site) {
  return site.value(1).is_constant && site.value(1).rank() == 2;
}

}  // namespace

Operation match_conv(const Site& site) {
  const Node& node = site.node;
  const std::vector<ValueId> inputs = site.floats();
  const Sizes weights = static_shape(site.value(1));
  const int rank = window_rank(std::ssize(weights) - 2);
  auto desc = make<lw_conv_desc>();
  desc.transposed = node.type == "ConvTranspose" ? 1 : 0;
  desc.groups = node.integer("group", 1);
  refuse_unless(desc.groups >= 1 && desc.groups <= weights[0], "its group is out of range");
  desc.input_channels = desc.transposed != 0 ? weights[0] : weights[1] * desc.groups;
  desc.output_channels = desc.transposed != 0 ? weights[1] * desc.groups : weights[0];
  desc.window = read_window(node, {weights.begin() + 2, weights.end()});
  const Sizes image = site.value(0).shape.value_or(Sizes{});
  if (image.size() == weights.size() && *std::min_element(image.begin() + 2, image.end()) > 0)
    std::copy(image.begin() + 2, image.end(), desc.input_size_hint);
  if (desc.transposed != 0) {
    std::ranges::copy(per_axis(node, "output_padding", rank, 0), desc.output_padding);
    const Sizes output = node.attribute<Sizes>("output_shape", {});
    if (!output.empty()) crop_to_output_shape(output, desc);
    refuse_if_engine_differs(desc.window);
    // Such as an inverse Fourier transform: each phase of the stride has too little work.
    refuse_unless(weights[1] >= 4 || std::ranges::max(desc.window.stride) < 16,
                  "the engine is faster with so long a stride and so few outputs");
  }
  if (desc.groups > 1) refuse_if_thin(image);
  require_support(lw_conv_packed_size, desc);
  if (!site.value(1).is_constant) return {Conv{desc}, inputs};
  desc.weights = site.value(1).data;
  Operation operation{Conv{desc}, site.floats(1)};
  operation.ending.bias = constant_bias(site, 2, desc.output_channels);
  return operation;
}

Operation match_pool(const Site& site) {
  const Node& node = site.node;
  const Sizes image = site.value(0).shape.value_or(Sizes{});
  auto desc = make<lw_pool_desc>();
  desc.kind = node.type.ends_with("MaxPool") ? LW_POOL_MAX : LW_POOL_AVERAGE;
  if (node.attributes.contains("kernel_shape")) {
    desc.window = read_window(node, node.attribute<Sizes>("kernel_shape", {}));
    if (desc.window.padding == LW_PADDING_EXPLICIT)
      desc.ceil_mode = node.integer("ceil_mode", 0) != 0 ? 1 : 0;
    desc.count_padding = node.integer("count_include_pad", 0) != 0 ? 1 : 0;
    refuse_unless(desc.ceil_mode == 0 || desc.count_padding == 0 ||
                      std::ranges::max(desc.window.dilation) == 1,
                  "ONNX and the engine disagree on the divisor of its last window");
  } else {
    desc.global = 1;
    desc.window.rank = window_rank(std::ssize(image) - 2);
  }
  refuse_if_engine_differs(desc.window);
  refuse_if_thin(image);
  desc.channels = 1;
  require_support(lw_pool_packed_size, desc);
  desc.channels = image.size() > 1 ? image[1] : kDynamic;
  return {Pool{desc}, site.floats(1)};
}

Operation match_spatial_mean(const Site& site) {
  const int64_t rank = site.value(0).rank();
  Sizes axes = site.axes();
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  refuse_unless(rank == 4 && axes == Sizes{2, 3},
                "it is neither part of a norm nor a mean over whole images");
  Operation operation = match_pool(site);
  std::get<Pool>(operation.kind).keeps_axes = site.node.integer("keepdims", 1) != 0;
  return operation;
}

Operation match_gemm(const Site& site) {
  const Node& node = site.node;
  const MatMul product{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0,
                       node.attribute("alpha", 1.0F), node.attribute("beta", 1.0F)};
  const std::vector<ValueId> inputs = site.floats(product.beta == 0 ? 2 : 3);
  if (product.transposes_a || !has_constant_matrix(site)) return {product, inputs};

  Operation dense = dense_of(site, product.transposes_b);
  const int64_t columns = std::get<Dense>(dense.kind).desc.output_channels;
  if (product.alpha != 1) dense.ending.scale.assign(columns, product.alpha);
  if (inputs.size() < 3) return dense;
  const Value& c = site.value(2);
  const bool is_bias = c.is_constant && (c.shape == Sizes{columns} || c.shape == Sizes{1, columns});
  if (!is_bias) return {product, inputs};
  for (const float bias : c.elements<float>()) dense.ending.bias.push_back(bias * product.beta);
  return dense;
}

Operation match_matmul(const Site& site) {
  return has_constant_matrix(site) ? dense_of(site, false) : Operation{MatMul{}, site.floats()};
}

Operation match_matmul_nbits(const Site& site) {
  const Node& node = site.node;
  refuse_unless(node.integer("bits", 4) == 4, "its weights do not have 4 bits");
  refuse_unless(!site.has(4), "it has a g_idx");
  const int64_t block = node.integer("block_size", 0);
  refuse_unless(block >= 32 && block <= 256, "its block_size is not 32, 64, 128 or 256");
  auto desc = make<lw_dense_desc>();
  desc.input_channels = node.integer("K", 0);
  desc.output_channels = node.integer("N", 0);
  lw_quantization& format = desc.quantization;
  format.source_format = LW_WEIGHTS_NBITS4;
  format.block_size = static_cast<int32_t>(block);
  format.compute = node.integer("accuracy_level", 0) == 4 ? LW_COMPUTE_INT8 : LW_COMPUTE_F32;
  const auto codes = site.constant<uint8_t>(1, "its weights are not constants");
  const auto scales = site.constant<float>(2, "its scales are not float32 constants");
  desc.weights = codes.data();
  format.weight_scales = scales.data();
  require_support(lw_dense_packed_size, desc);

  const int64_t blocks = (desc.input_channels + block - 1) / block;
  refuse_unless(std::ssize(codes) == desc.output_channels * blocks * block / 2 &&
                    std::ssize(scales) == desc.output_channels * blocks,
                "its weights or scales have the wrong size");
  if (site.has(3)) {
    const auto zero_points = site.constant<uint8_t>(3, "its zero points are not 4-bit constants");
    refuse_unless(std::ssize(zero_points) == desc.output_channels * ((blocks + 1) / 2),
                  "its zero points have the wrong size");
    format.weight_zero_points = zero_points.data();
  }
  Operation operation{Dense{desc}, site.floats(1)};
  operation.ending.bias = constant_bias(site, 5, desc.output_channels);
  return operation;
}

}  // namespace lanewise::onnx
