// Runs one ONNX node, given as JSON on standard input, on every tier that this host has, and prints
// each tier's output as JSON. Tensors are ONNX's: {"shape": [...], "values": [...],
// "type": LW_TYPE_*}, channels-first.
#include <iostream>
#include <lanewise/lanewise.hpp>
#include <nlohmann/json.hpp>
#include <numeric>

namespace {

using nlohmann::json;
using Sizes = std::vector<int64_t>;

struct Tensor {
  Sizes shape;
  std::vector<float> values;
  int32_t type = LW_TYPE_F32;

  std::vector<uint8_t> bytes() const {
    std::vector<uint8_t> result(values.size());
    std::ranges::transform(values, result.begin(), [](float x) { return static_cast<int>(x); });
    return result;
  }

  int64_t size_from(size_t axis) const {
    return std::accumulate(shape.begin() + static_cast<int64_t>(axis), shape.end(), int64_t{1},
                           std::multiplies());
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tensor, shape, values, type)

struct Node {  // NOLINT(bugprone-exception-escape): json's destructor allocates.
  std::string op;
  json attributes;
  std::vector<Tensor> inputs;

  void copy(const char* name, int64_t* target, size_t skip = 0, size_t count = 3) const {
    const Sizes values = attributes.value(name, Sizes());
    for (size_t i = 0; i < count && skip + i < values.size(); ++i) target[i] = values[skip + i];
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Node, op, attributes, inputs)

lw_window window_of(const Node& node) {
  const size_t rank = node.inputs[0].shape.size() - 2;
  const std::string padding = node.attributes.value("auto_pad", "");
  lw_window window{};
  window.rank = static_cast<int32_t>(rank);
  if (padding == "SAME_UPPER") window.padding = LW_PADDING_SAME_UPPER;
  if (padding == "SAME_LOWER") window.padding = LW_PADDING_SAME_LOWER;
  if (node.inputs.size() > 1) std::copy_n(&node.inputs[1].shape[2], rank, window.kernel);
  node.copy("kernel_shape", window.kernel);
  std::fill_n(window.stride, rank, 1);
  node.copy("strides", window.stride);
  node.copy("dilations", window.dilation);
  node.copy("pads", window.pad_begin, 0, rank);
  node.copy("pads", window.pad_end, rank, rank);
  return window;
}

Tensor run_layer(const lanewise::Layer& layer, const Tensor& input, int64_t channels,
                 const lanewise::Context& context) {
  std::vector<float> last(input.values.size());
  lw_layout_desc layout{sizeof layout,
                        input.shape[0],
                        input.shape[1],
                        input.size_from(2),
                        input.values.data(),
                        last.data(),
                        0};
  lanewise::check(lw_to_channels_last(context.get(), &layout));

  auto run = lanewise::make<lw_run_desc>();
  run.batch = input.shape[0];
  std::copy(input.shape.begin() + 2, input.shape.end(), run.input_size);
  Tensor output{input.shape, {}};
  output.shape[1] = channels;
  std::copy_n(layer.plan(run, context).output_size, input.shape.size() - 2, &output.shape[2]);
  output.values.resize(output.size_from(0));
  std::vector<float> result(output.values.size());
  run.input = last.data();
  run.output = result.data();
  layer.run(run, context);

  layout = {sizeof layout,        run.batch, channels, output.size_from(2), result.data(),
            output.values.data(), 0};
  lanewise::check(lw_to_channels_first(context.get(), &layout));
  return output;
}

Tensor conv(const Node& node, const lanewise::Context& context) {
  const Tensor& weights = node.inputs[1];
  auto desc = lanewise::make<lw_conv_desc>();
  desc.transposed = node.op == "ConvTranspose" ? 1 : 0;
  desc.groups = node.attributes.value("group", 1);
  desc.input_channels = node.inputs[0].shape[1];
  desc.output_channels = desc.transposed != 0 ? weights.shape[1] * desc.groups : weights.shape[0];
  desc.window = window_of(node);
  desc.weights = weights.values.data();
  if (node.inputs.size() > 2) desc.bias = node.inputs[2].values.data();
  node.copy("output_padding", desc.output_padding);
  const Sizes wanted = node.attributes.value("output_shape", Sizes());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const int64_t travel =
        (node.inputs[0].shape[i + 2] - 1) * std::max<int64_t>(desc.window.stride[i], 1);
    desc.output_padding[i] = wanted[i] - travel - desc.window.kernel[i];
  }
  return run_layer(lanewise::Layer(desc), node.inputs[0], desc.output_channels, context);
}

Tensor pool(const Node& node, const lanewise::Context& context) {
  auto desc = lanewise::make<lw_pool_desc>();
  desc.channels = node.inputs[0].shape[1];
  desc.kind = node.op.ends_with("MaxPool") ? LW_POOL_MAX : LW_POOL_AVERAGE;
  desc.global = node.op.starts_with("Global") ? 1 : 0;
  desc.window = window_of(node);
  desc.ceil_mode = node.attributes.value("ceil_mode", 0);
  desc.count_padding = node.attributes.value("count_include_pad", 0);
  return run_layer(lanewise::Layer(desc), node.inputs[0], desc.channels, context);
}

// Gemm's C comes already broadcast.
Tensor product(const Node& node, const lanewise::Context& context) {
  const Tensor& a = node.inputs[0];
  const Tensor& b = node.inputs[1];
  const size_t rank = a.shape.size() - 2;
  const float alpha = node.attributes.value("alpha", 1.0F);
  auto desc = lanewise::make<lw_matmul_desc>();
  desc.transpose_a = node.attributes.value("transA", 0);
  desc.transpose_b = node.attributes.value("transB", 0);
  desc.m = a.shape[rank + desc.transpose_a];
  desc.k = a.shape[rank + 1 - desc.transpose_a];
  desc.n = b.shape[rank + 1 - desc.transpose_b];
  desc.alpha = &alpha;
  desc.batch_rank = static_cast<int32_t>(rank);
  for (size_t i = 0; i < rank; ++i) {
    desc.batch[i] = a.shape[i];
    desc.a_batch_stride[i] = a.size_from(i + 1);
    desc.b_batch_stride[i] = b.size_from(i + 1);
  }
  Tensor output{a.shape, {}};
  output.shape[rank] = desc.m;
  output.shape[rank + 1] = desc.n;
  output.values.resize(output.size_from(0));
  if (node.inputs.size() > 2) {
    output.values = node.inputs[2].values;
    desc.beta = node.attributes.value("beta", 1.0F);
  }
  desc.a = a.values.data();
  desc.b = b.values.data();
  desc.c = output.values.data();
  lanewise::matmul(desc, context);
  return output;
}

// Python brings these to one form: x, its scale and zero point; w, its scales and zero points; y's
// scale and zero point, whose type is y's; and for a convolution, x channels-last and a bias.
Tensor integer_node(const Node& node, const lanewise::Context& context) {
  const std::vector<Tensor>& in = node.inputs;
  const auto encoding = [&](size_t scale) {
    const Tensor& point = in[scale + 1];
    return lw_encoding{point.type, static_cast<int32_t>(point.values[0]),
                       point.type == LW_TYPE_S32 ? 0 : in[scale].values[0]};
  };
  const std::vector<uint8_t> x = in[0].bytes();
  const std::vector<uint8_t> w = in[3].bytes();
  Tensor y{node.attributes.at("shape"), {}, in[7].type};
  std::vector<int32_t> output(y.size_from(0));
  if (in.size() == 8) {
    auto desc = lanewise::make<lw_matmul_desc>();
    desc.m = in[0].shape[1];
    desc.k = in[0].shape[2];
    desc.n = in[3].shape[2];
    desc.batch_rank = 1;
    desc.batch[0] = in[0].shape[0];
    desc.a_batch_stride[0] = in[0].size_from(1);
    desc.b_batch_stride[0] = in[3].size_from(1);
    std::tie(desc.a, desc.b, desc.c) = std::tuple(x.data(), w.data(), output.data());
    std::tie(desc.a_encoding, desc.b_encoding, desc.c_encoding) =
        std::tuple(encoding(1), encoding(4), encoding(6));
    lanewise::matmul(desc, context);
  } else {
    const std::vector<uint8_t> zero_points = in[5].bytes();
    const std::vector<int32_t> bias(in[8].values.begin(), in[8].values.end());
    auto desc = lanewise::make<lw_conv_desc>();
    desc.input_channels = in[0].shape.back();
    desc.output_channels = in[3].shape[0];
    desc.window = window_of({node.op, node.attributes, {in[0], in[3]}});
    desc.weights = w.data();
    desc.quantization = {in[3].type == LW_TYPE_U8 ? LW_WEIGHTS_U8 : LW_WEIGHTS_S8,
                         0,
                         0,
                         0,
                         in[4].values.data(),
                         zero_points.data(),
                         bias.data(),
                         encoding(1),
                         encoding(6),
                         {}};
    auto run = lanewise::make<lw_run_desc>();
    run.batch = in[0].shape[0];
    std::copy(in[0].shape.begin() + 1, in[0].shape.end() - 1, run.input_size);
    std::copy(y.shape.begin() + 1, y.shape.end() - 1, run.output_size);
    run.input = x.data();
    run.output = output.data();
    lanewise::Layer(desc).run(run, context);
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(output.data());
  for (size_t i = 0; i < output.size(); ++i)
    y.values.push_back(static_cast<float>(y.type == LW_TYPE_S32 ? output[i] : bytes[i]));
  return y;
}

}  // namespace

int main() try {
  const Node node = json::parse(std::cin);
  const auto run = node.op == "Integer"          ? integer_node
                   : node.op.starts_with("Conv") ? conv
                   : node.op.ends_with("Pool")   ? pool
                                                 : product;
  json outputs;
  for (const std::string& isa : lanewise::available_isas()) outputs[isa] = run(node, {isa, 1});
  std::cout << outputs;
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
