#include "adapters/onnxruntime/plan/view.h"

#include <algorithm>
#include <stdexcept>

namespace lanewise::onnx {

Order row_major(int64_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order with_innermost(int64_t rank, int64_t axis) {
  Order order = row_major(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

View View::dense(int buffer, const Sizes& sizes, const Order& order) {
  View view{buffer, 0, sizes, Sizes(sizes.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    view.strides[*axis] = sizes[*axis] == 1 ? 0 : stride;
    require(!__builtin_mul_overflow(stride, std::max<int64_t>(sizes[*axis], 1), &stride) &&
                stride < INT64_MAX / 64,
            "a tensor is too large");
  }
  return view;
}

Order View::order() const {
  const auto spacing = [&](int64_t axis) { return strides[axis] == 0 ? INT64_MAX : strides[axis]; };
  Order order = row_major(rank());
  std::ranges::stable_sort(order, std::greater(), spacing);
  return order;
}

std::optional<int64_t> View::row_stride(const Order& order) const {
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

bool View::is_dense(const Order& order) const {
  return strides == dense(buffer, sizes, order).strides;
}

View View::transposed(const Order& order) const {
  View view = *this;
  for (int64_t i = 0; i < rank(); ++i) {
    view.sizes[i] = sizes[order[i]];
    view.strides[i] = strides[order[i]];
  }
  return view;
}

View View::sliced(int64_t axis, int64_t first, int64_t count) const {
  View view = *this;
  view.offset += first * strides[axis];
  view.sizes[axis] = count;
  if (count == 1) view.strides[axis] = 0;
  return view;
}

View View::at(int64_t axis, int64_t index) const {
  View view = sliced(axis, index, 1);
  view.sizes.erase(view.sizes.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View View::with_rank(int64_t least) const {
  View view = *this;
  const int64_t missing = std::max<int64_t>(0, least - rank());
  view.sizes.insert(view.sizes.begin(), missing, 1);
  view.strides.insert(view.strides.begin(), missing, 0);
  return view;
}

View View::broadcast(const Sizes& wanted) const {
  if (broadcast_sizes(sizes, wanted) != wanted)
    throw std::invalid_argument(to_text(sizes) + " does not broadcast to " + to_text(wanted));
  View view{buffer, offset, wanted, strides};
  view.strides.insert(view.strides.begin(), wanted.size() - sizes.size(), 0);
  return view;
}

std::optional<View> View::reshaped(const Sizes& wanted) const {
  View view = dense(buffer, wanted, row_major(std::ssize(wanted)));
  view.offset = offset;
  if (count() == 0) return view;
  // From the inside out, each new axis is cut from a run of old ones that step as one.
  int64_t old = rank();
  int64_t run = 1;
  int64_t stride = 0;
  for (int64_t i = view.rank() - 1; i >= 0; --i) {
    if (wanted[i] == 1) continue;
    while (run % wanted[i] != 0) {
      if (sizes[--old] == 1) continue;
      if (run == 1) stride = strides[old];
      if (strides[old] != stride * run) return std::nullopt;
      run *= sizes[old];
    }
    view.strides[i] = stride;
    stride *= wanted[i];
    run /= wanted[i];
  }
  return view;
}

void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  throw std::invalid_argument("axis " + std::to_string(axis) + " is out of range for " +
                              std::to_string(rank) + " axes");
}

Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  Sizes sizes = a.size() < b.size() ? b : a;
  const Sizes& shorter = a.size() < b.size() ? a : b;
  auto size = sizes.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size)
      throw std::invalid_argument(to_text(a) + " and " + to_text(b) + " do not broadcast together");
    ++size;
  }
  return sizes;
}

std::string to_text(const Sizes& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace lanewise::onnx
