#include <lanewise/matmul.h>

#include <optional>

#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "api/extent.h"
#include "api/quantization.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/gemm/matmul.h"
#include "kernels/ops/quantized/int8_matmul_job.h"

namespace lw {
namespace {

lw_status read_batch(const lw_matmul_desc& desc, Gemm& gemm) {
  LW_TRY(check_range("batch_rank", desc.batch_rank, 0, 2));
  LW_TRY(check_unused("batch", desc.batch, desc.batch_rank, "batch_rank"));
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
  return (desc.batch_rank | desc.batch[0]) == 0 ? LW_OK : read_batch(desc, gemm);
}

void read_operands(const lw_matmul_desc& desc, Gemm& gemm) {
  gemm.a = static_cast<const float*>(desc.a);
  gemm.b = static_cast<const float*>(desc.b);
  gemm.c = static_cast<float*>(desc.c);
  Epilogue& epilogue = gemm.epilogue;
  if (desc.alpha != nullptr) epilogue.alpha = *desc.alpha;
  if (!is_zero(desc.beta)) {
    epilogue.beta = desc.beta;
    epilogue.residual = gemm.c;
    epilogue.residual_stride = gemm.c_stride;
  }
  if (is_zero(epilogue.alpha) || gemm.k == 0) {
    // An empty sum reads neither A nor B, and -0 is what leaves every beta * C as it is.
    gemm.k = gemm.a_stride = gemm.b_stride = 0;
    gemm.a_is_transposed = false;
    gemm.b_layout = BLayout::kRows;
    gemm.a = gemm.b = gemm.c;
    for (BatchAxis& axis : gemm.batch) axis.a = axis.b = 0;
    epilogue.alpha = !is_zero(desc.beta) ? -1 : 1;
  }
}

lw_status check_memory(const lw_matmul_desc& desc, const Gemm& gemm, bool checks_pointers) {
  const auto extent = [&](const char* name, Elements start, Index rows, Index columns,
                          bool is_transposed, Index stride, Index BatchAxis::*step) {
    const auto& [outer, inner] = gemm.batch;
    return Extent(name, start, is_transposed ? rows : columns,
                  {is_transposed ? columns : rows, stride}, {inner.count, inner.*step},
                  {outer.count, outer.*step});
  };
  // A float product with no terms has replaced A and B.
  const bool is_float = !is_byte(desc.a_encoding);
  const Elements a_start = is_float ? Elements(gemm.a) : Elements(desc.a, 1);
  const Elements b_start = is_float ? Elements(gemm.b) : Elements(desc.b, 1);
  const Extent a =
      extent("a", a_start, gemm.m, gemm.k, gemm.a_is_transposed, gemm.a_stride, &BatchAxis::a);
  const Extent b = extent("b", b_start, gemm.k, gemm.n, gemm.b_layout == BLayout::kColumns,
                          gemm.b_stride, &BatchAxis::b);
  const Extent c = extent("c", {desc.c, element_bytes(desc.c_encoding)}, gemm.m, gemm.n, false,
                          gemm.c_stride, &BatchAxis::c);
  for (const Extent* operand : {&a, &b, &c}) LW_TRY(operand->check_size());
  LW_REQUIRE(desc.batch_rank == 0 || !c.overlaps_itself(),
             "c_batch_stride is {%" PRId64 ", %" PRId64 "}, so the matrices of c overlap",
             desc.c_batch_stride[0], desc.c_batch_stride[1]);
  if (!checks_pointers || gemm.is_empty()) return LW_OK;
  const Extent scales("b_scales", desc.b_scales, desc.b_scales == nullptr ? 0 : gemm.n, {});
  for (const Extent* operand : {&c, &a, &b, &scales}) {
    LW_TRY(operand->check_pointer());
    if (desc.workspace == nullptr) continue;
    LW_TRY(operand->check_apart_from_workspace(desc.workspace, desc.workspace_size));
  }
  LW_TRY(c.check_apart_from(scales));
  LW_TRY(c.check_apart_from(a));
  return c.check_apart_from(b);
}

bool is_all_f32(const lw_matmul_desc& desc) {
  const auto bits = [](const lw_encoding& encoding) {
    return encoding.type | encoding.zero_point | std::bit_cast<int32_t>(encoding.scale);
  };
  return (bits(desc.a_encoding) | bits(desc.b_encoding) | bits(desc.c_encoding)) == 0 &&
         desc.b_scales == nullptr;
}

// The full checks and a job cost more than a tiny product does. This recognises one that is plainly
// valid, and leaves everything else, errors included, to them.
bool run_if_tiny(const lw_context& context, const lw_matmul_desc& desc) {
  constexpr uint64_t kMaxSide = 32;
  constexpr uint64_t kMaxStride = 256;
  const auto m = static_cast<uint64_t>(desc.m);
  const auto n = static_cast<uint64_t>(desc.n);
  const auto k = static_cast<uint64_t>(desc.k);
  const uint64_t a_stride = desc.a_stride == 0 ? k : desc.a_stride;
  const uint64_t b_stride = desc.b_stride == 0 ? n : desc.b_stride;
  const uint64_t c_stride = desc.c_stride == 0 ? n : desc.c_stride;
  const float alpha = desc.alpha == nullptr ? 1 : *desc.alpha;
  if ((desc.transpose_a | desc.transpose_b | desc.batch_rank | desc.batch[0]) != 0 ||
      ((m - 1) | (n - 2) | (n - 1) | (k - 1)) >= kMaxSide ||
      ((a_stride - k) | (b_stride - n) | (c_stride - n)) >= kMaxStride || is_zero(alpha) ||
      desc.workspace != nullptr || desc.workspace_size != 0 || !is_all_f32(desc) ||
      desc.flags > LW_MATMUL_SAME_BITS || is_observed(context)) {
    return false;
  }
  const auto a = reinterpret_cast<uintptr_t>(desc.a);
  const auto b = reinterpret_cast<uintptr_t>(desc.b);
  const auto c = reinterpret_cast<uintptr_t>(desc.c);
  const auto is_clear_of_c = [&](uintptr_t start, uint64_t floats) {
    return start != 0 &&
           (start + floats * sizeof(float) <= c || c + m * c_stride * sizeof(float) <= start);
  };
  if (c == 0 || (a | b | c) % sizeof(float) != 0 || !is_clear_of_c(a, m * a_stride) ||
      !is_clear_of_c(b, k * b_stride)) {
    return false;
  }
  const Segment segment{0, 0, desc.k};
  auto* output = static_cast<float*>(desc.c);
  GemmBlock block;
  block.rows = desc.m;
  block.columns = desc.n;
  block.a.rows.start = static_cast<const float*>(desc.a);
  block.a.rows.stride = static_cast<Index>(a_stride);
  block.a.segments = &segment;
  block.b = static_cast<const float*>(desc.b);
  block.b_stride = static_cast<Index>(b_stride);
  block.b_is_packed = false;
  block.c.rows.start = output;
  block.c.rows.stride = block.c.epilogue.residual_stride = static_cast<Index>(c_stride);
  block.c.epilogue.residual = is_zero(desc.beta) ? nullptr : output;
  block.c.epilogue.alpha = alpha;
  block.c.epilogue.beta = desc.beta;
  // The entry point has set the standard mode, and even reading it again would be felt.
  std::optional<FloatMode> flushing;
  if (context.flushes_to_zero) flushing.emplace(true);
  context.machine.kernels.gemm->multiply(block);
  return true;
}

// `gemm` has the shape and strides.
lw_status read_integers(const lw_matmul_desc& desc, const Gemm& gemm, bool checks_pointers,
                        QuantizedGemm& product, Int8Operand& b) {
  lw_encoding a_encoding;
  lw_encoding c_encoding;
  b = {
      static_cast<const uint8_t*>(desc.b), gemm.b_stride, {}, desc.transpose_b != 0, desc.b_scales};
  LW_TRY(read_encoding("a_encoding", desc.a_encoding, a_encoding));
  LW_TRY(read_encoding("b_encoding", desc.b_encoding, b.encoding));
  LW_TRY(read_encoding("c_encoding", desc.c_encoding, c_encoding));
  LW_REQUIRE(
      is_byte(a_encoding) && is_byte(b.encoding),
      "a_encoding.type is %d and b_encoding.type is %d; unless all is f32, without b_scales, "
      "both must be u8 or s8",
      a_encoding.type, b.encoding.type);
  LW_REQUIRE(desc.alpha == nullptr && is_zero(desc.beta),
             "alpha or beta is set, but an 8-bit product takes neither; use the encodings' scales");
  LW_TRY(check_integer_depth("k", desc.k, b.zero_point() != 0));
  LW_TRY(check_memory(desc, gemm, checks_pointers));
  if (checks_pointers && !gemm.is_empty() && is_byte(c_encoding))
    LW_TRY(check_finite("b_scales", desc.b_scales, desc.n));
  product = {
      gemm,
      Algorithm::kInt8,
      {WeightType::kS8},
      {desc.a, gemm.a_stride, a_encoding, gemm.a_is_transposed, nullptr, b.zero_point() != 0},
      {desc.c, gemm.c_stride, c_encoding, nullptr, {}, {}, is_byte(c_encoding)}};
  if (desc.k == 0) {
    product.inputs.stride = 0;
    for (BatchAxis& axis : product.batch) axis.a = 0;
  }
  return LW_OK;
}

// Checks a product, and returns visit(context, job).
template <class Visit>
lw_status with_checked_job(const lw_context* context, const lw_matmul_desc* desc,
                           bool checks_pointers, Visit visit) {
  LW_TRY(check_flags(desc->flags, LW_MATMUL_SAME_BITS));
  Gemm gemm;
  LW_TRY(read_shape(*desc, gemm));
  if (!is_all_f32(*desc)) {
    QuantizedGemm product;
    Int8Operand b;
    LW_TRY(read_integers(*desc, gemm, checks_pointers, product, b));
    return visit(*context, Int8MatmulJob(context->machine, product, b));
  }
  read_operands(*desc, gemm);
  LW_TRY(check_memory(*desc, gemm, checks_pointers));
  return with_matmul_job(context->machine, gemm, (desc->flags & LW_MATMUL_SAME_BITS) != 0,
                         [&](const Job& job) { return visit(*context, job); });
}

[[gnu::noinline]] lw_status check_and_run(const lw_context* context, const lw_matmul_desc* desc) {
  return with_checked_job(context, desc, true, [&](const lw_context& resolved, const Job& job) {
    return execute_call(resolved, job, {desc->workspace, desc->workspace_size}, [&] {
      // Afresh, since choosing a kernel may have swapped the operands.
      Gemm given;
      read_shape(*desc, given);
      return describe_call(*desc, given, {given.a_stride, given.b_stride, given.c_stride});
    });
  });
}

}  // namespace
}  // namespace lw

lw_status lw_matmul(const lw_context* context, const lw_matmul_desc* desc) {
  lw::Entry<lw_matmul_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  return lw::run_if_tiny(*context, *desc) ? LW_OK : lw::check_and_run(context, desc);
}

lw_status lw_matmul_plan(const lw_context* context, const lw_matmul_desc* desc, lw_plan* plan) {
  using namespace lw;
  Result<lw_plan> result;
  LW_TRY(result.open("plan", plan));
  Entry<lw_matmul_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  return with_checked_job(context, desc, false, [&](const lw_context&, const Job& job) {
    describe(job, *result);
    return result.commit();
  });
}
