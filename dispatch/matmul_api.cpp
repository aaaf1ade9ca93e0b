#include <lanewise/matmul.h>

#include "dispatch/checks.h"
#include "dispatch/execute.h"
#include "dispatch/extent.h"
#include "kernels/ops/matmul.h"

namespace lw {
namespace {

lw_status read_batch(const lw_matmul_desc& desc, Gemm& gemm) {
  LW_TRY(check_range("batch_rank", desc.batch_rank, 0, 2));
  bool c_is_packed = true;
  for (int i = 0; i < desc.batch_rank; ++i) {
    LW_TRY(check_entry("batch", desc.batch, i, 0));
    LW_TRY(check_entry("a_batch_stride", desc.a_batch_stride, i, 0));
    LW_TRY(check_entry("b_batch_stride", desc.b_batch_stride, i, 0));
    LW_TRY(check_entry("c_batch_stride", desc.c_batch_stride, i, 0));
    gemm.batch[i] = {desc.batch[i], desc.a_batch_stride[i], desc.b_batch_stride[i],
                     desc.c_batch_stride[i]};
    c_is_packed = c_is_packed && desc.c_batch_stride[i] == 0;
  }
  LW_REQUIRE(product(gemm.batch[0].count, gemm.batch[1].count) <= kMaxElements,
             "batch is too large: its sizes overflow");
  if (c_is_packed) {
    gemm.batch[1].c = product(gemm.m, gemm.c_stride);
    gemm.batch[0].c = product(gemm.batch[1].count, gemm.batch[1].c);
  }
  return LW_OK;
}

lw_status read_shape(const lw_matmul_desc& desc, Gemm& gemm) {
  LW_TRY(check_range("m", gemm.m = desc.m, 0));
  LW_TRY(check_range("n", gemm.n = desc.n, 0));
  LW_TRY(check_range("k", gemm.k = desc.k, 0));
  gemm.a_is_transposed = desc.transpose_a != 0;
  gemm.b_layout = desc.transpose_b != 0 ? BLayout::kColumns : BLayout::kRows;
  LW_TRY(resolve_stride("a_stride", desc.a_stride, gemm.a_is_transposed ? desc.m : desc.k,
                        gemm.a_stride));
  LW_TRY(resolve_stride("b_stride", desc.b_stride, desc.transpose_b != 0 ? desc.k : desc.n,
                        gemm.b_stride));
  LW_TRY(resolve_stride("c_stride", desc.c_stride, desc.n, gemm.c_stride));
  return desc.batch_rank == 0 ? LW_OK : read_batch(desc, gemm);
}

void read_operands(const lw_matmul_desc& desc, Gemm& gemm) {
  gemm.a = static_cast<const float*>(desc.a);
  gemm.b = static_cast<const float*>(desc.b);
  gemm.c = static_cast<float*>(desc.c);
  Epilogue& epilogue = gemm.epilogue;
  if (desc.alpha != nullptr) epilogue.alpha = *desc.alpha;
  if (desc.beta != 0) {
    epilogue.beta = desc.beta;
    epilogue.residual = gemm.c;
    epilogue.residual_stride = gemm.c_stride;
  }
  if (epilogue.alpha == 0 || gemm.k == 0) {
    // An empty sum reads neither A nor B, and -0 is what leaves every beta * C as it is.
    gemm.k = gemm.a_stride = gemm.b_stride = 0;
    gemm.a_is_transposed = false;
    gemm.b_layout = BLayout::kRows;
    gemm.a = gemm.b = gemm.c;
    for (BatchAxis& axis : gemm.batch) axis.a = axis.b = 0;
    epilogue.alpha = desc.beta != 0 ? -1 : 1;
  }
}

lw_status check_memory(const lw_matmul_desc& desc, const Gemm& gemm, bool checks_pointers) {
  const auto extent = [&](const char* name, const void* start, Index rows, Index columns,
                          bool is_transposed, Index stride, Index BatchAxis::*step) {
    const auto& [outer, inner] = gemm.batch;
    return Extent(name, start, is_transposed ? rows : columns,
                  {is_transposed ? columns : rows, stride}, {inner.count, inner.*step},
                  {outer.count, outer.*step});
  };
  const Extent a =
      extent("a", gemm.a, gemm.m, gemm.k, gemm.a_is_transposed, gemm.a_stride, &BatchAxis::a);
  const Extent b = extent("b", gemm.b, gemm.k, gemm.n, gemm.b_layout == BLayout::kColumns,
                          gemm.b_stride, &BatchAxis::b);
  const Extent c = extent("c", gemm.c, gemm.m, gemm.n, false, gemm.c_stride, &BatchAxis::c);
  for (const Extent* operand : {&a, &b, &c}) LW_TRY(operand->check_size());
  LW_REQUIRE(desc.batch_rank == 0 || !c.overlaps_itself(),
             "c_batch_stride is {%" PRId64 ", %" PRId64 "}, so the matrices of c overlap",
             desc.c_batch_stride[0], desc.c_batch_stride[1]);
  if (!checks_pointers || gemm.is_empty()) return LW_OK;
  for (const Extent* operand : {&c, &a, &b}) {
    LW_TRY(operand->check_pointer());
    if (desc.workspace == nullptr) continue;
    LW_TRY(operand->check_apart_from_workspace(desc.workspace, desc.workspace_size));
  }
  LW_TRY(c.check_apart_from(a));
  return c.check_apart_from(b);
}

lw_status prepare(const lw_context*& context, const lw_matmul_desc* desc, bool checks_pointers,
                  Gemm& gemm) {
  LW_TRY(check_descriptor("desc", desc));
  LW_TRY(resolve(context));
  LW_TRY(read_shape(*desc, gemm));
  read_operands(*desc, gemm);
  return check_memory(*desc, gemm, checks_pointers);
}

}  // namespace
}  // namespace lw

lw_status lw_matmul(const lw_context* context, const lw_matmul_desc* desc) {
  using namespace lw;
  Gemm gemm;
  LW_TRY(prepare(context, desc, true, gemm));
  return with_matmul_job(context->machine, gemm, [&](const Job& job) {
    return execute(*context, job, {desc->workspace, desc->workspace_size});
  });
}

lw_status lw_matmul_plan(const lw_context* context, const lw_matmul_desc* desc, lw_plan* plan) {
  using namespace lw;
  LW_TRY(check_result("plan", plan));
  Gemm gemm;
  LW_TRY(prepare(context, desc, false, gemm));
  with_matmul_job(context->machine, gemm, [&](const Job& job) { describe(job, *plan); });
  std::ranges::fill(plan->output_size, 0);
  return LW_OK;
}
