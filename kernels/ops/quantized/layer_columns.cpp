#include "kernels/ops/quantized/layer_columns.h"

#include <cfloat>

namespace lw {

Columns LayerColumns::find(Range channels, Index offset, std::byte* scratch) const {
  const Layer& layer = run_.layer;
  const Index row = layer.padded_channels();
  const int32_t* sums =
      offset_or_null(layer.at<int32_t>(layer.initial_sums_offset), channels.first);
  Columns columns{layer.at<uint8_t>(layer.weights_offset) + offset,
                  offset_or_null(sums, is_signed_ ? row : 0),
                  offset_or_null(layer.at<int32_t>(layer.zero_points_offset), channels.first),
                  offset_or_null(layer.at<float>(layer.scale_offset), channels.first),
                  offset_or_null(layer.at<float>(layer.bias_offset), channels.first)};
  if (!run_.is_recoded) return columns;

  const Index count = round_up(channels.count, kPanel);
  auto* own_sums = reinterpret_cast<int32_t*>(scratch);
  auto* own_scale = reinterpret_cast<float*>(own_sums + count);
  const int32_t step =
      zero_point_as(false, layer.input) - zero_point_as(is_signed_, run_.input_encoding);
  convert_.move_zero_point(sums, sums + row, count, step, own_sums);
  columns.initial_sums = own_sums;
  if (columns.scale == nullptr) return columns;
  // Finite numbers stay finite, so that a sum of 0 cannot become NaN.
  const float ratio = std::min(run_.input_encoding.scale / layer.input.scale, FLT_MAX);
  convert_.rescale(columns.scale, count, ratio, own_scale);
  columns.scale = own_scale;
  return columns;
}

}  // namespace lw
