// Picks the job for a weight's gradient.
#pragma once

#include "kernels/ops/gradient/depthwise_gradient_job.h"
#include "kernels/ops/gradient/patch_gradient_job.h"
#include "kernels/ops/gradient/tap_gradient_job.h"
#include "kernels/ops/layer_job.h"

namespace lw {

// Builds the job, and calls visit(job). To run, it needs shared_bytes() that start a cache line.
inline void with_weight_gradient_job(const Machine& machine, const WeightGradient& problem,
                                     std::byte* shared, JobVisitor visit) {
  auto* shares = reinterpret_cast<float*>(shared);
  if (problem.fine_channels >= kFewestTapChannels)
    return visit(TapGradientJob(machine, problem, shares));
  if (problem.fine_channels == 1 && problem.coarse_channels == 1 && problem.groups > 1)
    return visit(DepthwiseGradientJob(machine, problem, shares));
  return visit(PatchGradientJob(machine, problem, shares));
}

}  // namespace lw
