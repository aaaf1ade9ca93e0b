// Layers of any description, in any number format.
#include <cstring>

#include "reference/quantized_problem.h"
#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {
namespace {

using namespace reference;

constexpr double kMostElements = 2e4;
constexpr double kMostWork = 3e5;

void draw_precision(Fields& fields, LayerCase& shape) {
  Precision& precision = shape.precision;
  precision.weights = fields.small(1, static_cast<int32_t>(lw_weight_format_count() - 1));
  precision.compute = fields.flag() ? fields.small(0, 3) : 0;
  precision.block_size = fields.flag() ? static_cast<int32_t>(uint64_t{32} * fields.size(1, 8)) : 0;
  precision.input = fields.small(0, 2);
  precision.output = fields.small(0, 3);
  const bool is_known =
      static_cast<size_t>(precision.weights) < static_cast<size_t>(lw_weight_format_count());
  precision.has_weight_zero_points =
      is_known && precision.format().has_scale_arrays != 0 && fields.flag();
  precision.has_tensor_zero_points = fields.flag();
  precision.has_integer_bias = precision.is_static() && fields.flag();
}

LayerCase draw_case(Fields& fields) {
  LayerCase shape{.kind = static_cast<LayerKind>(fields.choice(5))};
  const bool is_dense = shape.kind == LayerKind::kDense;
  shape.batch = fields.size(0, is_dense ? 40 : 3);
  shape.groups = is_dense ? 1 : fields.size(1, 20);
  const auto channels = [&] {
    return static_cast<int64_t>(static_cast<uint64_t>(shape.groups) *
                                fields.size(1, is_dense ? 200 : 40));
  };
  shape.input_channels = channels();
  shape.output_channels = channels();
  if (shape.is_pool()) shape.input_channels = shape.output_channels = shape.groups;
  shape.axes.resize(is_dense ? 0 : 1 + fields.choice(3));
  for (AxisCase& axis : shape.axes) axis = fields.axis(shape.is_transposed());
  shape.has_scale = fields.flag();
  shape.has_bias = fields.flag();
  shape.has_residual = fields.flag();
  shape.activation = fields.activation();
  shape.algorithm = fields.size(0, 2);
  shape.hints_size = fields.flag();
  shape.ceil_mode = shape.is_pool() && fields.flag();
  shape.counts_padding = shape.is_pool() && fields.flag();
  if (!shape.is_pool() && fields.flag()) draw_precision(fields, shape);
  if (shape.precision.is_int16()) shape.precision = kInt16;
  return shape;
}

template <class Desc>
Desc describe_weights(const LayerCase& shape) {
  auto desc = make<Desc>();
  desc.input_channels = shape.input_channels;
  desc.output_channels = shape.output_channels;
  desc.activation = shape.activation;
  desc.quantization.weight_format = shape.precision.is_int16() ? LW_WEIGHTS_S16 : 0;
  desc.quantization.source_format = shape.precision.is_int16() ? 0 : shape.precision.weights;
  desc.quantization.block_size = shape.precision.block_size;
  desc.quantization.compute = shape.precision.compute;
  desc.quantization.input.type = shape.precision.input;
  desc.quantization.output.type = shape.precision.output;
  return desc;
}

// Asks about the description alone, whose sizes may be beyond any memory.
bool is_supported(const LayerCase& shape) {
  size_t bytes = 0;
  if (shape.kind == LayerKind::kDense) {
    const auto desc = describe_weights<lw_dense_desc>(shape);
    return is_accepted(lw_dense_packed_size(&desc, &bytes));
  }
  if (shape.is_pool()) {
    auto desc = make<lw_pool_desc>();
    desc.channels = shape.groups;
    desc.window = shape.window();
    desc.activation = shape.activation;
    return is_accepted(lw_pool_packed_size(&desc, &bytes));
  }
  auto desc = describe_weights<lw_conv_desc>(shape);
  desc.groups = shape.groups;
  desc.window = shape.window();
  desc.transposed = shape.is_transposed() ? 1 : 0;
  desc.algorithm = shape.algorithm;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    desc.output_padding[i] = shape.axes[i].output_padding;
    desc.input_size_hint[i] = shape.hints_size ? shape.axes[i].input : 0;
  }
  return is_accepted(lw_conv_packed_size(&desc, &bytes));
}

// The reference takes no defaults.
void fill_in_defaults(LayerCase& shape) {
  shape.groups = std::max<int64_t>(shape.groups, 1);
  for (AxisCase& axis : shape.axes) {
    axis.stride = std::max<int64_t>(axis.stride, 1);
    axis.dilation = std::max<int64_t>(axis.dilation, 1);
  }
}

// The same layer, with a batch of no images.
LayerCase without_input(LayerCase shape) {
  shape.batch = 0;
  for (AxisCase& axis : shape.axes) axis.input = 1;
  return shape;
}

double real(int64_t size) { return static_cast<double>(size); }

