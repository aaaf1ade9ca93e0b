// Convolutions, plain and transposed.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/operators/window.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Channels are the lanes, and the engine's kernels run along the rows instead.
void refuse_if_thin(const Sizes& image) {
  constexpr int64_t kFewestChannels = 4;
  constexpr int64_t kLargeImage = 40'000;
  if (image.size() <= 2 || *std::min_element(image.begin() + 1, image.end()) <= 0) return;
  const bool is_thin =
      (image[1] < kFewestChannels) && (element_count(std::span(image).subspan(2)) > kLargeImage);
  refuse_unless(!is_thin, "the engine is faster on a large image with so few channels");
}

Sizes output_sizes(const lw_conv_desc& desc, Sizes sizes) {
  const lw_window& window = desc.window;
  if (sizes.size() != window.rank + 2)
    reject("its input is " + to_text(sizes) + ", with the wrong number of axes");
  sizes[1] = desc.output_channels;
  for (int i = 0; i < window.rank; ++i) {
    int64_t& size = sizes[i + 2];
    if (desc.transposed == 0) {
      size = output_size(window, i, size, false);
    } else if (window.padding != LW_PADDING_EXPLICIT) {
      size = checked_product(size, window.stride[i]);
    } else {
      size = checked_product(size, window.stride[i]) - window.stride[i] + reach_of(window, i) +
             desc.output_padding[i] - window.pad_begin[i] - window.pad_end[i];
    }
  }
  require(std::ranges::min(sizes) >= 0, "its input is smaller than its window");
  return sizes;
}

void set_channels(lw_conv_desc& desc, const Sizes& weights) {
  desc.input_channels = checked_product(weights[1], desc.groups);
  desc.output_channels = weights[0];
  if (desc.transposed != 0) std::swap(desc.input_channels, desc.output_channels);
}

// Its sums have no terms, so zeros go through its ending.
void run_without_pixels(Run& run, const lw_conv_desc& desc, const Floats& bias,
                        const lw_encoding& output) {
  const Tensor zeros = Tensor::zeros(Type::kFloat, output_sizes(desc, run.input(0).sizes));
  const Tensor biases = Tensor::dense(bias.data(), Type::kFloat, {std::ssize(bias)});
  const Tensor result =
      evaluated(run,
                {zeros, bias.empty() ? zeros : along_channels(biases, zeros),
                 run.has(kResidual) ? run.input(kResidual) : zeros},
                {step(LW_STEP_ADD, 1, 2), {LW_STEP_ACTIVATE, {3}, 0, desc.activation}});
  run.give(output.type == LW_TYPE_S32 ? as_type(run, result, Type::kInt32)
                                      : quantized(run, result, output));
}

// As ConvInteger, whose third and fourth inputs are zero points.
Tensor read_integer_formats(Run& run, lw_conv_desc& desc) {
  const Type type = run.input(1).type;
  require(is_byte(run.input(0).type) && is_byte(type), "an input is not int8 or uint8");
  Tensor zero_points = run.temporary(type, {desc.output_channels});
  copy(run, run.has(3) ? run.input(3) : Tensor::zeros(type, {}), zero_points);
  lw_quantization& format = desc.quantization;
  format.source_format = type == Type::kInt8 ? LW_WEIGHTS_S8 : LW_WEIGHTS_U8;
  format.weight_zero_points = zero_points.data;
  format.input = {static_cast<int32_t>(run.input(0).type), zero_point_at(run, 2), 1};
  format.output.type = LW_TYPE_S32;
  return zero_points;
}

// The weights come with each run, and would not repay Winograd's transform.
void run_unpacked(Run& run, lw_conv_desc desc, bool is_integer) {
  const Tensor input = is_integer ? run.input(0) : run.floats(0);
  const Tensor given = is_integer ? run.input(1) : run.floats(1);
  require(given.rank() == desc.window.rank + 2 &&
              std::equal(given.sizes.begin() + 2, given.sizes.end(), desc.window.kernel),
          "its weights do not have its kernel's shape");
  set_channels(desc, given.sizes);
  if (input.count() == 0 || given.count() == 0)
    return run.give(
        Tensor::zeros(is_integer ? Type::kInt32 : Type::kFloat, output_sizes(desc, input.sizes)));
  const Tensor weights = as_dense(run, given, row_major(given.rank()));
  const Tensor zero_points = is_integer ? read_integer_formats(run, desc) : Tensor{};
  desc.weights = weights.data;
  desc.algorithm = LW_CONV_DIRECT;
  run.give(run_layer(run, Layer(desc), input));
}

