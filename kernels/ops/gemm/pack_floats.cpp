// Packs f32 weights, for the direct method or transformed for Winograd's.
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

struct Weights : WeightIndex {
  Weights(const Layer& layer, const LayerSource& source)
      : WeightIndex(layer, source), start(static_cast<const float*>(source.weights)) {}

  const float* start;
};

// One panel, or one row of dots, whose rows of K are `width` apart.
void pack_outputs(const Layer& layer, const Weights& weights, Range outputs, Index width,
                  float* target) {
  const float* columns[kPanel];
  for (Index j = 0; j < outputs.count; ++j)
    columns[j] = weights.start + weights.of_output(outputs.first + j);
  const Index inputs = layer.group_inputs();
  const Index lane_mask = layer.algorithm == Algorithm::kLaneGroups ? inputs - 1 : 0;
  for (Index tap = 0; tap < layer.taps(); ++tap) {
    const Index tap_offset = weights.of_tap(tap);
    for (Index input = 0; input < inputs; ++input, target += width) {
      for (Index j = 0; j < outputs.count; ++j) {
        target[j] = columns[j][tap_offset + weights.of_input(input ^ (j & lane_mask))];
      }
    }
  }
}

void pack_direct(const Layer& layer, const Weights& weights, float* target) {
  const Index width = layer.algorithm == Algorithm::kDots ? 1 : kPanel;
  // Only kPanels starts a new panel for each group.
  const Index run =
      layer.algorithm == Algorithm::kPanels ? layer.group_outputs() : layer.output_channels;
  for (Index start = 0; start < layer.output_channels; start += run) {
    for (Index done = 0; done < run; done += width, target += width * layer.depth()) {
      pack_outputs(layer, weights, {start + done, std::min(width, run - done)}, width, target);
    }
  }
}

// Row p evaluates a kernel of three taps at point p, over that point's Lagrange denominator.
using KernelTransform = std::array<std::array<double, 3>, 6>;

constexpr KernelTransform kernel_transform(Index outputs) {
  if (outputs == 2) return {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  constexpr double kPoints[] = {0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
  KernelTransform rows{};
  for (int p = 0; p < 5; ++p) {
    double denominator = 1;
    for (int q = 0; q < 5; ++q) denominator *= q == p ? 1 : kPoints[p] - kPoints[q];
    rows[p] = {1 / denominator, kPoints[p] / denominator, kPoints[p] * kPoints[p] / denominator};
  }
  rows[5] = {0, 0, 1};
  return rows;
}

// Works in double precision, so that each packed weight is rounded once.
void pack_winograd(const Layer& layer, const Weights& weights, float* target) {
  const Index side = layer.winograd_outputs() + 2;
  const KernelTransform transform = kernel_transform(layer.winograd_outputs());
  const Index point_stride = round_up(layer.output_channels, kPanel) * layer.input_channels;
  Index taps[9];
  for (Index tap = 0; tap < 9; ++tap) taps[tap] = weights.of_tap(tap);

  for (Index first = 0; first < layer.output_channels; first += kPanel) {
    const Index count = std::min(kPanel, layer.output_channels - first);
    for (Index input = 0; input < layer.input_channels; ++input, target += kPanel) {
      double kernels[9][kPanel] = {};
      for (Index j = 0; j < count; ++j) {
        const float* kernel =
            weights.start + weights.of_output(first + j) + weights.of_input(input);
        for (Index tap = 0; tap < 9; ++tap) kernels[tap][j] = kernel[taps[tap]];
      }
      for (Index x = 0; x < side; ++x) {
        double column[3][kPanel];
        for (Index y = 0; y < 3; ++y) {
          for (Index j = 0; j < kPanel; ++j) {
            column[y][j] = transform[x][0] * kernels[3 * y][j] +
                           transform[x][1] * kernels[3 * y + 1][j] +
                           transform[x][2] * kernels[3 * y + 2][j];
          }
        }
        for (Index y = 0; y < side; ++y) {
          float* point = target + (x * side + y) * point_stride;
          for (Index j = 0; j < kPanel; ++j) {
            point[j] =
                static_cast<float>(transform[y][0] * column[0][j] + transform[y][1] * column[1][j] +
                                   transform[y][2] * column[2][j]);
          }
        }
      }
    }
  }
}

}  // namespace

void pack_floats(const Layer& layer, const LayerSource& source, std::byte* memory) {
  auto* target = reinterpret_cast<float*>(memory + layer.weights_offset);
  if (layer.is_winograd()) {
    pack_winograd(layer, Weights(layer, source), target);
  } else if (layer.depth() > 0) {
    pack_direct(layer, Weights(layer, source), target);
  }
}

}  // namespace lw
