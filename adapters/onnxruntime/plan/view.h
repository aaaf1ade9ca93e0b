// A tensor as strides over a buffer. Its axes are always in ONNX's order, whatever its layout, so
// a channels-last image or a transposed matrix is only a matter of strides.
#pragma once

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

// Axes, from the outermost in memory to the innermost.
using Order = Sizes;

Order row_major(int64_t rank);
Order with_innermost(int64_t rank, int64_t axis);
inline Order channels_last(int64_t rank) { return with_innermost(rank, 1); }

struct View {
  int buffer = kNone;
  int64_t offset = 0;
  Sizes sizes;
  Sizes strides;  // 0 along an axis of size 1.

  // Without gaps.
  static View dense(int buffer, const Sizes& sizes, const Order& order);

  bool operator==(const View&) const = default;
  bool is_present() const { return buffer != kNone; }
  int64_t rank() const { return std::ssize(sizes); }
  int64_t count() const { return element_count(sizes); }
  Order order() const;
  // The stride from row to row, if in `order` it is rows of neighbouring elements, evenly spaced.
  std::optional<int64_t> row_stride(const Order& order) const;
  bool is_dense(const Order& order) const;

  View transposed(const Order& order) const;
  View sliced(int64_t axis, int64_t first, int64_t count) const;
  // Without that axis. If its size is 1, any index will do.
  View at(int64_t axis, int64_t index) const;
  // With axes of size 1 in front, if it has fewer.
  View with_rank(int64_t least) const;
  // Throws if it does not fit.
  View broadcast(const Sizes& wanted) const;
  // Nothing if that would take a copy.
  std::optional<View> reshaped(const Sizes& wanted) const;
};

// These throw std::invalid_argument, which a run reports as the model's or the caller's mistake.
void require(bool condition, const char* problem);
int64_t resolve_axis(int64_t axis, int64_t rank);
Sizes broadcast_sizes(const Sizes& a, const Sizes& b);
std::string to_text(const Sizes& sizes);

}  // namespace lanewise::onnx
