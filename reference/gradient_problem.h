// Backward passes. The float64 gradients come from the forward pass's own rule for where taps fall.
#pragma once

#include "reference/layer_problem.h"

namespace lanewise::reference {

// Of a convolution or a pool, without its epilogue. The output is the input's gradient, and then
// for a convolution the weights' and the bias's.
class GradientProblem final : public Problem {
 public:
  GradientProblem(const LayerCase& layer, Random& random);

  std::string describe() const override { return forward.describe() + " backward"; }
  Tensor initial_output() const override;
  int64_t output_count() const override;
  lw_plan plan(const Context& context) const override;
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  lw_gradient_desc desc_for(float* output, std::span<std::byte> workspace = {}) const;

  LayerProblem forward;
  const LayerCase& shape = forward.shape;
  Tensor output_gradient;

 private:
  Expected of_input(int64_t pixel, int64_t channel) const;
  Expected of_weight(int64_t index) const;
  // The slope of a pool's output against one of its taps.
  double pool_slope(int64_t output_pixel, int64_t tap, int64_t channel) const;

  // Its taps lead from a pixel of the input to those of the output.
  LayerCase mirror_;
};

}  // namespace lanewise::reference
