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
  if (gemm.b_layout != BLayout::kColumns || gemm.c_stride != 1) return;
  // As its own transpose, so that the matrix is B, which kernels know how to stream.
  std::swap(gemm.m, gemm.n);
  std::swap(gemm.a, gemm.b);
  std::swap(gemm.a_stride, gemm.b_stride);
  for (BatchAxis& axis : gemm.batch) std::swap(axis.a, axis.b);
  gemm.b_layout = gemm.a_is_transposed ? BLayout::kRows : BLayout::kColumns;
  gemm.a_is_transposed = false;
}

inline bool prefers_dots(const Gemm& gemm) {
  constexpr Index kMaxTransposedFloats = Index{128} * 1024;
  if (gemm.a_is_transposed) return false;
  if (gemm.b_layout == BLayout::kRows) {
    return few_columns_suit_dots(gemm.n, gemm.k) && gemm.m >= 16 &&
           gemm.n * gemm.k <= kMaxTransposedFloats;
  }
  // With few rows, dots save transposing B.
  return few_columns_suit_dots(gemm.n, gemm.k) || (gemm.m <= 16 && gemm.k >= 32 * gemm.m);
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
