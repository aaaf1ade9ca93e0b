// NumPy's matmul rules over lw_matmul.
#include <algorithm>
#include <optional>

#include "adapters/python/arrays.h"

namespace lanewise::python {
namespace {

// The last axes of an array as a matrix. A vector lacks one of the two.
struct Matrix {
  Matrix(const Array& array, bool has_rows, bool has_columns)
      : batch_rank(array.rank() - (has_rows ? 1 : 0) - (has_columns ? 1 : 0)),
        rows(has_rows ? array.shape()[batch_rank] : 1),
        columns(has_columns ? array.shape().back() : 1) {
    if (!array.is_plain()) return;
    // The stride of an axis of one element means nothing.
    const bool is_empty = rows == 0 || columns == 0;
    const int64_t down = rows == 1 || is_empty ? columns : array.stride(batch_rank);
    const int64_t across = columns == 1 || is_empty ? 1 : array.stride(array.rank() - 1);
    is_transposed = across != 1;
    stride = is_transposed ? across : down;
    is_usable = is_transposed ? (rows == 1 || down == 1) && across >= rows : down >= columns;
  }

  int batch_rank;
  int64_t rows, columns;
  int64_t stride = 0;
  bool is_transposed = false;
  bool is_usable = false;
};

Matrix usable_matrix(Array& array, bool has_rows, bool has_columns) {
  if (const Matrix matrix(array, has_rows, has_columns); matrix.is_usable) return matrix;
  array.make_contiguous();
  return {array, has_rows, has_columns};
}

struct Axis {
  int64_t count, a, b, c;
};

// Takes the innermost two axes in each call, and counts the calls that succeed.
lw_status multiply(const lw_context* context, lw_matmul_desc desc, std::span<const Axis> axes,
                   int64_t& calls) {
  if (axes.size() <= 2) {
    for (const Axis& axis : axes) {
      const int i = desc.batch_rank++;
      std::tie(desc.batch[i], desc.a_batch_stride[i], desc.b_batch_stride[i],
               desc.c_batch_stride[i]) = std::tie(axis.count, axis.a, axis.b, axis.c);
    }
    const lw_status status = lw_matmul(context, &desc);
    calls += status == LW_OK ? 1 : 0;
    return status;
  }
  const int64_t bytes = desc.a_encoding.type == LW_TYPE_F32 ? 4 : 1;
  const lw_matmul_desc first = desc;
  for (int64_t i = 0; i < axes[0].count; ++i) {
    desc.a = static_cast<const char*>(first.a) + i * axes[0].a * bytes;
    desc.b = static_cast<const char*>(first.b) + i * axes[0].b * bytes;
    desc.c = static_cast<char*>(first.c) + i * axes[0].c * 4;
    if (const lw_status status = multiply(context, desc, axes.subspan(1), calls); status != LW_OK)
      return status;
  }
  return LW_OK;
}

int32_t result_type(const Array& a, const Array& b) {
  const auto is_byte = [](const Array& x) {
    return x.type() == LW_TYPE_U8 || x.type() == LW_TYPE_S8;
  };
  if (a.type() != LW_TYPE_F32 && !is_byte(a)) a.refuse_type("float32, uint8 or int8");
  if (!is_byte(a) && b.type() != LW_TYPE_F32) b.refuse_type("float32, as a is");
  if (is_byte(a) && !is_byte(b))
    b.refuse_type(std::string("int8 or uint8, since a is ") + type_name(a.type()));
  return is_byte(a) ? LW_TYPE_S32 : LW_TYPE_F32;
}

class Product {
 public:
  Product(nb::handle first, nb::handle second)
      : a_(with_an_axis("a", first)),
        b_(with_an_axis("b", second)),
        type_(result_type(a_, b_)),
        left_(usable_matrix(a_, a_.rank() > 1, true)),
        right_(usable_matrix(b_, true, b_.rank() > 1)),
        batch_rank_(std::max(left_.batch_rank, right_.batch_rank)),
        rank_(batch_rank_) {
    if (left_.columns != right_.rows) {
      b_.refuse_shape("one with " + std::to_string(left_.columns) + " rows, since a has shape " +
                      describe(a_.shape()));
    }
    for (int i = 0; i < batch_rank_; ++i) {
      const int64_t from_a = batch_size(a_, left_, i);
      const int64_t from_b = batch_size(b_, right_, i);
      if (from_a != from_b && from_a != 1 && from_b != 1)
        b_.refuse_shape("one whose batch broadcasts with that of a, which has shape " +
                        describe(a_.shape()));
      sizes_[i] = from_a == 1 ? from_b : from_a;
    }
    if (a_.rank() > 1) sizes_[rank_++] = left_.rows;
    if (b_.rank() > 1) sizes_[rank_++] = right_.columns;
  }

