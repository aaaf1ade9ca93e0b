#include "adapters/onnxruntime/run/tensor.h"

#include <bit>

namespace lanewise::onnx {
namespace {

// Also where empty tensors point, since the engine's may point nowhere.
alignas(Memory::kLineBytes) constexpr std::byte kZeros[Memory::kLineBytes] = {};

template <class AxisAt>
Tensor laid_out(const void* data, Type type, const Sizes& sizes, AxisAt axis_at) {
  Tensor tensor{
      const_cast<std::byte*>(data == nullptr ? kZeros : static_cast<const std::byte*>(data)), type};
  tensor.sizes = tensor.strides = sizes;
  int64_t stride = 1;
  for (int64_t i = sizes.size() - 1; i >= 0; --i) {
    const int64_t axis = axis_at(i);
    tensor.strides[axis] = sizes[axis] == 1 ? 0 : stride;
    stride = checked_product(stride, sizes[axis] == 0 ? 1 : sizes[axis]);
  }
  return tensor;
}

template <class AxisAt>
bool lies_without_gaps(const Tensor& tensor, AxisAt axis_at) {
  int64_t stride = 1;
  for (int64_t i = tensor.rank() - 1; i >= 0; --i) {
    const int64_t size = tensor.sizes[axis_at(i)];
    if (size > 1 && tensor.strides[axis_at(i)] != stride) return tensor.count() == 0;
    stride *= size;
  }
  return true;
}

// From the inside out, each new axis is cut from a run of old ones that step as one.
std::optional<Tensor> with_same_strides(const Tensor& tensor, const Sizes& wanted) {
  Tensor result{tensor.data, tensor.type, 0, 1, tensor.lease, wanted, wanted};
  int64_t old = tensor.rank();
  int64_t run = 1;
  int64_t stride = 0;
  for (int64_t i = wanted.size() - 1; i >= 0; --i) {
    result.strides[i] = 0;
    if (wanted[i] == 1) continue;
    while (run < wanted[i] || run % wanted[i] != 0) {
      if (tensor.sizes[--old] == 1) continue;
      if (run == 1) stride = tensor.strides[old];
      if (tensor.strides[old] != stride * run) return std::nullopt;
      run *= tensor.sizes[old];
    }
    result.strides[i] = stride;
    stride *= wanted[i];
    run /= wanted[i];
  }
  return result;
}

// `once` has each element once, and its repeats lie just outside its last `inner` elements.
std::optional<Tensor> with_repeats(const Tensor& once, int64_t repeats, int64_t inner,
                                   const Sizes& wanted) {
  int64_t axis = wanted.size() - 1;
  int64_t count = 1;
  while (axis >= 0 && (count < inner || wanted[axis] == 1)) count *= wanted[axis--];
  if (axis < 0 || count != inner || wanted[axis] % repeats != 0 || repeats > INT32_MAX ||
      axis > INT16_MAX)
    return std::nullopt;
  std::optional<Tensor> result = with_same_strides(once, wanted.with(axis, wanted[axis] / repeats));
  if (!result) return result;
  result->sizes = wanted;
  result->repeats = result->strides[axis] == 0 ? 1 : static_cast<int32_t>(repeats);
  result->repeated_axis = static_cast<int16_t>(axis);
  return result;
}

}  // namespace

Tensor Tensor::dense(const void* data, Type type, const Sizes& sizes, const Order& order) {
  return laid_out(data, type, sizes, [&](int64_t i) { return order[i]; });
}

Tensor Tensor::dense(const void* data, Type type, const Sizes& sizes) {
  return laid_out(data, type, sizes, std::identity());
}

Tensor Tensor::zeros(Type type, const Sizes& sizes) {
  return dense(kZeros, type, {}).broadcast(sizes);
}

Order Tensor::order() const {
  const auto spacing = [&](int64_t axis) { return strides[axis] == 0 ? INT64_MAX : strides[axis]; };
  Order order(rank());
  for (int64_t axis = 0; axis < rank(); ++axis) {
    int64_t place = axis;
    for (; place > 0 && spacing(order[place - 1]) < spacing(axis); --place)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  return order;
}

std::optional<int64_t> Tensor::row_stride(const Order& order) const {
  const int64_t columns = order.empty() ? 1 : sizes[order.back()];
  if (count() == 0) return columns;
  if (columns > 1 && strides[order.back()] != 1) return std::nullopt;
  int64_t step = columns;
  int64_t rows = 1;
  for (int64_t i = rank() - 2; i >= 0; --i) {
    const int64_t axis = order[i];
    if (sizes[axis] == 1) continue;
    if (rows == 1) step = strides[axis];
    if (step < columns || strides[axis] != rows * step) return std::nullopt;
    rows *= sizes[axis];
  }
  return step;
}

bool Tensor::is_dense(const Order& order) const {
  return lies_without_gaps(*this, [&](int64_t i) { return order[i]; });
}

bool Tensor::is_row_major() const { return lies_without_gaps(*this, std::identity()); }

Tensor Tensor::transposed(const Order& order) const {
  Tensor tensor = *this;
  for (int64_t i = 0; i < rank(); ++i) {
    tensor.sizes[i] = sizes[order[i]];
    tensor.strides[i] = strides[order[i]];
    if (order[i] == repeated_axis) tensor.repeated_axis = static_cast<int16_t>(i);
  }
  return tensor;
}

Tensor Tensor::swapped() const { return transposed(with_innermost(rank(), rank() - 2)); }

Tensor Tensor::sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
  Tensor tensor = *this;
  if (count > 0) tensor.data += first * strides[axis] * bytes_of(type);
  tensor.sizes[axis] = count;
  tensor.strides[axis] *= count > 1 ? step : 0;
  return tensor;
}

Tensor Tensor::at(int64_t axis, int64_t index) const {
  Tensor tensor = sliced(axis, index, 1);
  tensor.sizes.erase(axis);
  tensor.strides.erase(axis);
  return tensor;
}

Tensor Tensor::unsqueezed(int64_t axis, int64_t count) const {
  Tensor tensor = *this;
  tensor.sizes.insert(tensor.sizes.begin() + axis, count, 1);
  tensor.strides.insert(tensor.strides.begin() + axis, count, 0);
  if (repeated_axis >= axis) tensor.repeated_axis = static_cast<int16_t>(repeated_axis + count);
  return tensor;
}

Tensor Tensor::with_rank(int64_t least) const {
  return least > rank() ? unsqueezed(0, least - rank()) : *this;
}

Tensor Tensor::broadcast(const Sizes& wanted) const {
  if (broadcast_sizes(sizes, wanted) != wanted)
    reject(to_text(sizes) + " does not broadcast to " + to_text(wanted));
  dense(data, type, wanted);  // It must not be too large to copy.
  Tensor tensor = with_rank(wanted.size());
  tensor.sizes = wanted;
  return tensor;
}

Tensor Tensor::distinct() const {
  Tensor tensor = *this;
  for (int64_t i = 0; i < rank(); ++i) {
    if (strides[i] == 0 && sizes[i] > 1) tensor.sizes[i] = 1;
  }
  if (repeats > 1) tensor.sizes[repeated_axis] /= std::exchange(tensor.repeats, 1);
  return tensor;
}

std::optional<Tensor> Tensor::reshaped(const Sizes& wanted) const {
  if (count() == 0) return dense(nullptr, type, wanted);
  if (repeats > 1) {
    Tensor once = *this;
    once.sizes[repeated_axis] /= repeats;
    return with_repeats(once, repeats, element_count(sizes.from(repeated_axis + 1)), wanted);
  }
  if (std::optional<Tensor> plain = with_same_strides(*this, wanted)) return plain;
  for (int64_t axis = rank() - 1; axis > 0; --axis) {
    if (strides[axis] == 0 && sizes[axis] > 1)
      return with_repeats(at(axis, 0), sizes[axis], element_count(sizes.from(axis + 1)), wanted);
  }
  return std::nullopt;
}

lw_tensor Tensor::as_input() const {
  if (!is_present()) return {};
  require(rank() <= LW_MAX_RANK, "a step has more than 8 axes");
  lw_tensor tensor{data, static_cast<int32_t>(rank()), static_cast<int32_t>(type), {}, {}};
  for (int64_t i = 0; i < rank(); ++i) {
    tensor.size[i] = sizes[i];
    tensor.stride[i] = strides[i];
  }
  return tensor;
}

lw_output Tensor::as_output() const { return std::bit_cast<lw_output>(as_input()); }

}  // namespace lanewise::onnx
