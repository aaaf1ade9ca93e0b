#include "reference/matmul_problem.h"

#include <cmath>
#include <sstream>

namespace lanewise::reference {
namespace {

// Sets an operand's batch strides, and returns its size.
int64_t lay_out_batch(const MatmulCase& shape, std::array<bool, 2> broadcasts, int64_t size,
                      int64_t* strides) {
  for (const int axis : {1, 0}) {
    strides[axis] = broadcasts[axis] ? 0 : size;
    if (!broadcasts[axis]) size *= shape.batch[axis];
  }
  return size;
}

}  // namespace

std::string MatmulCase::describe() const {
  std::ostringstream text;
  text << m << 'x' << n << 'x' << k;
  if (transpose_a || transpose_b)
    text << ' ' << (transpose_a ? 'T' : 'N') << (transpose_b ? 'T' : 'N');
  if (matrices() != 1) text << " batch " << matrices();
  if (alpha != 1 || beta != 0) text << " alpha " << alpha << " beta " << beta;
  return text.str();
}

MatmulProblem::MatmulProblem(const MatmulCase& shape, Random& random) : shape(shape) {
  a = random_tensor(
      lay_out_batch(shape, shape.broadcasts_a, shape.m * shape.k, desc.a_batch_stride), random);
  b = random_tensor(
      lay_out_batch(shape, shape.broadcasts_b, shape.k * shape.n, desc.b_batch_stride), random);
  c = random_tensor(shape.matrices() * shape.m * shape.n, random);
  desc.m = shape.m;
  desc.n = shape.n;
  desc.k = shape.k;
  desc.a = a.data();
  desc.b = b.data();
  desc.transpose_a = shape.transpose_a ? 1 : 0;
  desc.transpose_b = shape.transpose_b ? 1 : 0;
  desc.alpha = &this->shape.alpha;
  desc.beta = shape.beta;
  if (shape.has_same_bits) desc.flags = LW_MATMUL_SAME_BITS;
  desc.batch_rank = shape.matrices() == 1 ? 0 : 2;
  if (desc.batch_rank > 0) std::ranges::copy(shape.batch, desc.batch);
}

lw_matmul_desc MatmulProblem::desc_for(float* output, std::span<std::byte> workspace) const {
  lw_matmul_desc call = desc;
  call.c = output;
  call.workspace = workspace.data();
  call.workspace_size = workspace.size();
  return call;
}

void MatmulProblem::run(const Context& context, float* output,
                        std::span<std::byte> workspace) const {
  matmul(desc_for(output, workspace), context);
}

Expected MatmulProblem::expected(int64_t index) const {
  const int64_t j = index % shape.n;
  const int64_t i = index / shape.n % shape.m;
  const auto [outer, inner] = std::div(index / shape.n / shape.m, shape.batch[1]);
  const int64_t a_start = outer * desc.a_batch_stride[0] + inner * desc.a_batch_stride[1];
  const int64_t b_start = outer * desc.b_batch_stride[0] + inner * desc.b_batch_stride[1];
  const double earlier = shape.beta == 0 ? 0 : double{shape.beta} * c[index];
  Expected sum{earlier, std::abs(earlier)};
  for (int64_t p = 0; p < shape.k; ++p) {
    const double term = double{shape.alpha} *
                        a[a_start + (shape.transpose_a ? p * shape.m + i : i * shape.k + p)] *
                        b[b_start + (shape.transpose_b ? j * shape.k + p : p * shape.n + j)];
    sum.value += term;
    sum.magnitude += std::abs(term);
  }
  return sum;
}

}  // namespace lanewise::reference
