// Dense layers and pointwise convolutions in 16-bit fixed point.
//
// A unit converts its rows of A, as deep as one cache block of B, and passes them over each such
// block among its columns. If K is deeper, the totals wait in scratch memory.
#pragma once

#include "kernels/ops/gemm/gemm_job.h"
#include "kernels/ops/quantized/int16_blocks.h"

namespace lw {

class Int16GemmJob final : public GemmJob {
 public:
  Int16GemmJob(const Machine& machine, const Gemm& gemm);
  void run(Index unit, std::byte* scratch) const override;

 private:
  void run_stage(const Rectangle& place, Range blocks, std::byte* scratch) const;

  const Int16Kernels& int16_;
  Int16Blocks blocks_;
  Index stage_blocks_ = 0;  // Those that are converted together.
  Index block_columns_ = 0;
  bool prefetches_b_ = false;
  bool prefetches_a_ = false;
  bool prefetches_c_ = false;
  Buffer<Segment> segments_;
  Buffer<float> codes_;
  Buffer<float> partial_;
};

}  // namespace lw
