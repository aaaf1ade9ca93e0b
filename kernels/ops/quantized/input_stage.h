// Brings rows of A into the form that a kernel reads: where they lie if that will do, and otherwise
// copied, gathered from a convolution's windows, or quantised.
#pragma once

#include <cstddef>

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/quantized/encoding.h"
#include "kernels/tables/int8.h"
#include "kernels/tables/tier.h"

namespace lw {

struct Inputs {
  const void* data;
  Index stride;
  lw_encoding encoding;
  bool is_transposed;
  const LayerRun* windows;  // If set, a row is the window of one of this run's output pixels.
  bool needs_sums;          // Of each row's bytes, for weights that have zero points.
};

// The arrays have an entry for each row, or are null.
struct StagedRows {
  const uint8_t* a;
  Index stride;
  const float* scales;
  const int32_t* terms;
  const int32_t* sums;
  const float*
      units;  // Set if a row is so large that its scales had to be divided by one of these.
};

class InputStage {
 public:
  InputStage(const Kernels& kernels, const Inputs& inputs, Algorithm algorithm, Index k,
             Index depth_step, bool keeps_bytes);

  Index row_bytes() const { return stride_; }
  Index scratch_bytes(Index rows) const;
  // From the start of a row to term k, a multiple of kBlockDepth.
  Index offset_of(Index k) const;

  // `offset` is that of the matrix or group, in elements.
  StagedRows stage(Index offset, Range rows, std::byte* scratch) const;

 private:
  void copy_rows(Index offset, Range rows, uint8_t* target, Span* spans) const;
  void gather_windows(const uint8_t* input, Range rows, uint8_t* target, Span* spans) const;
  void gather_span(const uint8_t* image, const std::array<Span, kAxes>& spans,
                   uint8_t* target) const;

  const ConvertKernels& convert_;
  const Int8Kernels& int8_;
  const Inputs& inputs_;
  Algorithm algorithm_;
  Index k_;
  Index depth_;  // With its padding.
  Index stride_;
  uint8_t flip_;
  bool widens_;
  bool is_in_place_;
  std::array<Steps, kAxes> steps_ = {};
};

}  // namespace lw
