#include "reference/layer_problem.h"

#include <cmath>

#include "reference/activation_problem.h"

namespace lanewise::reference {
namespace {

struct Squares {
  double inputs = 0;
  double weights = 0;
};

// Fixed point's error follows the operands' norms. Winograd's follows those of a whole tile, whose
// numbers are drawn from within 1 of zero.
double int16_slack(const LayerCase& shape, const Squares& squares) {
  const bool may_be_winograd =
      shape.algorithm != LW_CONV_DIRECT && shape.axes.size() == 2 && shape.taps() == 9;
  return kInt16Error * (may_be_winograd ? static_cast<double>(9 * shape.input_channels)
                                        : std::sqrt(squares.inputs * squares.weights));
}

template <class Desc>
Desc with_epilogue(const LayerProblem& problem) {
  auto desc = make<Desc>();
  desc.scale = data_or_null(problem.scale);
  desc.bias = data_or_null(problem.bias);
  desc.activation = problem.shape.activation;
  return desc;
}

template <class Desc>
Desc with_weights(const LayerProblem& problem) {
  auto desc = with_epilogue<Desc>(problem);
  desc.input_channels = problem.shape.input_channels;
  desc.output_channels = problem.shape.output_channels;
  desc.weights = problem.weights.data();
  if (problem.shape.precision.is_int16()) desc.quantization.weight_format = LW_WEIGHTS_S16;
  return desc;
}

}  // namespace

LayerProblem::LayerProblem(LayerCase shape_to_use, Random& random)
    : shape(std::move(shape_to_use)),
      weights(random_tensor(shape.weight_count(), random)),
      scale(random_tensor(shape.has_scale ? shape.output_channels : 0, random)),
      bias(random_tensor(shape.has_bias ? shape.output_channels : 0, random)),
      input(random_tensor(shape.input_pixels() * shape.input_channels, random)),
      residual(random_tensor(shape.has_residual ? shape.output_pixels() * shape.output_channels : 0,
                             random)) {}

Tensor LayerProblem::initial_output() const {
  Tensor unwritten(shape.output_pixels() * shape.output_channels, NAN);
  return unwritten;
}

lw_dense_desc LayerProblem::dense_desc() const { return with_weights<lw_dense_desc>(*this); }

lw_conv_desc LayerProblem::conv_desc() const {
  auto desc = with_weights<lw_conv_desc>(*this);
  desc.groups = shape.groups;
  desc.window = shape.window();
  desc.transposed = shape.is_transposed() ? 1 : 0;
  desc.algorithm = shape.algorithm;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    desc.output_padding[i] = shape.axes[i].output_padding;
    desc.input_size_hint[i] = shape.hints_size ? shape.axes[i].input : 0;
  }
  return desc;
}

lw_pool_desc LayerProblem::pool_desc() const {
  auto desc = with_epilogue<lw_pool_desc>(*this);
  desc.channels = shape.input_channels;
  desc.kind = shape.kind == LayerKind::kMaxPool ? LW_POOL_MAX : LW_POOL_AVERAGE;
  desc.window = shape.window();
  desc.ceil_mode = shape.ceil_mode ? 1 : 0;
  desc.count_padding = shape.counts_padding ? 1 : 0;
  return desc;
}

lw_run_desc LayerProblem::run_desc() const {
  auto desc = make<lw_run_desc>();
  desc.batch = shape.batch;
  for (size_t i = 0; i < shape.axes.size(); ++i) desc.input_size[i] = shape.axes[i].input;
  desc.input = input.data();
  desc.residual = data_or_null(residual);
  return desc;
}

const Layer& LayerProblem::layer() const {
  if (layer_) return *layer_;
  if (shape.kind == LayerKind::kDense) return layer_.emplace(dense_desc());
  return shape.is_pool() ? layer_.emplace(pool_desc()) : layer_.emplace(conv_desc());
}

void LayerProblem::run(const Context& context, float* output,
                       std::span<std::byte> workspace) const {
  layer().run(with_memory(run_desc(), output, workspace), context);
}

Expected LayerProblem::reduce(int64_t pixel, int64_t channel) const {
  const int64_t taps = shape.taps();
  const int64_t inputs = shape.input_channels / shape.groups;
  const int64_t outputs = shape.output_channels / shape.groups;
  const int64_t first_input = channel / outputs * inputs;
  Expected result{shape.kind == LayerKind::kMaxPool ? -HUGE_VAL : 0, 0};
  double divisor = 0;
  Squares squares;
  for (int64_t t = 0; t < taps; ++t) {
    const Tap tap = shape.locate_tap(pixel, t);
    if (shape.counts_padding ? tap.is_within_pads : tap.is_inside) ++divisor;
    for (int64_t i = 0; tap.is_inside && i < inputs; ++i) {
      double term = input[tap.pixel * shape.input_channels + first_input + i];
      if (shape.kind == LayerKind::kMaxPool) {
        if (term > result.value || std::isnan(term)) result = {term, std::abs(term)};
        continue;
      }
      const int64_t filter = shape.is_transposed() ? (first_input + i) * outputs + channel % outputs
                                                   : channel * inputs + i;
      const double weight = shape.is_pool() ? 1 : weights[filter * taps + t];
      squares = {squares.inputs + term * term, squares.weights + weight * weight};
      term *= weight;
      result.value += term;
      result.magnitude += std::abs(term);
    }
  }
  if (shape.precision.is_int16()) result.slack = int16_slack(shape, squares);
  if (shape.kind != LayerKind::kAveragePool || divisor == 0) return result;
  return {result.value / divisor, result.magnitude / divisor};
}

Expected LayerProblem::expected(int64_t index) const {
  const int64_t channel = index % shape.output_channels;
  auto [value, magnitude, slack] = reduce(index / shape.output_channels, channel);
  if (!scale.empty()) {
    value *= scale[channel];
    magnitude *= std::abs(scale[channel]);
    slack *= std::abs(scale[channel]);
  }
  for (const double term :
       {shape.has_bias ? bias[channel] : 0, shape.has_residual ? residual[index] : 0}) {
    value += term;
    magnitude += std::abs(term);
  }
  return activated(shape.activation, {value, magnitude, slack});
}

Expected activated(const lw_activation& activation, Expected input) {
  if (activation.kind == LW_ACTIVATION_NONE) return input;
  // An activation has an error of its own, and a slope of up to 1.5.
  return {activate(activation, input.value), 1.5 * input.magnitude + 0.5, 1.5 * input.slack};
}

lw_run_desc with_memory(lw_run_desc desc, void* output, std::span<std::byte> workspace) {
  desc.output = output;
  desc.workspace = workspace.data();
  desc.workspace_size = workspace.size();
  return desc;
}

}  // namespace lanewise::reference
