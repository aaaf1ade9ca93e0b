// Jobs along one axis. Their descriptors have been checked, and their tensors have all their
// strides and are broadcast.
#pragma once

#include <lanewise/axis.h>

#include <span>

#include "kernels/ops/tensor/strided_job.h"
#include "kernels/tables/bytes.h"

namespace lw {

// Its loops cover the outputs: `a` is the input, `b` the centre and `c` the output.
class ReduceJob final : public StridedJob {
 public:
  ReduceJob(const Machine& machine, const StridedLoops& loops, const lw_reduce_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;
  void reduce_floats(const Offsets& start, Index count) const;
  int64_t reduce_integers(const int64_t* terms) const;

  const lw_reduce_desc& desc_;
  const Index terms_, term_stride_;
  ReduceFn reduce_;
};

// Its loops cover the other axes. A unit works out the taps of some places along the axis once, and
// applies them to many lines.
class ResizeJob final : public Job {
 public:
  ResizeJob(const Machine& machine, const StridedLoops& loops, const lw_resize_desc& desc);
  void run(Index unit, std::byte* scratch) const override;

 private:
  float place_of(Index output) const;
  Taps taps_of(Index output) const;
  // The first input and output are so many elements on.
  void blend_bytes(Index input, std::span<const Taps> taps, Index output) const;

  const lw_resize_desc& desc_;
  const ByteKernels& bytes_;
  const Index inputs_, outputs_;
  const float scale_;
  StridedLoops loops_;
  BlendFn blend_;
  Index lines_ = 0;
  Index unit_lines_ = 1, unit_outputs_ = 1;
};

// Its loops cover the tensor that is not indexed. Along the axis, the other has stride 0 in them,
// and `stride` for each step of an index. `b` is the indices.
class IndexJob final : public StridedJob {
 public:
  IndexJob(const Machine& machine, const StridedLoops& loops, const lw_index_desc& desc,
           bool scatters);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const lw_index_desc& desc_;
  const Index size_;
  const Index input_step_, output_step_;  // For each step of an index. One of them is 0.
};

}  // namespace lw
