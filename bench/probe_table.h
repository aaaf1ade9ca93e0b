// The two ceilings of a roofline, each compiled for every tier.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

struct ProbeKernels {
  // Runs multiply-adds that wait for nothing, and returns how many operations that was.
  Index (*compute)(Index steps, float* result);
  Index (*compute_bytes)(Index steps, float* result);
  Index (*compute_int16)(Index steps, float* result);
  // Reads `count` floats, a multiple of kProbeGranule, as `streams` sequences side by side.
  void (*read)(const float* data, Index count, Index streams, float* result);
};

constexpr Index kProbeGranule = 2048;

}  // namespace lw
