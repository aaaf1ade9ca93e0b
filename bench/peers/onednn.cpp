// oneDNN 2 or 3. It chooses every layout that it may, and reorders happen outside the timing.
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "bench/peers/peers.h"
#include "bench/text.h"
#include "reference/gradient_problem.h"
#include "reference/matmul_problem.h"
#include "reference/quantized_problem.h"

namespace lanewise::bench {
namespace {

using Dims = dnnl::memory::dims;
using Desc = dnnl::memory::desc;
using reference::LayerProblem;
using reference::MatmulProblem;

using Type = dnnl::memory::data_type;

constexpr auto kF32 = Type::f32;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

// A tensor of the problem's. `order` lists its axes from the outermost in memory.
Desc laid_out(const Dims& dims, const std::vector<int>& order, Type type = kF32) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= dims[*axis];
  }
  return {dims, type, strides};
}

Desc any_layout(const Dims& dims, Type type) { return {dims, type, dnnl::memory::format_tag::any}; }

struct Operand {
  int argument;
  Desc layout;
  const void* data = nullptr;
};

// A layer's operands, as floats or as bytes. With bytes, every scale is folded into the weights'
// and there are no zero points, which leaves oneDNN the least to do.
struct LayerOperands {
  LayerOperands(const LayerProblem& problem, Type arithmetic)
      : shape(problem.shape),
        packed_input_type(arithmetic),
        packed_weight_type(arithmetic),
        input(problem.input.data()),
        weights(problem.weights.data()),
        bias(problem.bias) {}

  explicit LayerOperands(const reference::QuantizedProblem& problem)
      : shape(problem.shape),
        tensor_type(Type::u8),
        weight_type(Type::s8),
        packed_input_type(tensor_type),
        packed_weight_type(weight_type),
        input(problem.input.data()),
        weights(problem.weights.bytes.data()),
        bias(problem.decoded().bias),
        scales(problem.decoded().scale.begin(), problem.decoded().scale.end()) {
    for (size_t j = 0; j < scales.size(); ++j) {
      // Version 2 adds the bias before it scales.
      bias[j] /= DNNL_VERSION_MAJOR >= 3 ? problem.quantization.output.scale : scales[j];
      scales[j] /= problem.quantization.output.scale;
    }
  }

  // `mask` has a bit for each axis of the weights that counts outputs.
  dnnl::primitive_attr attributes([[maybe_unused]] int mask) const {
    dnnl::primitive_attr result;
#if DNNL_VERSION_MAJOR >= 3
    if (!scales.empty()) result.set_scales_mask(DNNL_ARG_WEIGHTS, mask);
#else
    if (!scales.empty()) result.set_output_scales(2, scales);
#endif
    return result;
  }

  std::vector<Operand> list(const Desc& input_layout, const Desc& weight_layout,
                            const Desc& bias_layout) const {
    std::vector<Operand> operands = {{DNNL_ARG_SRC, input_layout, input},
                                     {DNNL_ARG_WEIGHTS, weight_layout, weights},
                                     {DNNL_ARG_BIAS, bias_layout, bias.data()}};
#if DNNL_VERSION_MAJOR >= 3
    if (!scales.empty()) {
      operands.push_back({DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                          laid_out({std::ssize(scales)}, {0}), scales.data()});
    }
#endif
    return operands;
  }

  const reference::LayerCase& shape;
  Type tensor_type = kF32;
  Type weight_type = kF32;
  // As the primitive reads them.
  Type packed_input_type;
  Type packed_weight_type;
  const void* input;
  const void* weights;
  reference::Tensor bias;
  std::vector<float> scales;
};

// A convolution in oneDNN's terms.
struct ConvDims {
  explicit ConvDims(const reference::LayerCase& shape)
      : input{shape.batch, shape.input_channels},
        output{shape.batch, shape.output_channels},
        weights{shape.groups, shape.output_channels / shape.groups,
                shape.input_channels / shape.groups},
        weight_order(shape.is_transposed() ? std::vector{0, 2, 1} : std::vector{0, 1, 2}) {
    for (const reference::AxisCase& axis : shape.axes) {
      channels_last.insert(channels_last.end() - 1, static_cast<int>(input.size()));
      weight_order.push_back(static_cast<int>(weights.size()));
      input.push_back(axis.input);
      output.push_back(shape.output_size(axis));
      weights.push_back(axis.kernel);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      pads_before.push_back(axis.pad_begin);
      pads_after.push_back(axis.pad_end - axis.output_padding);
    }
    if (shape.groups == 1) {
      weights.erase(weights.begin());
      weight_order.erase(weight_order.begin());
      for (int& axis : weight_order) --axis;
    }
  }