void own_convolution(Site& site) {
  const Node& node = site.node;
  lw_conv_desc desc = describe_conv(node);
  desc.activation = node.activation();
  const lw_encoding output = node.encoding(kOutput);
  if (site.flag("is_unpacked"))
    return site.run([=](Run& run) { run_unpacked(run, desc, output.type == LW_TYPE_S32); });
  site.run([desc, output, layer = packed_layer(site), bias = node.floats("bias")](Run& run) {
    require(layer != nullptr, "it was not packed");
    const Tensor input = layer_input(run, *layer);
    if (input.count() == 0 && input.rank() > 1 && input.sizes[1] == desc.input_channels)
      return run_without_pixels(run, desc, bias, output);
    run_with_residual(run, *layer, input, desc.activation.kind != LW_ACTIVATION_NONE);
  });
}

// Cuts an image down to `output_shape`, from both ends, or fills it up with zeros.
void crop(Site& site) {
  site.run([wanted = site.node.integers("output_shape"),
            is_upper = site.node.text("auto_pad") == "SAME_UPPER"](Run& run) {
    Tensor image = run.floats(0);
    require(image.rank() == wanted.size() + 2, "its output_shape does not fit its input");
    const Sizes sizes = image.sizes.before(2).then(wanted);
    Tensor inside = run.place(sizes, channels_last(image.rank()));
    const Tensor output = inside;
    for (int64_t axis = 2; axis < image.rank(); ++axis) {
      const int64_t kept = std::min(image.sizes[axis], sizes[axis]);
      const int64_t cut = image.sizes[axis] - kept;
      image = image.sliced(axis, is_upper ? cut / 2 : cut - cut / 2, kept);
      inside = inside.sliced(axis, 0, kept);
    }
    if (inside.sizes != sizes) copy(run, Tensor::of(0.0F), output);
    copy(run, image, inside);
    run.give(output);
  });
}

// The attributes of its kConv.
Attributes read_convolution(Site& site) {
  const Node& node = site.node;
  const Value& weights = site.value(1);
  const Sizes shape = weights.declared();
  refuse_unless(shape.size() > 2 && std::ranges::min(shape) > 0,
                "its weights are empty, or of unknown shape");
  refuse_unless(!weights.has_default,
                "its weights are also inputs, so they would be packed in every run");
  refuse_unless(node.attribute("kernel_shape",
                               weights.is_shape_certain ? shape.from(2) : Sizes{}) == shape.from(2),
                "the size of its kernel is not certain");
  Attributes attributes = node.attributes;
  attributes["weight_shape"] = shape;
  attributes["transposed"] = int64_t{node.type == "ConvTranspose"};
  attributes["is_unpacked"] = int64_t{!weights.is_constant};
  const Sizes image = site.value(0).declared();
  if (image.size() == shape.size() && std::ranges::min(image.from(2)) > 0)
    attributes["input_size_hint"] = image.from(2);
  if (!node.integers("output_shape").empty()) {
    refuse_unless(node.integers("output_shape").size() + 2 == shape.size(),
                  "its output_shape has the wrong number of axes");
    attributes.erase("pads");
    attributes.erase("auto_pad");
  }
  return attributes;
}

Attributes checked_convolution(Site& site) {
  Node own;
  own.attributes = read_convolution(site);
  const lw_conv_desc desc = describe_conv(own);
  refuse_negative_pads(desc.window);
  if (desc.groups > 1 && !site.graph.is_part) refuse_if_thin(site.value(0).declared());
  require_support(lw_conv_packed_size, desc);
  return own.attributes;
}

// A part's input comes as planes. Turning it to channels last would take longer than narrow
// pointwise groups do.
bool stays_in_planes(const Site& site) {
  constexpr int64_t kMostInputs = 8;
  const Node& node = site.node;
  const Sizes weights = site.value(1).declared();
  const int64_t groups = node.integer("group", 1);
  const auto all_are = [](const Sizes& sizes, int64_t value) {
    return std::ranges::count(sizes, value) == sizes.size();
  };
  return std::ranges::count(site.graph.inputs, node.input(0)) > 0 && site.value(1).is_constant &&
         node.type != "ConvTranspose" && groups > 1 && weights[1] <= kMostInputs &&
         weights[0] / groups < weights[1] && all_are(weights.from(2), 1) &&
         all_are(node.integers("strides"), 1) && all_are(node.integers("pads"), 0);
}