// Rows that a gap keeps apart, in a buffer that ends with the last.
Octets spread(const void* rows, int64_t count, int64_t row_bytes, int64_t stride_bytes) {
  Octets memory(count == 0 ? 0 : (count - 1) * stride_bytes + row_bytes, 0xFF);
  for (int64_t i = 0; rows != nullptr && row_bytes > 0 && i < count; ++i)
    std::memcpy(&memory[i * stride_bytes], static_cast<const uint8_t*>(rows) + i * row_bytes,
                row_bytes);
  return memory;
}

template <class LayerKindProblem>
void run_and_compare(const LayerKindProblem& problem, lw_run_desc run, const Context& context,
                     const lw_plan& plan) {
  const LayerCase& shape = problem.shape;
  const auto bytes_of = [](int32_t type) -> int64_t {
    return type == LW_TYPE_U8 || type == LW_TYPE_S8 ? 1 : 4;
  };
  const auto lay_out = [&](const void* rows, int64_t count, int64_t width, int64_t stride,
                           int32_t type) {
    return spread(rows, count, width * bytes_of(type), std::max(stride, width) * bytes_of(type));
  };
  const lw_run_desc plain = problem.run_desc();
  const int32_t type = shape.precision.output;
  const int64_t pixels = shape.output_pixels();
  const Octets input = lay_out(plain.input, shape.input_pixels(), shape.input_channels,
                               run.input_stride, shape.precision.input);
  const Octets residual =
      lay_out(plain.residual, pixels, shape.output_channels, run.residual_stride, type);
  Octets output = lay_out(nullptr, pixels, shape.output_channels, run.output_stride, type);
  std::vector<std::byte> workspace(plan.workspace_size);
  run.input = input.data();
  run.residual = plain.residual == nullptr ? nullptr : residual.data();
  problem.layer().run(with_memory(run, output.data(), workspace), context);

  Tensor expected = problem.compute(context);
  const std::string error = Verdict(problem, 12).find_error(expected, 10 * leeway_of(plan));
  demand(error.empty(), problem.describe() + ": " + error);
  demand(output == lay_out(expected.data(), pixels, shape.output_channels, run.output_stride, type),
         problem.describe() + ": strides change the result or the gaps");
}

void unpack_and_compare(const QuantizedProblem& problem) {
  Octets bytes(problem.weights.bytes.size());
  if (is_accepted(lw_dense_unpack(problem.layer().get(), bytes.data(), bytes.size())))
    demand(bytes == problem.weights.bytes, problem.describe() + ": it unpacks to other bytes");
}

template <class LayerKindProblem>
void plan_and_run(const LayerCase& shape, Fields& fields) {
  Random random(1);
  const LayerKindProblem empty(without_input(shape), random);
  try {
    empty.layer();
  } catch (const Error& error) {
    is_accepted(error.status());
    return;
  }
  if constexpr (std::is_same_v<LayerKindProblem, QuantizedProblem>) unpack_and_compare(empty);
  const Context context = fields.context();
  auto run = make<lw_run_desc>();
  run.batch = shape.batch;
  for (size_t i = 0; i < shape.axes.size(); ++i) run.input_size[i] = shape.axes[i].input;
  for (int64_t* stride : {&run.input_stride, &run.output_stride, &run.residual_stride})
    *stride = fields.flag() ? fields.size(1, 240) : 0;
  auto plan = make<lw_plan>();
  if (!is_accepted(lw_layer_plan(context.get(), empty.layer().get(), &run, &plan))) return;

  double inputs = std::max(real(shape.batch), 1.0);
  double outputs = inputs;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    demand(plan.output_size[i] == shape.output_size(shape.axes[i]), "another output size");
    inputs *= real(shape.axes[i].input);
    outputs *= real(plan.output_size[i]);
  }
  const int64_t widest = std::max({run.input_stride, run.output_stride, run.residual_stride,
                                   shape.input_channels, shape.output_channels, int64_t{1}});
  if (std::max(inputs, outputs) * real(widest) > kMostElements ||
      outputs * real(shape.weight_count() + shape.taps()) > kMostWork)
    return;
  run_and_compare(LayerKindProblem(shape, random), run, context, plan);
}

}  // namespace

void fuzz_layer(Fields& fields) {
  LayerCase shape = draw_case(fields);
  if (!is_supported(shape)) return;
  fill_in_defaults(shape);
  const double weights = real(std::max<int64_t>(shape.input_channels / shape.groups, 1)) *
                         real(std::max<int64_t>(shape.output_channels, 1)) *
                         (shape.is_pool() ? 1 : real(shape.taps()));
  if (weights > kMostElements) return;
  if (shape.precision.output == LW_TYPE_S32) shape.has_residual = false;
  shape.precision.takes_floats() ? plan_and_run<LayerProblem>(shape, fields)
                                 : plan_and_run<QuantizedProblem>(shape, fields);
}

}  // namespace lanewise::fuzz