  Dims input, output, weights;
  std::vector<int> weight_order;
  std::vector<int> channels_last{0, 1};
  Dims strides, gaps, pads_before, pads_after;
};

// A primitive and its operands, each in the layout that the primitive chose.
class Prepared {
 public:
  Prepared(const dnnl::primitive_desc& choice, const std::vector<Operand>& inputs,
           std::vector<Operand> outputs)
      : engine_(choice.get_engine()),
        stream_(engine_),
        primitive_(choice),
        outputs_(std::move(outputs)) {
    allocate(choice, DNNL_ARG_SCRATCHPAD);
    for (const Operand& output : outputs_) allocate(choice, output.argument);
    for (const Operand& input : inputs) {
      reorder({input.layout, engine_, const_cast<void*>(input.data)},
              allocate(choice, input.argument, input.layout));
    }
    for (const auto& [argument, memory] : operands_) arguments_.push_back({argument, memory.get()});
  }

  // Through the C API, which spares each call a hash map.
  void run() const {
    dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(arguments_.size()),
                           arguments_.data());
  }

  // Appends each output in turn.
  reference::Tensor result(reference::Tensor all = {}) {
    for (const Operand& output : outputs_) {
      const size_t first = all.size();
      all.resize(first + (output.layout.get_size() + 3) / sizeof(float));
      reorder(operands_.at(output.argument), {output.layout, engine_, &all[first]});
    }
    return all;
  }

 private:
  dnnl::memory allocate(const dnnl::primitive_desc& choice, int argument, const Desc& given = {}) {
    const Desc chosen = choice.query_md(dnnl::query::exec_arg_md, argument);
    const Desc& layout = chosen.is_zero() ? given : chosen;
    return operands_[argument] = {layout, engine_,
                                  storage_.emplace_back(layout.get_size() + 1).data()};
  }

  void reorder(dnnl::memory from, dnnl::memory to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  std::vector<Operand> outputs_;
  std::vector<reference::Bytes> storage_;
  std::map<int, dnnl::memory> operands_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

Contender contender(const dnnl::primitive_desc& choice, const std::vector<Operand>& inputs,
                    const Desc& output) {
  const auto prepared =
      std::make_shared<Prepared>(choice, inputs, std::vector<Operand>{{DNNL_ARG_DST, output}});
  return {choice.impl_info_str(), [prepared] { prepared->run(); },
          [prepared] { return prepared->result(); }};
}

class OneDnn : public Peer {
 public:
  std::string name() const override { return "oneDNN"; }

  std::string version() const override {
    const dnnl::version_t* release = dnnl::version();
    return formatted("{}.{}.{}", release->major, release->minor, release->patch);
  }

  std::vector<Contender> prepare(const reference::Problem& problem) const override {
    if (const auto* matmul = dynamic_cast<const MatmulProblem*>(&problem))
      return matmul_ways(*matmul);
    if (const auto* layer = dynamic_cast<const LayerProblem*>(&problem))
      return layer_ways(LayerOperands(*layer, kF32));
    if (const auto* backward = dynamic_cast<const reference::GradientProblem*>(&problem))
      return backward_ways(*backward);
    const auto* quantized = dynamic_cast<const reference::QuantizedProblem*>(&problem);
    return quantized == nullptr ? std::vector<Contender>() : integer_ways(*quantized);
  }

 protected:
  std::vector<Contender> layer_ways(const LayerOperands& layer) const {
    return layer.shape.axes.empty() ? dense_ways(layer) : conv_ways(layer);
  }

 private:
  // It has no dynamic int8, so its static one stands in.
  std::vector<Contender> integer_ways(const reference::QuantizedProblem& problem) const {
    if (!problem.precision.has_byte_weights()) return {};
    reference::LayerCase shape = problem.shape;
    shape.precision.input = shape.precision.output = LW_TYPE_U8;
    reference::Random random(1);
    const auto stand_in = std::make_shared<reference::QuantizedProblem>(shape, random);
    std::vector<Contender> ways = layer_ways(LayerOperands(*stand_in));
    for (Contender& way : ways) {
      way.may_be_wrong = true;
      way.stand_in = stand_in;
    }
    return ways;
  }

  template <class Primitive, class... Arguments>
  dnnl::primitive_desc choose(dnnl::primitive_attr attributes,
                              const Arguments&... arguments) const {
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine_, arguments..., attributes);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes,
                                              engine_);
#endif
  }

  std::vector<Contender> matmul_ways(const MatmulProblem& problem) const {
    const reference::MatmulCase& shape = problem.shape;
    const auto matrices = [&](int64_t rows, int64_t columns, bool is_transposed) {
      return laid_out({shape.matrices(), rows, columns},
                      is_transposed ? std::vector{0, 2, 1} : std::vector{0, 1, 2});
    };
    const Desc a = matrices(shape.m, shape.k, shape.transpose_a);
    const Desc b = matrices(shape.k, shape.n, shape.transpose_b);
    const Desc c = matrices(shape.m, shape.n, false);
    const auto sgemm = [&problem, &shape](float* output) {
      const int64_t m = shape.m;
      const int64_t n = shape.n;
      const int64_t k = shape.k;
      for (int64_t i = 0; i < shape.matrices(); ++i) {
        dnnl_sgemm(shape.transpose_a ? 'T' : 'N', shape.transpose_b ? 'T' : 'N', m, n, k, 1,
                   &problem.a[i * m * k], shape.transpose_a ? m : k, &problem.b[i * k * n],
                   shape.transpose_b ? k : n, 0, output + i * m * n, n);
      }
    };
    return {contender(
                choose<dnnl::matmul>({}, a, b, c),
                {{DNNL_ARG_SRC, a, problem.a.data()}, {DNNL_ARG_WEIGHTS, b, problem.b.data()}}, c),
            writing_contender("sgemm", problem, sgemm)};
  }

  std::vector<Contender> dense_ways(const LayerOperands& layer) const {
    const int64_t m = layer.shape.batch;
    const int64_t n = layer.shape.output_channels;
    const int64_t k = layer.shape.input_channels;
    const Type type = layer.weight_type;
    const Desc input = laid_out({m, k}, {0, 1}, layer.tensor_type);
    const Desc output = laid_out({m, n}, {0, 1}, layer.tensor_type);
    const Desc bias = laid_out({n}, {0});
    const Desc from = laid_out({m, k}, {0, 1}, layer.packed_input_type);
    const Type packed = layer.packed_weight_type;
    const Desc bias_row = laid_out({1, n}, {0, 1});
    return {contender(choose<dnnl::inner_product_forward>(layer.attributes(1), kInference, from,
                                                          any_layout({n, k}, packed), bias, output),
                      layer.list(input, laid_out({n, k}, {0, 1}, type), bias), output),
            contender(choose<dnnl::matmul>(layer.attributes(2), from, any_layout({k, n}, packed),
                                           bias_row, output),
                      layer.list(input, laid_out({k, n}, {1, 0}, type), bias_row), output)};
  }

  // With the activations in whatever layout it likes, and channels-last.
  std::vector<Contender> conv_ways(const LayerOperands& layer) const {
    const reference::LayerCase& shape = layer.shape;
    const ConvDims dims(shape);
    const Desc bias = laid_out({shape.output_channels}, {0});
    const Desc own_input = laid_out(dims.input, dims.channels_last, layer.tensor_type);
    const Desc own_output = laid_out(dims.output, dims.channels_last, layer.tensor_type);
    const Desc free_weights = any_layout(dims.weights, layer.packed_weight_type);
    const std::vector<Operand> operands =
        layer.list(own_input, laid_out(dims.weights, dims.weight_order, layer.weight_type), bias);
    const dnnl::primitive_attr attributes = layer.attributes(shape.groups == 1 ? 1 : 3);
    std::vector<Contender> ways;
    for (const bool is_free : {true, false}) {
      const Desc from = is_free ? any_layout(dims.input, layer.packed_input_type)
                                : laid_out(dims.input, dims.channels_last, layer.packed_input_type);
      const Desc to = is_free ? any_layout(dims.output, layer.tensor_type) : own_output;
      const dnnl::primitive_desc choice =
          shape.is_transposed()
              ? choose<dnnl::deconvolution_forward>(attributes, kInference,
                                                    dnnl::algorithm::deconvolution_direct, from,
                                                    free_weights, bias, to, dims.strides, dims.gaps,
                                                    dims.pads_before, dims.pads_after)
              : choose<dnnl::convolution_forward>(
                    attributes, kInference, dnnl::algorithm::convolution_direct, from, free_weights,
                    bias, to, dims.strides, dims.gaps, dims.pads_before, dims.pads_after);
      if (!ways.empty() && std::string_view(choice.impl_info_str()).starts_with("ref")) continue;
      ways.push_back(contender(choice, operands, own_output));
    }
    return ways;
  }

  template <class Primitive, class Forward, class... Arguments>
  dnnl::primitive_desc choose_backward(const Forward& hint, const Arguments&... arguments) const {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine_, arguments..., hint, attributes);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes,
                                              engine_, hint);
