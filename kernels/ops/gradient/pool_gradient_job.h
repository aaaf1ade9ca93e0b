// A pool's input gradient. A unit takes some channels of one image, and goes through its outputs in
// order, so windows that overlap always add up in the same way.
#pragma once

#include "kernels/ops/gradient/backward_pass.h"
#include "kernels/ops/job.h"

namespace lw {

class PoolGradientJob final : public Job {
 public:
  PoolGradientJob(const Machine& machine, const BackwardPass& pass);
  void run(Index unit, std::byte* scratch) const override;

 private:
  const Kernels& kernels_;
  const BackwardPass& pass_;
  bool is_max_;
  Index unit_channels_ = 0;
  Index image_units_ = 0;
};

}  // namespace lw
