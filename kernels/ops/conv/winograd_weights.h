// Winograd's transform of the weights. It works in double precision, so that each is rounded once.
#pragma once

#include "kernels/ops/weight_index.h"
#include "kernels/tables/winograd.h"

namespace lw {

class WinogradWeights {
 public:
  WinogradWeights(const Layer& layer, const WeightIndex& index, const float* weights)
      : layer_(layer),
        index_(index),
        weights_(weights),
        matrix_(matrix_for(layer.winograd_outputs())) {
    for (Index tap = 0; tap < 9; ++tap) taps_[tap] = index.of_tap(tap);
  }

  // Calls take(point, column, weight) for one input of a whole panel. Points go by columns.
  template <class Take>
  void transform(Index panel, Index input, Take take) const {
    const Range outputs = piece(panel, kPanel, layer_.output_channels);
    const Index side = layer_.winograd_outputs() + 2;
    double kernels[9][kPanel] = {};
    for (Index j = 0; j < outputs.count; ++j) {
      const float* kernel = weights_ + index_.of_output(outputs.first + j) + index_.of_input(input);
      for (Index tap = 0; tap < 9; ++tap) kernels[tap][j] = kernel[taps_[tap]];
    }
    for (Index x = 0; x < side; ++x) {
      double column[3][kPanel];
      for (Index y = 0; y < 3; ++y) {
        for (Index j = 0; j < kPanel; ++j)
          column[y][j] =
              evaluate(x, kernels[3 * y][j], kernels[3 * y + 1][j], kernels[3 * y + 2][j]);
      }
      for (Index y = 0; y < side; ++y) {
        for (Index j = 0; j < kPanel; ++j)
          take(x * side + y, j, evaluate(y, column[0][j], column[1][j], column[2][j]));
      }
    }
  }

 private:
  // Row p evaluates a kernel of three taps at point p, over that point's Lagrange denominator.
  using Coefficients = std::array<std::array<double, 3>, 6>;

  static constexpr Coefficients matrix_for(Index outputs) {
    if (outputs == 2) return {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
    constexpr double kPoints[] = {0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
    Coefficients rows{};
    for (int p = 0; p < 5; ++p) {
      double denominator = 1;
      for (int q = 0; q < 5; ++q) denominator *= q == p ? 1 : kPoints[p] - kPoints[q];
      rows[p] = {1 / denominator, kPoints[p] / denominator, kPoints[p] * kPoints[p] / denominator};
    }
    rows[5] = {0, 0, 1};
    return rows;
  }

  double evaluate(Index point, double a, double b, double c) const {
    return matrix_[point][0] * a + matrix_[point][1] * b + matrix_[point][2] * c;
  }

  const Layer& layer_;
  const WeightIndex& index_;
  const float* weights_;
  Coefficients matrix_;
  Index taps_[9];
};

}  // namespace lw
