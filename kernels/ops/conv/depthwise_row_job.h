// Depthwise convolution by rows of outputs, for the common windows that have a sliding kernel.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/job.h"
#include "kernels/tables/window.h"

namespace lw {

class DepthwiseRowJob final : public Job {
 public:
  // WindowJob gives the same bits, so this may depend on the tier and the image.
  static bool applies(const Machine& machine, const LayerRun& run);

  DepthwiseRowJob(const Machine& machine, const LayerRun& run);
  void run(Index unit, std::byte* scratch) const override;

 private:
  const LayerRun& run_;
  DepthwiseRowFn kernel_function_;
  Index rows_;  // Over the whole batch.
  Index unit_rows_;
};

}  // namespace lw
