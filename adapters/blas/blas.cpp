// sgemm and sgemv, with 32-bit integers. Everything is restated in Fortran's terms first, since a
// row-major matrix is its column-major transpose and xerbla numbers arguments as Fortran does.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "adapters/blas/product.h"

// The program's or its BLAS's handler, if there is one.
extern "C" [[gnu::weak]] LW_API void xerbla_(const char* routine, const int* position,
                                             size_t length);

namespace lanewise::blas {
namespace {

constexpr int kRowMajor = 101;
constexpr int kColumnMajor = 102;

enum class Form { kPlain, kTransposed, kInvalid };

Form from_letter(char letter) {
  const char lower = static_cast<char>(letter | ' ');
  if (lower == 'n') return Form::kPlain;
  return lower == 't' || lower == 'c' ? Form::kTransposed : Form::kInvalid;
}

Form from_cblas(int code) {
  if (code == 111) return Form::kPlain;
  return code == 112 || code == 113 ? Form::kTransposed : Form::kInvalid;
}

// Position 0 is CBLAS's layout.
[[gnu::cold]] void report(const char* routine, int position) {
  if (xerbla_ != nullptr) return xerbla_(routine, &position, 6);
  std::fprintf(stderr, "lanewise: argument %d of %.5s has an illegal value\n", position, routine);
}

[[gnu::always_inline]] inline void gemm(Form a_form, Form b_form, int m, int n, int k, float alpha,
                                        const float* a, int lda, const float* b, int ldb,
                                        float beta, float* c, int ldc) {
  if (a_form == Form::kInvalid) return report("SGEMM ", 1);
  if (b_form == Form::kInvalid) return report("SGEMM ", 2);
  if (m < 0) return report("SGEMM ", 3);
  if (n < 0) return report("SGEMM ", 4);
  if (k < 0) return report("SGEMM ", 5);
  if (lda < std::max(1, a_form == Form::kPlain ? m : k)) return report("SGEMM ", 8);
  if (ldb < std::max(1, b_form == Form::kPlain ? k : n)) return report("SGEMM ", 10);
  if (ldc < std::max(1, m)) return report("SGEMM ", 13);
  static_assert(sizeof(void*) != 8 || sizeof(lw_matmul_desc) == 240, "set the new fields below");
  // Field by field, as clearing the whole of it first would cost as much as a tiny product.
  lw_matmul_desc desc;
  desc.struct_size = sizeof desc;
  desc.m = n;
  desc.n = m;
  desc.k = k;
  desc.a = b;
  desc.b = a;
  desc.c = c;
  desc.a_stride = ldb;
  desc.b_stride = lda;
  desc.c_stride = ldc;
  desc.transpose_a = b_form == Form::kTransposed ? 1 : 0;
  desc.transpose_b = a_form == Form::kTransposed ? 1 : 0;
  desc.alpha = &alpha;
  desc.beta = beta;
  desc.batch_rank = 0;
  desc.batch[0] = 0;
  desc.a_encoding = desc.b_encoding = desc.c_encoding = {};
  desc.b_scales = nullptr;
  desc.workspace = nullptr;
  desc.workspace_size = 0;
  desc.flags = 0;
  multiply(desc);
}

// A vector whose step may be negative, in which case it starts at its far end.
template <class T>
struct Strided {
  T* start;
  int64_t length;
  int64_t step;

  T& operator[](int64_t i) const { return start[(step < 0 ? i + 1 - length : i) * step]; }
};

// The kernels want vectors without gaps, so these pass through the stack in pieces.
void strided_gemv(Form form, float alpha, const float* a, int lda, Strided<const float> x,
                  float beta, Strided<float> y) {
  constexpr int64_t kPiece = 1024;
  float x_piece[kPiece];
  float y_piece[kPiece];
  double totals[kPiece];
  const bool is_long = x.length > kMostPlainTerms;
  const int64_t step = is_long ? kLongSumBlock : kPiece;
  for (int64_t row = 0; row < y.length; row += kPiece) {
    const auto rows = static_cast<int>(std::min(kPiece, y.length - row));
    for (int i = 0; i < rows && beta != 0; ++i) y_piece[i] = y[row + i];
    std::fill_n(totals, is_long ? rows : 0, 0);
    for (int64_t k = 0; k < x.length; k += step) {
      const auto depth = static_cast<int>(std::min(step, x.length - k));
      for (int i = 0; i < depth && alpha != 0; ++i) x_piece[i] = x[k + i];
      const float* corner = a + (form == Form::kPlain ? k * lda + row : row * lda + k);
      gemm(form, Form::kPlain, rows, 1, depth, alpha, corner, lda, x_piece, depth,
           k == 0 ? beta : 1, y_piece, rows);
      for (int i = 0; i < rows && is_long; ++i) totals[i] += std::exchange(y_piece[i], 0.0F);
    }
    for (int i = 0; i < rows; ++i)
      y[row + i] = is_long ? static_cast<float>(totals[i]) : y_piece[i];
  }
}

void gemv(Form form, int m, int n, float alpha, const float* a, int lda, const float* x, int x_step,
          float beta, float* y, int y_step) {
  if (form == Form::kInvalid) return report("SGEMV ", 1);
  if (m < 0) return report("SGEMV ", 2);
  if (n < 0) return report("SGEMV ", 3);
  if (lda < std::max(1, m)) return report("SGEMV ", 6);
  if (x_step == 0) return report("SGEMV ", 8);
  if (y_step == 0) return report("SGEMV ", 11);
  if (m == 0 || n == 0) return;
  if (form == Form::kTransposed) std::swap(m, n);
  if (x_step != 1 || y_step != 1)
    return strided_gemv(form, alpha, a, lda, {x, n, x_step}, beta, {y, m, y_step});
  gemm(form, Form::kPlain, m, 1, n, alpha, a, lda, x, n, beta, y, m);
}

}  // namespace

extern "C" {

LW_API void sgemm_(const char* transa, const char* transb, const int* m, const int* n, const int* k,
                   const float* alpha, const float* a, const int* lda, const float* b,
                   const int* ldb, const float* beta, float* c, const int* ldc) {
  gemm(from_letter(*transa), from_letter(*transb), *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c,
       *ldc);
}

LW_API void sgemv_(const char* trans, const int* m, const int* n, const float* alpha,
                   const float* a, const int* lda, const float* x, const int* incx,
                   const float* beta, float* y, const int* incy) {
  gemv(from_letter(*trans), *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);
}

LW_API void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha,
                        const float* a, int lda, const float* b, int ldb, float beta, float* c,
                        int ldc) {
  if (layout == kRowMajor) {
    std::swap(transa, transb);
    std::swap(m, n);
    std::swap(a, b);
    std::swap(lda, ldb);
  } else if (layout != kColumnMajor) {
    return report("SGEMM ", 0);
  }
  gemm(from_cblas(transa), from_cblas(transb), m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

LW_API void cblas_sgemv(int layout, int trans, int m, int n, float alpha, const float* a, int lda,
                        const float* x, int incx, float beta, float* y, int incy) {
  Form form = from_cblas(trans);
  if (layout == kRowMajor) {
    std::swap(m, n);
    if (form != Form::kInvalid) form = form == Form::kPlain ? Form::kTransposed : Form::kPlain;
  } else if (layout != kColumnMajor) {
    return report("SGEMV ", 0);
  }
  gemv(form, m, n, alpha, a, lda, x, incx, beta, y, incy);
}

}  // extern "C"

}  // namespace lanewise::blas
