#include "reference/quantized_problem.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference/activation_problem.h"

namespace lanewise::reference {
namespace {

bool is_byte(int32_t type) { return type == LW_TYPE_U8 || type == LW_TYPE_S8; }
int32_t lowest(int32_t type) { return type == LW_TYPE_S8 ? -128 : 0; }
int32_t byte_value(int32_t type, uint8_t byte) {
  return type == LW_TYPE_S8 ? static_cast<int8_t>(byte) : byte;
}

lw_encoding draw_encoding(int32_t type, float scale, bool has_zero_point, Random& random) {
  if (!is_byte(type)) return {type, 0, 0};
  const int64_t zero_point = has_zero_point ? lowest(type) + random.between(0, 255) : 0;
  return {type, static_cast<int32_t>(zero_point), scale};
}

// The rule of docs/numerics.md, for inputs that share a scale.
void round_to_int8(std::span<float> values) {
  float largest = 0x1p-119F;
  for (const float x : values) largest = std::max(largest, std::abs(x));
  for (float& x : values) x = std::nearbyint(x * (127 / largest)) * (largest / 127);
}

// The integer bias comes before the scale, so the activation must wait until it is added.
LayerCase without_activation(LayerCase shape) {
  shape.activation = {};
  return shape;
}

}  // namespace

QuantizedProblem::QuantizedProblem(const LayerCase& shape_to_use, Random& random)
    : shape(shape_to_use),
      weights(precision, shape.output_channels, shape.input_channels / shape.groups * shape.taps(),
              random),
      decoded_(without_activation(shape), random) {
  quantization.source_format = precision.weights;
  quantization.block_size = precision.block_size;
  quantization.compute = precision.compute;
  quantization.weight_scales = data_or_null(weights.scales);
  if (precision.has_weight_zero_points)
    quantization.weight_zero_points = weights.zero_points.data();

  const int64_t outputs = shape.output_channels / shape.groups;
  const int64_t taps = shape.taps();
  for (int64_t row = 0; row < shape.output_channels; ++row) {
    for (int64_t k = 0, i = row * weights.depth; k < weights.depth; ++k, ++i) {
      // In a transposed layer's weights, the outputs come second.
      const int64_t output = shape.is_transposed() ? row - row % outputs + i / taps % outputs : row;
      decoded_.weights[i] = weights.value(row, k) - weights.zero_point(output);
    }
  }
  draw_input(random);
  draw_output(random);
}

void QuantizedProblem::draw_input(Random& random) {
  const lw_encoding& encoding = quantization.input =
      draw_encoding(precision.input, 0.01F, precision.has_tensor_zero_points, random);
  Tensor& values = decoded_.input;
  if (precision.is_static()) {
    input = random_octets(std::ssize(values), random);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(byte_value(encoding.type, input[i]) - encoding.zero_point);
    return;
  }
  input = octets_of(values);
  if (!precision.multiplies_bytes()) return;
  const int64_t depth = weights.depth;
  const int64_t run = precision.has_blocks() ? 32 : depth;
  for (int64_t row = 0; row < shape.batch; ++row) {
    for (int64_t k = 0; k < depth; k += run)
      round_to_int8(std::span(values).subspan(row * depth + k, std::min(run, depth - k)));
  }
}

void QuantizedProblem::draw_output(Random& random) {
  scale = decoded_.scale;
  if (precision.has_byte_weights() && precision.output != LW_TYPE_S32) {
    decoded_.scale.resize(shape.output_channels, 1);
    for (int64_t j = 0; j < shape.output_channels; ++j)
      decoded_.scale[j] *=
          weights.scales[j] * (precision.is_static() ? quantization.input.scale : 1);
  }
  for (int64_t j = 0; precision.has_integer_bias && j < shape.output_channels; ++j)
    integer_bias.push_back(static_cast<int32_t>(random.between(-20000, 20000)));
  if (precision.has_integer_bias) quantization.integer_bias = integer_bias.data();

  // Most outputs then fall within the type's range, and some do not.
  const float step = std::sqrt(static_cast<float>(weights.depth + 4)) / 128;
  const bool has_zero_points = precision.has_tensor_zero_points;
  quantization.output = draw_encoding(precision.output, step, has_zero_points, random);
  if (!is_byte(precision.output)) {
    residual = octets_of(decoded_.residual);
    return;
  }
  const lw_encoding& encoding = quantization.residual =
      draw_encoding(precision.output, 0.01F, has_zero_points, random);
  residual = random_octets(std::ssize(decoded_.residual), random);
  for (size_t i = 0; i < residual.size(); ++i) {
    const int32_t value = byte_value(encoding.type, residual[i]) - encoding.zero_point;
    decoded_.residual[i] = encoding.scale * static_cast<float>(value);
  }
}

Tensor QuantizedProblem::initial_output() const {
  Tensor unwritten(is_byte(precision.output) ? (output_count() + 3) / 4 : output_count(), NAN);
  return unwritten;
}

double QuantizedProblem::output_at(std::span<const float> output, int64_t index) const {
  if (precision.output == LW_TYPE_F32) return output[index];
  if (precision.output == LW_TYPE_S32) return std::bit_cast<int32_t>(output[index]);
  return byte_value(precision.output, reinterpret_cast<const uint8_t*>(output.data())[index]);
}

template <class Desc>
Desc QuantizedProblem::with_operands(Desc desc) const {
  desc.weights = weights.bytes.data();
  desc.scale = data_or_null(scale);
  desc.activation = shape.activation;
  desc.quantization = quantization;
  return desc;
}

lw_dense_desc QuantizedProblem::dense_desc() const { return with_operands(decoded_.dense_desc()); }
lw_conv_desc QuantizedProblem::conv_desc() const { return with_operands(decoded_.conv_desc()); }

lw_run_desc QuantizedProblem::run_desc() const {
  lw_run_desc desc = decoded_.run_desc();
  desc.input = input.data();
  desc.residual = residual.empty() ? nullptr : residual.data();
  return desc;
}

const Layer& QuantizedProblem::layer() const {
  if (layer_) return *layer_;
  return shape.kind == LayerKind::kDense ? layer_.emplace(dense_desc())
                                         : layer_.emplace(conv_desc());
}

void QuantizedProblem::run(const Context& context, float* output,
                           std::span<std::byte> workspace) const {
  layer().run(with_memory(run_desc(), output, workspace), context);
}

Expected QuantizedProblem::expected(int64_t index) const {
  Expected result = decoded_.expected(index);
  if (precision.has_integer_bias) {
    const int64_t channel = index % shape.output_channels;
    const double bias =
        integer_bias[channel] * double{decoded_.scale.empty() ? 1 : decoded_.scale[channel]};
    result = {result.value + bias, result.magnitude + std::abs(bias)};
  }
  if (precision.output == LW_TYPE_S32) return {result.value, 0};
  result = activated(shape.activation, result);
  if (!is_byte(precision.output)) return result;
  const lw_encoding& encoding = quantization.output;
  const double low = lowest(encoding.type);
  return {std::clamp(result.value / encoding.scale + encoding.zero_point, low, low + 255),
          result.magnitude / encoding.scale, 0.5};
}

std::unique_ptr<Problem> make_problem(const LayerCase& shape, Random& random) {
  if (shape.precision.takes_floats()) return std::make_unique<LayerProblem>(shape, random);
  return std::make_unique<QuantizedProblem>(shape, random);
}

}  // namespace lanewise::reference
