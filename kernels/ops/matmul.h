// Chooses how a one-shot product runs. Unlike a layer's, its route may depend on its shape.
#pragma once

#include <utility>

#include "kernels/ops/gemm.h"

namespace lw {

// A vector is the same memory whether it is called a row or a column. This picks the names under
// which the matrix beside it is read along its rows.
inline void straighten_vectors(Gemm& gemm) {
  if (gemm.m == 1 && gemm.a_is_transposed && gemm.a_stride == 1) gemm.a_is_transposed = false;
  if (gemm.n != 1) return;
  if (gemm.b_layout == BLayout::kRows && gemm.b_stride == 1) gemm.b_layout = BLayout::kColumns;
  if (gemm.a_is_transposed && gemm.b_layout == BLayout::kColumns && gemm.c_stride == 1) {
    std::swap(gemm.m, gemm.n);
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.a_stride, gemm.b_stride);
    for (BatchAxis& axis : gemm.batch) std::swap(axis.a, axis.b);
    gemm.a_is_transposed = false;
    gemm.b_layout = BLayout::kRows;
  }
}

// Dot products save transposing B, and fill the lanes that a few columns would leave idle. Each
// ends in a sum across lanes, which a long K must repay.
inline bool prefers_dots(const Gemm& gemm) {
  if (gemm.a_is_transposed || gemm.b_layout != BLayout::kColumns) return false;
  return (gemm.n <= 4 && gemm.k >= 32) || (gemm.m <= 16 && gemm.k >= 32 * gemm.m);
}

// Builds the product's job and returns visit(job).
template <class Visit>
auto with_matmul_job(const Machine& machine, Gemm& gemm, Visit visit) {
  straighten_vectors(gemm);
  if (prefers_dots(gemm))
    return visit(DotGemmJob(machine, gemm, machine.kernels.product->dot_native));
  return visit(TiledGemmJob(machine, gemm));
}

}  // namespace lw