#endif
  }

  // The primitives for the input's gradient, and for those of the weights and the bias.
  template <class Forward, class Data, class Weights>
  std::array<dnnl::primitive_desc, 2> choose_pair(dnnl::algorithm method, const ConvDims& dims,
                                                  const Desc& from, const Desc& to) const {
    const Desc weights = any_layout(dims.weights, kF32);
    const Desc bias = laid_out({dims.output[1]}, {0});
    dnnl::primitive_desc forward =
        choose<Forward>({}, dnnl::prop_kind::forward_training, method, from, weights, bias, to,
                        dims.strides, dims.gaps, dims.pads_before, dims.pads_after);
    const typename Forward::primitive_desc hint(forward.get());
    return {choose_backward<Data>(hint, method, from, weights, to, dims.strides, dims.gaps,
                                  dims.pads_before, dims.pads_after),
            choose_backward<Weights>(hint, method, from, weights, bias, to, dims.strides, dims.gaps,
                                     dims.pads_before, dims.pads_after)};
  }

  // Each of the two primitives has operands of its own, in its own layouts or channels-last. Even
  // the weights and their gradient stay in its layouts, though training must convert them each
  // step.
  std::vector<Contender> backward_ways(const reference::GradientProblem& problem) const {
    const ConvDims dims(problem.shape);
    const Desc input = laid_out(dims.input, dims.channels_last);
    const Desc output = laid_out(dims.output, dims.channels_last);
    const Desc weights = laid_out(dims.weights, dims.weight_order);
    const Operand gradient{DNNL_ARG_DIFF_DST, output, problem.output_gradient.data()};
    const std::vector<Operand> operands[] = {
        {gradient, {DNNL_ARG_WEIGHTS, weights, problem.forward.weights.data()}},
        {gradient, {DNNL_ARG_SRC, input, problem.forward.input.data()}}};
    const std::vector<Operand> results[] = {
        {{DNNL_ARG_DIFF_SRC, input}},
        {{DNNL_ARG_DIFF_WEIGHTS, weights}, {DNNL_ARG_DIFF_BIAS, laid_out({dims.output[1]}, {0})}}};
    std::vector<std::pair<std::string, std::shared_ptr<Prepared>>> halves[2];
    for (const bool is_free : {true, false}) {
      const Desc from = is_free ? any_layout(dims.input, kF32) : input;
      const Desc to = is_free ? any_layout(dims.output, kF32) : output;
      const auto pair =
          problem.shape.is_transposed()
              ? choose_pair<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                            dnnl::deconvolution_backward_weights>(
                    dnnl::algorithm::deconvolution_direct, dims, from, to)
              : choose_pair<dnnl::convolution_forward, dnnl::convolution_backward_data,
                            dnnl::convolution_backward_weights>(dnnl::algorithm::convolution_direct,
                                                                dims, from, to);
      for (int i = 0; i < 2; ++i) {
        const std::string name = pair[i].impl_info_str();
        if (halves[i].empty() || !name.starts_with("ref"))
          halves[i].emplace_back(name,
                                 std::make_shared<Prepared>(pair[i], operands[i], results[i]));
      }
    }
    std::vector<Contender> ways;
    for (const auto& data : halves[0]) {
      for (const auto& sums : halves[1]) {
        const auto run = [=] {
          data.second->run();
          sums.second->run();
        };
        ways.push_back({data.first + " and " + sums.first, run,
                        [=] { return sums.second->result(data.second->result()); }});
      }
    }
    return ways;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
};

// The usual way past f32's peak, so it is timed beside 16-bit fixed point. Its input is converted
// outside the timing, too.
class OneDnnBf16 final : public OneDnn {
 public:
  std::string name() const override { return "oneDNN bf16"; }

  std::vector<Contender> prepare(const reference::Problem& problem) const override {
    constexpr double kBf16Leeway = 1e-2;
    const auto* layer = dynamic_cast<const LayerProblem*>(&problem);
    if (layer == nullptr || !layer->shape.precision.is_int16()) return {};
    std::vector<Contender> ways = layer_ways(LayerOperands(*layer, Type::bf16));
    for (Contender& way : ways) way.leeway = kBf16Leeway;
    return ways;
  }
};

}  // namespace

void add_onednn(const std::string& /*isa*/, Peers& peers) {
  peers.push_back(std::make_unique<OneDnn>());
  if (dnnl::get_effective_cpu_isa() == dnnl::cpu_isa::avx512_core_bf16)
    peers.push_back(std::make_unique<OneDnnBf16>());
}

}  // namespace lanewise::bench
