#include "adapters/onnxruntime/sizes.h"

#include <numeric>

namespace lanewise::onnx {

void Sizes::reserve(int64_t count) {
  require(count <= 1 << 24, "a list of sizes is too long");
  auto* larger = new int64_t[2 * count];
  std::ranges::copy(*this, larger);
  if (data_ != inline_) delete[] data_;
  data_ = larger;
  room_ = static_cast<int32_t>(2 * count);
}

void reject(const std::string& problem) { throw std::invalid_argument(problem); }

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  reject("axis " + std::to_string(axis) + " is out of range for " + std::to_string(rank) + " axes");
}

Sizes sorted_axes(Sizes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  return {axes.begin(), std::unique(axes.begin(), axes.end())};
}

Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  Sizes sizes = a.size() < b.size() ? b : a;
  const Sizes& shorter = a.size() < b.size() ? a : b;
  int64_t* size = sizes.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size)
      reject(to_text(a) + " and " + to_text(b) + " do not broadcast together");
    ++size;
  }
  return sizes;
}

std::string to_text(const Sizes& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

Order row_major(int64_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order with_innermost(int64_t rank, int64_t axis) {
  Order order = row_major(rank);
  order.erase(axis);
  order.push_back(axis);
  return order;
}

}  // namespace lanewise::onnx
