// A one-shot 8-bit product, which packs each block of B's columns as it comes to it.
#pragma once

#include "kernels/ops/quantized/quantized_gemm_job.h"

namespace lw {

struct Int8Operand {
  const uint8_t* data;
  Index stride;
  lw_encoding encoding;
  bool is_transposed;
  const float* scales;  // For each column, or null.

  // As s8, which is how it is packed.
  int32_t zero_point() const { return zero_point_as(true, encoding); }
};

class Int8MatmulJob final : public QuantizedGemmJob {
 public:
  Int8MatmulJob(const Machine& machine, const QuantizedGemm& product, const Int8Operand& b);

 private:
  Columns find_columns(const Offsets& offsets, Range columns, std::byte* scratch) const override;
  void pack_rows(const uint8_t* b, Index columns, std::byte* scratch) const;
  void pack_columns(const uint8_t* b, Index columns, uint8_t* panels) const;

  const Int8Operand& b_;
  uint8_t flip_;
  Buffer<uint8_t> panels_;
  Buffer<uint8_t> dwords_;
  Buffer<int32_t> initial_sums_;
  Buffer<int32_t> zero_points_;
  Buffer<float> scale_;
  Buffer<float> bias_;
};

}  // namespace lw
