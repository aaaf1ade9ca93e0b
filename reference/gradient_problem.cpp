#include "reference/gradient_problem.h"

#include <cmath>
#include <tuple>
#include <utility>

namespace lanewise::reference {
namespace {

LayerCase without_epilogue(LayerCase shape) {
  shape.has_scale = shape.has_bias = shape.has_residual = false;
  shape.activation = {};
  return shape;
}

LayerCase mirrored(const LayerCase& shape) {
  LayerCase mirror{.kind = shape.is_transposed() ? LayerKind::kConv : LayerKind::kTransposedConv};
  for (const AxisCase& axis : shape.axes) {
    AxisCase& own = mirror.axes.emplace_back(axis);
    own.input = shape.output_size(axis);
    own.pad_end -= std::exchange(own.output_padding, 0);
    if (mirror.is_transposed()) own.output_padding = axis.input - mirror.output_size(own);
  }
  return mirror;
}

void add_term(Expected& sum, double term) {
  sum.value += term;
  sum.magnitude += std::abs(term);
}

}  // namespace

GradientProblem::GradientProblem(const LayerCase& layer, Random& random)
    : forward(without_epilogue(layer), random),
      output_gradient(random_tensor(layer.output_pixels() * layer.output_channels, random)),
      mirror_(mirrored(layer)) {}

int64_t GradientProblem::output_count() const {
  return std::ssize(forward.input) + shape.weight_count() +
         (shape.is_pool() ? 0 : shape.output_channels);
}

Tensor GradientProblem::initial_output() const {
  Tensor unwritten(output_count(), NAN);
  return unwritten;
}

lw_gradient_desc GradientProblem::desc_for(float* output, std::span<std::byte> workspace) const {
  auto desc = make<lw_gradient_desc>();
  desc.batch = shape.batch;
  for (size_t i = 0; i < shape.axes.size(); ++i) desc.input_size[i] = shape.axes[i].input;
  desc.input = forward.input.data();
  desc.output_gradient = output_gradient.data();
  desc.input_gradient = output;
  if (output != nullptr && !shape.is_pool()) {
    desc.weight_gradient = output + forward.input.size();
    desc.bias_gradient = desc.weight_gradient + forward.weights.size();
  }
  desc.workspace = workspace.data();
  desc.workspace_size = workspace.size();
  return desc;
}

lw_plan GradientProblem::plan(const Context& context) const {
  if (!shape.is_pool()) return lanewise::plan(forward.conv_desc(), desc_for(nullptr), context);
  auto result = make<lw_plan>();
  result.kernel = "pool";
  return result;
}

void GradientProblem::run(const Context& context, float* output,
                          std::span<std::byte> workspace) const {
  const lw_gradient_desc desc = desc_for(output, workspace);
  shape.is_pool() ? pool_gradient(forward.pool_desc(), desc, context)
                  : conv_gradients(forward.conv_desc(), desc, context);
}

Expected GradientProblem::expected(int64_t index) const {
  const int64_t inputs = std::ssize(forward.input);
  if (index < inputs) return of_input(index / shape.input_channels, index % shape.input_channels);
  if (index < inputs + shape.weight_count()) return of_weight(index - inputs);
  Expected sum{};
  for (int64_t i = index - inputs - shape.weight_count(); i < std::ssize(output_gradient);
       i += shape.output_channels)
    add_term(sum, output_gradient[i]);
  return sum;
}

Expected GradientProblem::of_input(int64_t pixel, int64_t channel) const {
  const int64_t inputs = shape.input_channels / shape.groups;
  const int64_t outputs = shape.output_channels / shape.groups;
  Expected sum{};
  for (int64_t t = 0; t < shape.taps(); ++t) {
    const Tap tap = mirror_.locate_tap(pixel, t);
    for (int64_t j = 0; tap.is_inside && j < outputs; ++j) {
      const int64_t output = channel / inputs * outputs + j;
      const int64_t filter =
          shape.is_transposed() ? channel * outputs + j : output * inputs + channel % inputs;
      const double slope = shape.is_pool() ? pool_slope(tap.pixel, t, channel)
                                           : forward.weights[filter * shape.taps() + t];
      add_term(sum, slope * output_gradient[tap.pixel * shape.output_channels + output]);
    }
  }
  return sum;
}

Expected GradientProblem::of_weight(int64_t index) const {
  const int64_t inputs = shape.input_channels / shape.groups;
  const int64_t outputs = shape.output_channels / shape.groups;
  const int64_t filter = index / shape.taps();
  int64_t output = filter / inputs;
  int64_t input = output / outputs * inputs + filter % inputs;
  if (shape.is_transposed()) {
    input = filter / outputs;
    output = input / inputs * outputs + filter % outputs;
  }
  Expected sum{};
  const int64_t pixels = shape.output_pixels();
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const Tap tap = shape.locate_tap(pixel, index % shape.taps());
    if (!tap.is_inside) continue;
    add_term(sum, double{forward.input[tap.pixel * shape.input_channels + input]} *
                      output_gradient[pixel * shape.output_channels + output]);
  }
  return sum;
}

double GradientProblem::pool_slope(int64_t output_pixel, int64_t tap, int64_t channel) const {
  double divisor = 0;
  int64_t chosen = -1;
  double largest = 0;
  for (int64_t t = 0; t < shape.taps(); ++t) {
    const Tap other = shape.locate_tap(output_pixel, t);
    if (shape.counts_padding ? other.is_within_pads : other.is_inside) ++divisor;
    if (!other.is_inside) continue;
    const double x = forward.input[other.pixel * shape.input_channels + channel];
    if (chosen < 0 || (!std::isnan(largest) && !(x <= largest)))
      std::tie(chosen, largest) = std::pair(t, x);
  }
  if (shape.kind == LayerKind::kAveragePool) return 1 / divisor;
  return chosen == tap ? 1 : 0;
}

}  // namespace lanewise::reference