Term convolved(Site& site) {
  site.require_reals(2);
  const Term x = site.input(0);
  const Term weights = site.input(1);
  const Attributes attributes = checked_convolution(site);
  Term result = stays_in_planes(site)
                    ? site.add(kPlaneProduct, {x, weights}, {{"group", site.node.integer("group")}})
                    : site.add(kConv,
                               site.value(1).is_constant ? layer_inputs(x, {weights})
                                                         : std::vector{x, weights},
                               attributes);
  if (!site.node.integers("output_shape").empty())
    result = site.add(kCrop, {result}, site.node.attributes);
  return site.has(2) ? by_channel(LW_STEP_ADD, {result, site.input(2)}) : result;
}

void convolution(Site& site) { site.give(convolved(site)); }

void integer_convolution(Site& site) {
  refuse_unless(is_byte(site.value(0).type) && is_byte(site.value(1).type),
                "an input is not int8 or uint8");
  Attributes attributes = checked_convolution(site);
  const Sizes weights = site.value(1).declared();
  const int64_t zero_points = site.has(3) ? site.value(3).count() : 1;
  if (site.value(1).is_constant && (zero_points == 1 || zero_points == weights[0]))
    return site.give(add_integer_layer(site, kConv, attributes));
  refuse_unless(element_count(weights.from(1)) <= LW_MAX_INT8_DEPTH_WITH_WEIGHT_ZERO_POINTS,
                "its sums have so many terms that they could overflow");
  attributes["is_unpacked"] = int64_t{1};
  site.give(site.add(kConv, {site.input(0), site.input(1), site.optional(2), site.optional(3)},
                     attributes, Type::kInt32));
  site.last_added().set_encoding(kOutput, {LW_TYPE_S32, 0, 0});
}

void fused_convolution(Site& site) {
  const Term sum = site.has(3) ? convolved(site) + site.input(3) : convolved(site);
  const std::string name = site.node.text("activation");
  if (name.empty()) return site.give(sum);
  Floats given = site.node.floats("activation_params");
  const bool is_clip = name == "Clip";
  const size_t count = is_clip || name == "HardSigmoid" ? 2 : name == "LeakyRelu" ? 1 : 0;
  refuse_unless(count > 0
                    ? given.size() == count
                    : name == "Relu" || name == "Tanh" || name == "Sigmoid" || name == "HardSwish",
                "Lanewise lacks its activation");
  given.resize(2);
  site.give(site.add(
      name, {sum}, {{is_clip ? "min" : "alpha", given[0]}, {is_clip ? "max" : "beta", given[1]}}));
}

constexpr Operator kOperators[] = {
    {"Conv", 22, Work::kHeavy, convolution},
    {"ConvInteger", 10, Work::kHeavy, integer_convolution},
    {"ConvTranspose", 22, Work::kHeavy, convolution},
    {"com.microsoft.FusedConv", 1, Work::kHeavy, fused_convolution},
    {kConv, 1, Work::kHeavy, own_convolution},
    {kCrop, 1, Work::kLight, crop},
};

}  // namespace

lw_conv_desc describe_conv(const Node& node) {
  const Sizes weights = node.integers("weight_shape");
  refuse_unless(weights.size() > 2, "its weights have too few axes");
  auto desc = make<lw_conv_desc>();
  desc.window = read_window(node, weights.from(2));
  desc.transposed = node.integer("transposed");
  desc.groups = node.integer("group", 1);
  refuse_unless(desc.groups >= 1 && desc.groups <= weights[0], "its group is out of range");
  set_channels(desc, weights);
  std::ranges::copy(per_axis(node, "input_size_hint", desc.window.rank, 0), desc.input_size_hint);
  if (desc.transposed != 0)
    std::ranges::copy(per_axis(node, "output_padding", desc.window.rank, 0), desc.output_padding);
  return desc;
}

std::span<const Operator> convolution_operators() { return kOperators; }

}  // namespace lanewise::onnx
