// Depthwise convolution, for the common windows that have a sliding kernel. With a channel
// multiplier, a unit first copies its inputs with each channel repeated.
#pragma once

#include "kernels/ops/conv/box.h"
#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/job.h"
#include "kernels/tables/window.h"

namespace lw {

class DepthwiseJob final : public Job {
 public:
  // WindowJob gives the same bits, so this may depend on the tier and the image.
  static bool applies(const LayerRun& run);

  DepthwiseJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  void cut();
  void spread(DepthwiseBlock& block, float* target) const;

  const LayerRun& run_;
  const WindowKernels& kernels_;
  Index multiplier_;
  Index channel_granule_;  // A unit must start a panel and an input channel.
  Index channel_step_ = 0;
  // Images, rows, pixels and channels.
  Shape whole_;
  Shape unit_ = {};
  Buffer<float> spread_;
};

}  // namespace lw
