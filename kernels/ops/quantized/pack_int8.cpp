// Packs s8 weights, with the sums that undo zero points and the scales that end the product.
#include <cmath>

#include "kernels/ops/quantized/int8_columns.h"
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

struct PackedColumn {
  int32_t sum = 0;
  float scale = 1;
};

PackedColumn pack_column(const Layer& layer, const LayerSource& source, Index output,
                         int8_t* weights) {
  const bool is_depthwise = layer.algorithm == Algorithm::kInt8Depthwise;
  const Index run = is_depthwise ? layer.output_channels : layer.group_outputs();
  const Index panel = output / run * divide_up(run, kPanel) + output % run / kPanel;
  int8_t* target = weights + panel * layer.panel_stride() + output % run % kPanel * kDotDepth;
  const Index width = layer.axes[2].kernel;
  const Index inputs = layer.group_inputs();
  const Layer described = as_described(layer, source);
  const Index first_input =
      output / described.group_outputs() % source.merged_groups * described.group_inputs();

  PackedColumn column;
  const auto put = [&](Index tap, Index input, int8_t weight) {
    const Index k = is_depthwise ? (tap / width / kDotDepth * width + tap % width) * kDotDepth +
                                       tap / width % kDotDepth
                                 : tap * inputs + first_input + input;
    target[(k & -kDotDepth) * kPanel + (k & (kDotDepth - 1))] = weight;
    column.sum += weight;
  };
  const WeightIndex index(described, source);
  if (source.format != LW_WEIGHTS_F32) {
    const auto* bytes = static_cast<const uint8_t*>(source.weights);
    const int flip = source.format == LW_WEIGHTS_U8 ? 0x80 : 0;
    index.for_each_weight(output, [&](Index tap, Index input, Index element) {
      put(tap, input, static_cast<int8_t>(bytes[element] ^ flip));
    });
    if (source.weight_scales != nullptr) column.scale = source.weight_scales[output];
    return column;
  }
  const auto* floats = static_cast<const float*>(source.weights);
  float largest = 127 * FLT_MIN;
  index.for_each_weight(output, [&](Index, Index, Index element) {
    largest = std::max(largest, std::abs(floats[element]));
  });
  column.scale = largest / 127;
  index.for_each_weight(output, [&](Index tap, Index input, Index element) {
    put(tap, input, static_cast<int8_t>(round_to_even(floats[element] / column.scale)));
  });
  return column;
}

int32_t signed_zero_point(const LayerSource& source, Index output) {
  const uint8_t given =
      source.weight_zero_points == nullptr ? 0 : source.weight_zero_points[output];
  return source.format == LW_WEIGHTS_U8 ? given - 128 : static_cast<int8_t>(given);
}

}  // namespace

void pack_int8(const Layer& layer, const LayerSource& source, std::byte* memory) {
  auto* weights = reinterpret_cast<int8_t*>(memory + layer.weights_offset);
  auto* initial_sums = reinterpret_cast<uint32_t*>(memory + layer.initial_sums_offset);
  auto* zero_points = reinterpret_cast<int32_t*>(memory + layer.zero_points_offset);
  auto* scales = reinterpret_cast<float*>(memory + layer.scale_offset);
  auto* biases = reinterpret_cast<float*>(memory + layer.bias_offset);
  const double unit = folds_output_scale(layer.output, layer.activation) ? layer.output.scale : 1;

  for (Index j = 0; j < layer.output_channels; ++j) {
    const PackedColumn column = pack_column(layer, source, j, weights);
    const int32_t zero_point = signed_zero_point(source, j);
    const uint32_t bias = source.integer_bias == nullptr ? 0 : source.integer_bias[j];
    for (const bool is_signed : {false, true}) {
      initial_sums[(is_signed ? layer.padded_channels() : 0) + j] =
          bias - zero_point_excess(zero_point_as(is_signed, layer.input), column.sum, layer.depth(),
                                   zero_point);
    }
    if (layer.zero_points_offset != 0) zero_points[j] = zero_point;
    if (layer.scale_offset != 0) {
      const double extra = source.scale == nullptr ? 1 : source.scale[j];
      scales[j] = to_factor(double{layer.input.scale} * column.scale * extra / unit);
    }
    if (source.bias != nullptr) biases[j] = to_factor(source.bias[j] / unit);
  }
}

}  // namespace lw
