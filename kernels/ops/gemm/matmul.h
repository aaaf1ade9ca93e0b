// Chooses how a one-shot product runs. Unlike a layer's, its kernel may depend on its shape.
#pragma once

#include <utility>

#include "kernels/ops/gemm/gemm_job.h"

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
  if (gemm.a_is_transposed) return false;
  const bool is_narrow = few_columns_suit_dots(gemm.n, gemm.k);
  return gemm.b_layout == BLayout::kRows ? is_narrow && repays_transposing(gemm.m, gemm.n, gemm.k)
                                         : is_narrow || few_rows_suit_dots(gemm.m, gemm.k);
}

// Builds the product's job and returns visit(job). Tiles have the same bits however they are fed.
template <class Visit>
auto with_matmul_job(const Machine& machine, Gemm& gemm, bool keeps_to_tiles, Visit visit) {
  straighten_vectors(gemm);
  if (!keeps_to_tiles && prefers_dots(gemm))
    return visit(DotGemmJob(machine, gemm, machine.kernels.gemm->dot_native));
  return visit(TiledGemmJob(machine, gemm));
}

}  // namespace lw
