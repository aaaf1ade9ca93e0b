// Element-wise jobs over strided tensors of bytes.
#pragma once

#include <lanewise/bytes.h>

#include "kernels/ops/tensor/strided_job.h"
#include "kernels/tables/bytes.h"

namespace lw {

using LookupTable = std::array<uint8_t, LW_TABLE_BYTES>;

// Takes each byte through the epilogue's activation, from one encoding to another.
LookupTable activation_table(const Kernels& kernels, const Epilogue& epilogue,
                             const lw_encoding& input, const lw_encoding& output);

class LookupJob final : public StridedJob {
 public:
  LookupJob(const Machine& machine, const StridedLoops& loops, const lw_lookup_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  const ByteKernels& kernels_;
  const lw_lookup_desc& desc_;
};

class ByteBinaryJob final : public StridedJob {
 public:
  // The encodings have their defaults filled in.
  ByteBinaryJob(const Machine& machine, const StridedLoops& loops,
                const lw_binary_bytes_desc& desc);

 private:
  void run_rectangle(const Offsets& start, Index rows, Range columns) const override;

  ByteBinaryFn combine_;
  ByteOperand a_, b_;
  ByteResults outputs_;
};

}  // namespace lw
