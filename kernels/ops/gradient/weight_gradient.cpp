#include "kernels/ops/gradient/weight_gradient.h"

#include "kernels/ops/gradient/pixel_blocks.h"

namespace lw {

WeightGradient WeightGradient::of_weights(const BackwardPass& pass) {
  const LayerRun& run = pass.forward;
  const LayerSource& weights = pass.weights;
  WeightGradient problem{run.batch,
                         run.axes,
                         run.layer.groups,
                         run.layer.group_outputs(),
                         run.layer.group_inputs(),
                         pass.output_gradient,
                         pass.input(),
                         {pass.weight_gradient, pass.bias_gradient, weights.output_stride,
                          weights.input_stride, weights.kernel_stride}};
  if (run.layer.is_transposed == 0) return problem;
  for (Axis& axis : problem.axes) std::swap(axis.input, axis.output);
  std::swap(problem.coarse_channels, problem.fine_channels);
  std::swap(problem.coarse, problem.fine);
  std::swap(problem.target.coarse_stride, problem.target.fine_stride);
  problem.target.channel_sums = nullptr;
  return problem;
}

// Each pixel of the output counts as a coarse image.
WeightGradient WeightGradient::of_transposed_bias(const BackwardPass& pass) {
  const LayerRun& run = pass.forward;
  WeightGradient problem{};
  problem.batch = run.output_pixels();
  problem.groups = run.layer.output_channels;
  problem.coarse_channels = problem.fine_channels = 1;
  problem.coarse = pass.output_gradient;
  if (run.layer.is_transposed != 0) problem.target.channel_sums = pass.bias_gradient;
  return problem;
}

Index WeightGradient::shared_bytes() const {
  const Index shares = PixelBlocks(batch, axes, share_floats()).shares();
  return shares == 1 ? 0 : shares * share_floats() * kFloatBytes;
}

}  // namespace lw
