// A tensor as strides over memory. Its axes are always in ONNX's order, whatever its layout, so a
// channels-last image, a slice or a broadcast is only a matter of strides.
#pragma once

#include "adapters/onnxruntime/graph.h"
#include "adapters/onnxruntime/run/arena.h"

namespace lanewise::onnx {

struct Tensor {
  std::byte* data = nullptr;
  Type type = Type::kOther;  // If it is absent.
  // Each `repeats` neighbours along that axis are one element, as with grouped heads. Only
  // transposing, reshaping and attention meet such a tensor, and all else gets a copy.
  int16_t repeated_axis = 0;
  int32_t repeats = 1;
  Lease lease = {};
  Sizes sizes = {};
  Sizes strides = {};  // 0 along an axis of size 1.

  // Without gaps. Nothing writes to an input or a constant.
  static Tensor dense(const void* data, Type type, const Sizes& sizes, const Order& order);
  static Tensor dense(const void* data, Type type, const Sizes& sizes);
  // These last only as long as the number.
  static Tensor of(const float& number) { return dense(&number, Type::kFloat, {}); }
  static Tensor of(const int64_t& number) { return dense(&number, Type::kInt64, {}); }
  static Tensor zeros(Type type, const Sizes& sizes);

  bool is_present() const { return type != Type::kOther; }
  int64_t rank() const { return sizes.size(); }
  int64_t count() const { return element_count(sizes); }
  float* floats() const { return reinterpret_cast<float*>(data); }
  bool is(const Tensor& other) const {
    return data == other.data && type == other.type && sizes == other.sizes &&
           strides == other.strides;
  }

  Order order() const;
  // The stride from row to row, if in `order` it is rows of neighbouring elements, evenly spaced.
  std::optional<int64_t> row_stride(const Order& order) const;
  bool is_dense(const Order& order) const;
  bool is_row_major() const;

  Tensor transposed(const Order& order) const;
  // Its last two axes.
  Tensor swapped() const;
  Tensor sliced(int64_t axis, int64_t first, int64_t count, int64_t step = 1) const;
  // Without that axis. If its size is 1, any index will do.
  Tensor at(int64_t axis, int64_t index) const;
  // With `count` more axes of size 1, from `axis` on.
  Tensor unsqueezed(int64_t axis, int64_t count = 1) const;
  // With axes of size 1 in front, if it has fewer.
  Tensor with_rank(int64_t least) const;
  // Throws if it does not fit.
  Tensor broadcast(const Sizes& wanted) const;
  // The reverse: size 1 wherever it only repeats itself.
  Tensor distinct() const;
  // Nothing if that would take a copy.
  std::optional<Tensor> reshaped(const Sizes& wanted) const;

  // For the library. An absent one is all zeros.
  lw_tensor as_input() const;
  lw_output as_output() const;
  // A descriptor whose f32 output it is.
  template <class Desc>
  Desc written_by() const {
    auto desc = make<Desc>();
    desc.output = floats();
    std::ranges::copy(as_input().stride, desc.output_stride);
    return desc;
  }
};

}  // namespace lanewise::onnx
