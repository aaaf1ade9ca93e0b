#include "kernels/ops/quantized/int8_matmul_job.h"

#include <cstring>

#include "kernels/ops/quantized/int8_columns.h"

namespace lw {

Int8MatmulJob::Int8MatmulJob(const Machine& machine, const QuantizedGemm& product,
                             const Int8Operand& b)
    : QuantizedGemmJob(machine, product), b_(b), flip_(flip_to(true, b.encoding)) {
  if (product.is_empty()) return;
  panels_ = reserve<uint8_t>(block_columns_ / kPanel * panel_stride_);
  dwords_ = reserve<uint8_t>((block_columns_ + kLineBytes) * kDotDepth);
  initial_sums_ = reserve<int32_t>(block_columns_);
  zero_points_ = reserve<int32_t>(block_columns_);
  scale_ = reserve<float>(block_columns_);
  bias_ = reserve<float>(block_columns_);
}

void Int8MatmulJob::pack_rows(const uint8_t* b, Index columns, std::byte* scratch) const {
  for (Index k = 0; k < product_.k; k += kDotDepth) {
    const uint8_t* rows[kDotDepth];
    for (Index t = 0; t < kDotDepth; ++t)
      rows[t] = k + t < product_.k ? b + (k + t) * b_.stride : nullptr;
    kernels_.convert->interleave(rows, 1, 0, columns, flip_, 0, dwords_.in(scratch));
    kernels_.convert->copy_bytes(dwords_.in(scratch), kLineBytes, divide_up(columns, kPanel),
                                 kLineBytes, 0, panels_.in(scratch) + k * kPanel, panel_stride_);
  }
}

void Int8MatmulJob::pack_columns(const uint8_t* b, Index columns, uint8_t* panels) const {
  const Index whole = product_.k & -kDotDepth;
  std::memset(panels, 0, divide_up(columns, kPanel) * panel_stride_);
  for (Index j = 0; j < columns; ++j, b += b_.stride) {
    uint8_t* target = panels + j / kPanel * panel_stride_ + j % kPanel * kDotDepth;
    kernels_.convert->copy_bytes(b, kDotDepth, whole / kDotDepth, kDotDepth, flip_, target,
                                 kLineBytes);
    for (Index k = whole; k < product_.k; ++k) target[whole * kPanel + k - whole] = b[k] ^ flip_;
  }
}

Columns Int8MatmulJob::find_columns(const Offsets& offsets, Range columns,
                                    std::byte* scratch) const {
  uint8_t* panels = panels_.in(scratch);
  if (product_.k > 0 && b_.is_transposed) {
    pack_columns(b_.data + offsets.b + columns.first * b_.stride, columns.count, panels);
  } else if (product_.k > 0) {
    pack_rows(b_.data + offsets.b + columns.first, columns.count, scratch);
  }

  const Int8Kernels& integer = *kernels_.int8;
  const Outputs& outputs = product_.outputs;
  const lw_encoding& a = product_.inputs.encoding;
  const int32_t a_zero_point = zero_point_as(integer.takes_signed_inputs, a);
  const double unit = outputs.is_folded ? outputs.encoding.scale : 1;
  int32_t* sums = initial_sums_.in(scratch);
  for (Index j = 0; j < round_up(columns.count, kPanel); ++j) {
    if (j % kPanel == 0)
      integer.sum_columns(panels + j / kPanel * panel_stride_, round_up(product_.k, kDotDepth),
                          sums + j);
    sums[j] = static_cast<int32_t>(
        -zero_point_excess(a_zero_point, sums[j], product_.k, b_.zero_point()));
    const bool has_scale = b_.scales != nullptr && j < columns.count;
    const double own = has_scale ? b_.scales[columns.first + j] : 1;
    scale_.in(scratch)[j] = to_factor(double{a.scale} * b_.encoding.scale * own / unit);
    bias_.in(scratch)[j] = 0;
    zero_points_.in(scratch)[j] = b_.zero_point();
  }
  return {panels, sums, product_.inputs.needs_sums ? zero_points_.in(scratch) : nullptr,
          scale_.in(scratch), bias_.in(scratch)};
}

}  // namespace lw
