#include "adapters/blas/product.h"

#include <lanewise/cpu.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace lanewise::blas {
namespace {

// Never destroyed, since another thread may be computing at exit. The library is not unloaded.
constinit std::atomic<lw_context*> shared_context = nullptr;

const char* best_isa() {
  lw_isa_info isa{};
  isa.struct_size = sizeof isa;
  for (int64_t i = lw_isa_count() - 1; i >= 0; --i) {
    if (lw_isa_query(i, &isa) == LW_OK && isa.missing == nullptr) break;
  }
  return isa.name;
}

// joblib and Dask hold each worker's BLAS to its share through OpenMP's variable, which may be a
// list. It is not ours to refuse, so a bad value gives 0, the library's default.
int64_t openmp_threads() {
  const char* own = std::getenv("LANEWISE_THREADS");
  const char* text = std::getenv("OMP_NUM_THREADS");
  if ((own != nullptr && *own != '\0') || text == nullptr) return 0;
  return std::clamp<int64_t>(std::strtoll(text, nullptr, 10), 0, LW_MAX_THREADS);
}

// Null, which is the calling thread alone, while there is no memory for it.
[[gnu::noinline]] const lw_context* create_context() {
  lw_context_desc desc{};
  desc.struct_size = sizeof desc;
  desc.threads = openmp_threads();
  desc.flags = LW_CONTEXT_LAZY_THREADS;
  lw_context* created = nullptr;
  lw_status status = lw_context_create(&desc, &created);
  if (status != LW_OK && status != LW_OUT_OF_MEMORY) {
    std::fprintf(stderr, "lanewise: %s\n", lw_last_error());
    desc.threads = 1;
    if (lw_context_isa(nullptr) == nullptr) desc.isa = best_isa();
    status = lw_context_create(&desc, &created);
  }
  lw_context* earlier = nullptr;
  if (status != LW_OK || shared_context.compare_exchange_strong(earlier, created)) return created;
  lw_context_destroy(created);
  return earlier;
}

constexpr int64_t kSide = 32;

// Leaves alpha * A * B for one block of C in `sums`.
bool sum_block(const lw_context* context, const lw_matmul_desc& whole, int64_t row, int64_t column,
               float* sums) {
  lw_matmul_desc part = whole;
  part.m = std::min(kSide, whole.m - row);
  part.n = std::min(kSide, whole.n - column);
  part.c = sums;
  part.c_stride = kSide;
  part.beta = 1;
  double totals[kSide * kSide] = {};
  for (int64_t k = 0; k < whole.k && *whole.alpha != 0; k += kSide) {
    part.k = std::min(kSide, whole.k - k);
    part.a = static_cast<const float*>(whole.a) +
             (whole.transpose_a != 0 ? k * whole.a_stride + row : row * whole.a_stride + k);
    part.b = static_cast<const float*>(whole.b) +
             (whole.transpose_b != 0 ? column * whole.b_stride + k : k * whole.b_stride + column);
    if (lw_matmul(context, &part) != LW_OK) return false;
    if (whole.k <= kMostPlainTerms || (k + kSide) % kLongSumBlock != 0) continue;
    for (int64_t i = 0; i < kSide * kSide; ++i) totals[i] += std::exchange(sums[i], 0.0F);
  }
  for (int64_t i = 0; i < kSide * kSide; ++i) sums[i] = static_cast<float>(totals[i] + sums[i]);
  return true;
}

// Blocks this small need no allocation. They pass through the stack, which also serves views of one
// array that the library cannot prove to be apart.
[[gnu::noinline]] void multiply_in_blocks(const lw_context* context, const lw_matmul_desc& desc) {
  for (int64_t row = 0; row < desc.m; row += kSide) {
    for (int64_t column = 0; column < desc.n; column += kSide) {
      float sums[kSide * kSide] = {};
      if (desc.c == nullptr || !sum_block(context, desc, row, column, sums)) {
        std::fprintf(stderr, "lanewise: cannot multiply: %s\n", lw_last_error());
        return;
      }
      for (int64_t i = 0; i < std::min(kSide, desc.m - row); ++i) {
        float* c = static_cast<float*>(desc.c) + (row + i) * desc.c_stride + column;
        for (int64_t j = 0; j < std::min(kSide, desc.n - column); ++j) {
          c[j] = sums[i * kSide + j] + (desc.beta == 0 ? 0 : desc.beta * c[j]);
        }
      }
    }
  }
}

}  // namespace

void multiply(const lw_matmul_desc& desc) {
  const lw_context* context = shared_context.load(std::memory_order_acquire);
  if (context == nullptr) context = create_context();
  const lw_status status = lw_matmul(context, &desc);
  // LANEWISE_CHECK_FINITE has said why, and BLAS has no other way to stop its caller.
  if (status == LW_NOT_FINITE) std::abort();
  if (status != LW_OK) multiply_in_blocks(context, desc);
}

}  // namespace lanewise::blas
