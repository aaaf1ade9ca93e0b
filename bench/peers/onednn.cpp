// oneDNN 2 or 3. It chooses every layout that it may, and reorders happen outside the timing.
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "bench/peers/peers.h"
#include "bench/text.h"
#include "reference/layer_problem.h"
#include "reference/matmul_problem.h"

namespace lanewise::bench {
namespace {

using Dims = dnnl::memory::dims;
using Desc = dnnl::memory::desc;
using reference::LayerProblem;
using reference::MatmulProblem;

constexpr auto kF32 = dnnl::memory::data_type::f32;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

// A tensor of the problem's. `order` lists its axes from the outermost in memory.
Desc laid_out(const Dims& dims, const std::vector<int>& order) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= dims[*axis];
  }
  return {dims, kF32, strides};
}

Desc any_layout(const Dims& dims) { return {dims, kF32, dnnl::memory::format_tag::any}; }

struct Operand {
  int argument;
  Desc layout;
  const float* data;
};

// A primitive and its operands, each in the layout that the primitive chose.
class Prepared {
 public:
  Prepared(const dnnl::primitive_desc& choice, const std::vector<Operand>& inputs,
           const Desc& output)
      : engine_(choice.get_engine()), stream_(engine_), primitive_(choice), output_(output) {
    for (const int argument : {DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD}) allocate(choice, argument);
    for (const Operand& input : inputs) {
      reorder({input.layout, engine_, const_cast<float*>(input.data)},
              allocate(choice, input.argument));
    }
    for (const auto& [argument, memory] : operands_) arguments_.push_back({argument, memory.get()});
  }

  // Through the C API, which spares each call a hash map.
  void run() const {
    dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(arguments_.size()),
                           arguments_.data());
  }

  reference::Tensor result() {
    reference::Tensor output(output_.get_size() / sizeof(float));
    reorder(operands_.at(DNNL_ARG_DST), {output_, engine_, output.data()});
    return output;
  }

 private:
  dnnl::memory allocate(const dnnl::primitive_desc& choice, int argument) {
    const Desc layout = choice.query_md(dnnl::query::exec_arg_md, argument);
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
  Desc output_;
  std::vector<reference::Bytes> storage_;
  std::map<int, dnnl::memory> operands_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

Contender contender(const dnnl::primitive_desc& choice, const std::vector<Operand>& inputs,
                    const Desc& output) {
  const auto prepared = std::make_shared<Prepared>(choice, inputs, output);
  return {choice.impl_info_str(), [prepared] { prepared->run(); },
          [prepared] { return prepared->result(); }};
}

class OneDnn final : public Peer {
 public:
  std::string name() const override { return "oneDNN"; }

  std::string version() const override {
    const dnnl::version_t* release = dnnl::version();
    return format("%d.%d.%d", release->major, release->minor, release->patch);
  }

  std::vector<Contender> prepare(const reference::Problem& problem) const override {
    if (const auto* matmul = dynamic_cast<const MatmulProblem*>(&problem))
      return matmul_ways(*matmul);
    const auto* layer = dynamic_cast<const LayerProblem*>(&problem);
    if (layer == nullptr) return {};
    return layer->shape.axes.empty() ? dense_ways(*layer) : conv_ways(*layer);
  }

 private:
  template <class Primitive, class... Arguments>
  dnnl::primitive_desc choose(const Arguments&... arguments) const {
    dnnl::primitive_attr attributes;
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
                choose<dnnl::matmul>(a, b, c),
                {{DNNL_ARG_SRC, a, problem.a.data()}, {DNNL_ARG_WEIGHTS, b, problem.b.data()}}, c),
            writing_contender("sgemm", problem, sgemm)};
  }

  std::vector<Contender> dense_ways(const LayerProblem& problem) const {
    const int64_t m = problem.shape.batch;
    const int64_t n = problem.shape.output_channels;
    const int64_t k = problem.shape.input_channels;
    const Desc input = laid_out({m, k}, {0, 1});
    const Desc output = laid_out({m, n}, {0, 1});
    const auto operands = [&](const Desc& weights, const Desc& bias) {
      return std::vector<Operand>{{DNNL_ARG_SRC, input, problem.input.data()},
                                  {DNNL_ARG_WEIGHTS, weights, problem.weights.data()},
                                  {DNNL_ARG_BIAS, bias, problem.bias.data()}};
    };
    const Desc bias = laid_out({n}, {0});
    const Desc bias_row = laid_out({1, n}, {0, 1});
    return {contender(choose<dnnl::inner_product_forward>(kInference, input, any_layout({n, k}),
                                                          bias, output),
                      operands(laid_out({n, k}, {0, 1}), bias), output),
            contender(choose<dnnl::matmul>(input, any_layout({k, n}), bias_row, output),
                      operands(laid_out({k, n}, {1, 0}), bias_row), output)};
  }

  // With the activations in whatever layout it likes, and channels-last.
  std::vector<Contender> conv_ways(const LayerProblem& problem) const {
    const reference::LayerCase& shape = problem.shape;
    Dims input{shape.batch, shape.input_channels};
    Dims output{shape.batch, shape.output_channels};
    Dims weights{shape.groups, shape.output_channels / shape.groups,
                 shape.input_channels / shape.groups};
    std::vector<int> weight_order =
        shape.is_transposed() ? std::vector{0, 2, 1} : std::vector{0, 1, 2};
    std::vector<int> channels_last{0, 1};
    Dims strides, gaps, pads_before, pads_after;  // NOLINT(readability-isolate-declaration)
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
    const Desc bias = laid_out({shape.output_channels}, {0});
    const std::vector<Operand> operands = {
        {DNNL_ARG_SRC, laid_out(input, channels_last), problem.input.data()},
        {DNNL_ARG_WEIGHTS, laid_out(weights, weight_order), problem.weights.data()},
        {DNNL_ARG_BIAS, bias, problem.bias.data()}};
    std::vector<Contender> ways;
    for (const bool is_free : {true, false}) {
      const Desc from = is_free ? any_layout(input) : laid_out(input, channels_last);
      const Desc to = is_free ? any_layout(output) : laid_out(output, channels_last);
      const dnnl::primitive_desc choice =
          shape.is_transposed()
              ? choose<dnnl::deconvolution_forward>(
                    kInference, dnnl::algorithm::deconvolution_direct, from, any_layout(weights),
                    bias, to, strides, gaps, pads_before, pads_after)
              : choose<dnnl::convolution_forward>(kInference, dnnl::algorithm::convolution_direct,
                                                  from, any_layout(weights), bias, to, strides,
                                                  gaps, pads_before, pads_after);
      if (!ways.empty() && std::string_view(choice.impl_info_str()).starts_with("ref")) continue;
      ways.push_back(contender(choice, operands, laid_out(output, channels_last)));
    }
    return ways;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
};

}  // namespace

void add_onednn(const std::string& /*isa*/, Peers& peers) {
  peers.push_back(std::make_unique<OneDnn>());
}

}  // namespace lanewise::bench
