#include "kernels/ops/conv/algorithm.h"

#include <cmath>
#include <numeric>

#include "kernels/ops/conv/phases.h"
#include "kernels/ops/conv/winograd_tiles.h"
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

// Without a hint, assume the smallest image that networks give so many channels. What wins there
// also wins on a larger one.
Sizes assumed_size(const Layer& layer, const Sizes& hint) {
  if (volume(hint) > 0) return hint;
  const Index side =
      product(layer.input_channels, layer.output_channels) > Index{256} * 256 ? 7 : 14;
  return {1, side, side};
}

double weight_count(const Layer& layer) {
  return static_cast<double>(layer.input_channels) *
         static_cast<double>(round_up(layer.output_channels, kPanel));
}

double direct_cost(const Layer& layer, const Sizes& size) {
  return 9 * weight_count(layer) * std::max(static_cast<double>(volume(size)), kFetchCost);
}

double winograd_cost(const Layer& layer, const Sizes& size, Index outputs) {
  double tiles = 1;
  for (int axis = 1; axis < kAxes; ++axis) {
    tiles *= static_cast<double>(winograd_tiles(size[axis], layer.axes[axis].dilation, outputs));
  }
  const auto channels = static_cast<double>(round_up(layer.input_channels, kPanel) +
                                            round_up(layer.output_channels, kPanel));
  const double transform_cost = layer.is_int16() ? kInt16TransformCost : kTransformCost;
  return static_cast<double>((outputs + 2) * (outputs + 2)) *
         (weight_count(layer) * std::max(tiles, kFetchCost) + transform_cost * channels * tiles);
}

// Either each phase has too few pixels to repay its weights, or the outputs leave lanes idle.
bool phases_pay(const Layer& layer) {
  const WindowAxis& x = layer.axes[2];
  const Index outputs = layer.output_channels;
  if (!Phases::applies(layer) || x.kernel < x.stride) return false;
  return x.stride >= kLongStride ||
         (outputs % kPanel != 0 && x.stride > 1 &&
          product(x.stride, outputs, Phases(layer).depth()) >= kFewestPhaseProducts);
}

bool filter_counts(const Layer& layer, const WeightIndex& index, const float* weights,
                   Index output) {
  std::array<float, kFewWeightSizes> sizes{};
  auto* end = sizes.begin();
  Index non_zeros = 0;
  float largest = 0;
  bool has_few_sizes = true;
  bool is_on_grid = true;
  bool is_box = true;  // Each input's taps are alike.
  for (Index input = 0; input < layer.input_channels; ++input) {
    if (!has_few_sizes && !is_on_grid && !is_box) return false;
    const float* taps = weights + index.of_output(output) + index.of_input(input);
    for (Index tap = 0; tap < layer.taps(); ++tap) {
      const float weight = taps[index.of_tap(tap)];
      const float size = std::abs(weight);
      largest = std::max(largest, size);
      is_box = is_box && weight == taps[0];
      is_on_grid = is_on_grid && size * kWeightGrid == std::floor(size * kWeightGrid);
      non_zeros += size != 0 ? 1 : 0;
      if (!has_few_sizes || size == 0 || std::find(sizes.begin(), end, size) != end) continue;
      has_few_sizes = end != sizes.end();
      if (has_few_sizes) *end++ = size;
    }
  }
  const bool repeats = has_few_sizes && non_zeros >= 2 * (end - sizes.begin());
  return largest >= kDeadWeight && (repeats || is_on_grid || is_box);
}

}  // namespace

bool int16_pays(const Layer& layer) {
  const Index outputs = layer.group_outputs();
  return layer.group_inputs() >= kFewestInt16Inputs && outputs >= kPanel &&
         product(outputs, layer.taps()) >= kFewestInt16Uses;
}

Algorithm direct_algorithm(const Layer& layer) {
  if (layer.is_int16()) return Algorithm::kInt16;
  const Index inputs = layer.group_inputs();
  const Index outputs = layer.group_outputs();
  if (layer.groups > 1) {
    const bool is_lane_group = inputs == 1 || inputs == 2 || inputs == 4 || inputs == 8;
    if (is_lane_group && inputs == outputs) return Algorithm::kLaneGroups;
    if (inputs == 1 && outputs < kPanel) return Algorithm::kSpread;
  }
  // Each tap is dealt out to the lanes afresh, so it must nearly fill them.
  const bool fills_lanes = inputs >= kPanel * divide_up(outputs, 4);
  if (few_columns_suit_dots(outputs, layer.depth()) && fills_lanes && layer.taps() <= kMaxBlockTaps)
    return Algorithm::kDots;
  return phases_pay(layer) ? Algorithm::kPhases : Algorithm::kPanels;
}

Index int8_groups_to_merge(const Layer& layer) {
  const Index inputs = layer.group_inputs();
  const auto can_merge = [&](Index count) {
    return layer.groups % count == 0 && count * inputs <= kLineBytes &&
           product(count, layer.depth()) <= LW_MAX_INT8_DEPTH;
  };
  const Index most = std::min(kPanel / layer.group_outputs(), kLineBytes / inputs);
  // Only inputs that come in fours are read in place, which repays some spare products.
  const Index step = kDotDepth / std::gcd(inputs, kDotDepth);
  const bool is_narrow = inputs < kPanel && layer.group_outputs() <= kPanel;
  for (Index count = most / step * step; count > 0; count -= step) {
    if (can_merge(count)) return count;
  }
  if (is_narrow && can_merge(step)) return step;
  if (is_narrow && step > 1 && can_merge(layer.groups)) return layer.groups;
  Index count = most;
  while (count > 1 && !can_merge(count)) --count;
  return std::max<Index>(count, 1);
}

bool winograd_applies(const Layer& layer) {
  const auto is_3_by_stride_1 = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1;
  };
  return layer.rank == 2 && layer.groups == 1 && !layer.is_transposed &&
         is_3_by_stride_1(layer.axes[1]) && is_3_by_stride_1(layer.axes[2]);
}

Algorithm winograd_algorithm(const Layer& layer, const Sizes& output_size) {
  const Sizes size = assumed_size(layer, output_size);
  const bool takes_four = winograd_cost(layer, size, 4) < winograd_cost(layer, size, 2);
  if (layer.is_int16()) return takes_four ? Algorithm::kInt16Winograd4 : Algorithm::kInt16Winograd2;
  return takes_four ? Algorithm::kWinograd4 : Algorithm::kWinograd2;
}

Algorithm fastest_algorithm(const Layer& layer, const Sizes& output_size) {
  const Algorithm direct = direct_algorithm(layer);
  if (!winograd_applies(layer) || direct == Algorithm::kDots) return direct;
  const Sizes size = assumed_size(layer, output_size);
  const double cost = std::min(winograd_cost(layer, size, 2), winograd_cost(layer, size, 4));
  return cost < kWinogradMargin * direct_cost(layer, size) ? winograd_algorithm(layer, output_size)
                                                           : direct;
}

bool is_small_for_winograd(const Layer& layer, const Sizes& output_size) {
  return winograd_cost(layer, output_size, layer.winograd_outputs()) >
         kSmallImageMargin * direct_cost(layer, output_size);
}

bool weights_count(const Layer& layer, const LayerSource& source) {
  const WeightIndex index(layer, source);
  for (Index output = 0; output < layer.output_channels; ++output) {
    if (filter_counts(layer, index, static_cast<const float*>(source.weights), output)) return true;
  }
  return false;
}

}  // namespace lw
