// Jobs over strided tensors. In their loops, `a` is the input, `b` the other input and `c` the
// output.
#pragma once

#include <lanewise/elementwise.h>
#include <lanewise/normalize.h>

#include "kernels/ops/tensor/strided_job.h"
#include "kernels/tables/convert.h"
#include "kernels/tables/math.h"

namespace lw {

class CopyJob final : public StridedJob {
 public:
  CopyJob(const Machine& machine, const StridedLoops& loops, const void* input, void* output,
          int32_t type = LW_TYPE_F32);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;
  void interleave_planes(const uint8_t* from, Index pixels, uint8_t* to) const;

  CopyFn transpose_ = nullptr;
  decltype(MathKernels::copy_rows) copy_rows_ = nullptr;
  decltype(ConvertKernels::interleave) interleave_ = nullptr;
  const std::byte* input_;
  std::byte* output_;
  Index bytes_;
};

class BinaryJob final : public StridedJob {
 public:
  BinaryJob(const Machine& machine, const StridedLoops& loops, const lw_binary_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const lw_binary_desc& desc_;
  BinaryFn combine_;
  Epilogue epilogue_;
};

class ScaleShiftJob final : public StridedJob {
 public:
  ScaleShiftJob(const Machine& machine, const StridedLoops& loops, const lw_scale_shift_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const lw_scale_shift_desc& desc_;
  const RowKernels& kernels_;
  Epilogue epilogue_;
};

class SoftmaxJob final : public StridedJob {
 public:
  SoftmaxJob(const Machine& machine, const StridedLoops& loops, const lw_softmax_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const lw_softmax_desc& desc_;
  const RowKernels& kernels_;
};

class NormJob final : public StridedJob {
 public:
  NormJob(const Machine& machine, const StridedLoops& loops, const lw_norm_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const lw_norm_desc& desc_;
  const RowKernels& kernels_;
};

// What a softmax multiplies its weights by. Where all are zero, they stay so.
inline float inverse_total(const RunningSoftmax& softmax) {
  return softmax.total == 0 ? 0 : 1 / softmax.total;
}

}  // namespace lw
