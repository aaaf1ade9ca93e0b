// The product of two tensors, neither of which is packed.
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

Sizes batch_of(const Tensor& tensor) { return tensor.sizes.before(tensor.rank() - 2); }
int64_t rows_of(const Tensor& tensor) { return tensor.sizes[tensor.rank() - 2]; }

// The stride between the rows of each matrix, if their elements are neighbours.
std::optional<int64_t> stored_row_stride(const Tensor& tensor) {
  const int64_t first = tensor.rank() - 2;
  return Tensor{.sizes = tensor.sizes.from(first), .strides = tensor.strides.from(first)}
      .row_stride({0, 1});
}

Tensor as_matrices(Run& run, const Tensor& tensor) {
  if (stored_row_stride(tensor) || stored_row_stride(tensor.swapped())) return tensor;
  return as_dense(run, tensor, row_major(tensor.rank()));
}

// All three have the same batch axes, of which a call takes the last two. `desc` has the encodings.
void multiply(Run& run, lw_matmul_desc desc, const Tensor& a, const Tensor& b, const Tensor& c) {
  if (c.count() == 0) return;
  if (c.rank() > 4) {
    for (int64_t i = 0; i < c.sizes[0]; ++i)
      multiply(run, desc, a.at(0, i), b.at(0, i), c.at(0, i));
    return;
  }
  // So many bytes could overflow one call's sums.
  if (const int64_t k = a.sizes.back();
      is_byte(a.type) && k > LW_MAX_INT8_DEPTH_WITH_WEIGHT_ZERO_POINTS) {
    const int64_t last = a.rank() - 1;
    const Tensor rest = run.temporary(c.type, c.sizes);
    multiply(run, desc, a.sliced(last, 0, k / 2), b.sliced(last - 1, 0, k / 2), c);
    multiply(run, desc, a.sliced(last, k / 2, k - k / 2), b.sliced(last - 1, k / 2, k - k / 2),
             rest);
    return evaluate(run, {c, rest}, {step(LW_STEP_ADD, 0, 1)}, c);
  }
  desc.m = rows_of(c);
  desc.n = c.sizes.back();
  desc.k = a.sizes.back();
  desc.a = a.data;
  desc.b = b.data;
  desc.c = c.data;
  desc.transpose_a = stored_row_stride(a) ? 0 : 1;
  desc.transpose_b = stored_row_stride(b) ? 0 : 1;
  desc.a_stride = stored_row_stride(desc.transpose_a != 0 ? a.swapped() : a).value_or(0);
  desc.b_stride = stored_row_stride(desc.transpose_b != 0 ? b.swapped() : b).value_or(0);
  desc.batch_rank = static_cast<int32_t>(c.rank() - 2);
  for (int i = 0; i < desc.batch_rank; ++i) {
    desc.batch[i] = c.sizes[i];
    desc.a_batch_stride[i] = a.strides[i];
    desc.b_batch_stride[i] = b.strides[i];
  }
  run.with_workspace(
      desc, [&] { return lw_matmul(run.context().get(), &desc); },
      [&] { return plan(desc, run.context()); });
}

// As MatMulInteger's, the third and fourth inputs are the zero points of int32 sums.
Tensor operand(Run& run, size_t input, bool gives_integers, lw_encoding& encoding) {
  if (gives_integers)
    encoding = {static_cast<int32_t>(run.input(input).type), zero_point_at(run, input + 2), 1};
  return encoding.type == LW_TYPE_F32 && !gives_integers ? run.floats(input)
                                                         : bytes_at(run, input, encoding.type);
}

// Row-major and without gaps, which a seat in a concatenation would have.
Tensor place_matrices(Run& run, Type type, const Sizes& sizes) {
  return run.variable().seat != kNone ? run.temporary(type, sizes)
                                      : run.place(sizes, row_major(sizes.size()), type);
}

void product(Site& site) {
  auto given = make<lw_matmul_desc>();
  given.a_encoding = site.node.encoding(kInput);
  given.b_encoding = site.node.encoding(kOther);
  given.c_encoding = site.node.encoding(kOutput);
  site.run([given, transposes_a = site.flag("transA"), transposes_b = site.flag("transB"),
            is_gemm = site.flag("is_gemm")](Run& run) {
    lw_matmul_desc desc = given;
    const auto type = static_cast<Type>(desc.c_encoding.type);
    Tensor a = operand(run, 0, type == Type::kInt32, desc.a_encoding);
    Tensor b = operand(run, 1, type == Type::kInt32, desc.b_encoding);
    require(a.rank() > 0 && b.rank() > 0, "an operand has too few axes");
    if (is_gemm) a = a.with_rank(2);
    require(!is_gemm || (a.rank() == 2 && b.rank() == 2), "an operand is not a matrix");
    const bool is_a_vector = a.rank() == 1;
    const bool is_b_vector = b.rank() == 1;
    a = as_matrices(run, is_a_vector ? a.unsqueezed(0) : transposes_a ? a.swapped() : a);
    b = as_matrices(run, is_b_vector ? b.unsqueezed(1) : transposes_b ? b.swapped() : b);
    const int64_t depth = a.sizes.back();
    if (rows_of(b) != depth)
      reject("it cannot multiply " + to_text(a.sizes) + " by " + to_text(b.sizes));

    const Sizes batch = broadcast_sizes(batch_of(a), batch_of(b));
    const Sizes matrices = batch.then({rows_of(a), b.sizes.back()});
    Sizes sizes = matrices;
    if (is_a_vector) sizes.erase(sizes.size() - 2);
    if (is_b_vector) sizes.erase(sizes.size() - 1);
    const Tensor output = place_matrices(run, type, sizes);
    multiply(run, desc, a.broadcast(batch.then({rows_of(a), depth})),
             b.broadcast(batch.then({depth, b.sizes.back()})), as_reshaped(run, output, matrices));
    run.give(output);
  });
}

// A pointwise convolution, as each group's weights times its planes.
void plane_product(Site& site) {
  const int64_t groups = site.node.integer("group");
  refuse_unless(groups >= 1, "its group is out of range");
  site.run([groups](Run& run) {
    const Tensor x = run.floats(0);
    const Tensor weights = run.floats(1);
    require(x.rank() > 2 && x.rank() == weights.rank(), "its input has the wrong number of axes");
    const int64_t batch = x.sizes[0];
    const int64_t outputs = weights.sizes[0] / groups;
    const int64_t inputs = weights.sizes[1];
    const int64_t pixels = element_count(x.sizes.from(2));
    require(element_count(Sizes{groups, outputs, inputs}) == weights.count(),
            "its weights are not those of a pointwise convolution");
    if (x.sizes[1] != checked_product(groups, inputs)) {
      reject("its input is " + to_text(x.sizes) + ", but it takes " +
             std::to_string(groups * inputs) + " channels");
    }
    const Tensor a = as_matrices(run, as_reshaped(run, weights, {1, groups, outputs, inputs}));
    const Tensor b = as_matrices(run, as_reshaped(run, x, {batch, groups, inputs, pixels}));
    const Tensor output = place_matrices(run, Type::kFloat, x.sizes.with(1, weights.sizes[0]));
    multiply(run, make<lw_matmul_desc>(), a.broadcast({batch, groups, outputs, inputs}), b,
             as_reshaped(run, output, {batch, groups, outputs, pixels}));
    run.give(output);
  });
}

constexpr Operator kOperators[] = {
    {kProduct, 1, Work::kHeavy, product},
    {kPlaneProduct, 1, Work::kHeavy, plane_product},
};

}  // namespace

std::span<const Operator> product_operators() { return kOperators; }

}  // namespace lanewise::onnx