  Sizes shape() const { return {sizes_, static_cast<size_t>(rank_)}; }
  int32_t type() const { return type_; }

  bool can_write(const Array& c) const {
    const Matrix matrix = result_matrix(c);
    return matrix.is_usable && !matrix.is_transposed && !c.may_overlap(a_) && !c.may_overlap(b_) &&
           (batch_rank_ == 0 || c.is_contiguous());
  }

  void write(const Array& c, bool has_same_bits, const lw_context* context) const {
    if (std::ranges::find(shape(), 0) != shape().end()) return;
    auto desc = make<lw_matmul_desc>();
    if (has_same_bits) desc.flags = LW_MATMUL_SAME_BITS;
    std::tie(desc.m, desc.n, desc.k) = std::tie(left_.rows, right_.columns, left_.columns);
    std::tie(desc.a, desc.a_stride, desc.transpose_a, desc.a_encoding.type) =
        std::tuple(a_.data(), left_.stride, left_.is_transposed, a_.type());
    std::tie(desc.b, desc.b_stride, desc.transpose_b, desc.b_encoding.type) =
        std::tuple(b_.data(), right_.stride, right_.is_transposed, b_.type());
    std::tie(desc.c, desc.c_stride, desc.c_encoding.type) =
        std::tuple(c.data(), result_matrix(c).stride, type_);

    Axis axes[kMaxRank];
    size_t count = 0;
    for (int i = 0; i < batch_rank_; ++i) {
      if (sizes_[i] > 1)
        axes[count++] = {sizes_[i], batch_stride(a_, left_, i), batch_stride(b_, right_, i),
                         c.stride(i)};
    }
    // Matrices of A that follow each other and share a B are one taller product.
    for (; count > 0 && !left_.is_transposed; desc.m *= axes[--count].count) {
      const Axis& axis = axes[count - 1];
      if (axis.b != 0 || axis.a != desc.m * desc.a_stride || axis.c != desc.m * desc.c_stride)
        break;
    }
    int64_t calls = 0;
    try {
      call_unlocked([&] { return multiply(context, desc, {axes, count}, calls); });
    } catch (const Error& error) {
      if (count <= 2) throw;
      set_error(error, "; at flat index " + std::to_string(calls) + " of the outer batch axes");
      throw nb::python_error();
    }
  }

 private:
  static Array with_an_axis(const char* name, nb::handle object) {
    Array array(name, object);
    if (array.rank() == 0) array.refuse_shape("a vector, a matrix or a batch of matrices");
    return array;
  }

  Matrix result_matrix(const Array& c) const { return {c, a_.rank() > 1, b_.rank() > 1}; }

  int64_t batch_size(const Array& array, const Matrix& matrix, int axis) const {
    axis -= batch_rank_ - matrix.batch_rank;
    return axis < 0 ? 1 : array.shape()[axis];
  }

  int64_t batch_stride(const Array& array, const Matrix& matrix, int axis) const {
    return batch_size(array, matrix, axis) == 1
               ? 0
               : array.stride(axis - batch_rank_ + matrix.batch_rank);
  }

  Array a_, b_;
  int32_t type_;
  Matrix left_, right_;
  int batch_rank_;
  int rank_;
  Py_ssize_t sizes_[kMaxRank];
};

nb::object matmul(nb::handle a, nb::handle b, nb::handle out, nb::handle context,
                  bool has_same_bits) {
  const Product product(a, b);
  std::optional<Array> given;
  if (!out.is_none()) given = Array::destination("out", out, product.shape(), product.type());
  const bool is_direct = given && product.can_write(*given);
  const Array result = is_direct ? *given : Array(product.shape(), product.type());
  product.write(result, has_same_bits, context_of(context));
  if (given && !is_direct) given->assign(result);
  if (given) return nb::borrow(out);
  return result.rank() == 0 ? nb::object(result.object()[nb::tuple()]) : result.object();
}

}  // namespace

void bind_matmul(nb::module_& module) {
  module.def("matmul", matmul, nb::arg("a"), nb::arg("b"), nb::kw_only(),
             nb::arg("out") = nb::none(), nb::arg("context") = nb::none(),
             nb::arg("same_bits") = false,
             R"(The matrix product, with NumPy's rules for vectors and broadcasting.

Both operands are float32, or both are uint8 or int8, which gives exact int32 sums. Operands whose
rows or columns are contiguous are not copied. For weights that are used again, Dense is faster.

With same_bits, an output's bits follow from its row of a and its column of b alone, on every machine
with FMA. That is slower for few rows or columns.)");
}

}  // namespace lanewise::python
