// The library's calls on a run's tensors, of any types, strides and number of axes.
#pragma once

#include <array>

#include "adapters/onnxruntime/run/run.h"

namespace lanewise::onnx {

// Calls call(pieces, axis) on pieces that have no more axes than the library takes. The tensors all
// have the first one's rank and broadcast to it, but for `axis`, which stays whole.
template <size_t kCount, class Call>
void in_pieces(const std::array<Tensor, kCount>& tensors, int64_t axis, Call call) {
  const Tensor& first = tensors[0];
  if (first.rank() <= LW_MAX_RANK) return call(tensors, axis);
  int64_t shortest = axis == 0 ? 1 : 0;
  for (int64_t i = 0; i < first.rank(); ++i) {
    if (i != axis && first.sizes[i] < first.sizes[shortest]) shortest = i;
  }
  for (int64_t i = 0; i < first.sizes[shortest]; ++i) {
    std::array<Tensor, kCount> pieces = tensors;
    for (Tensor& piece : pieces) {
      if (piece.is_present()) piece = piece.at(shortest, i);
    }
    in_pieces(pieces, shortest < axis ? axis - 1 : axis, call);
  }
}

// The inputs broadcast to the output.
void evaluate(Run& run, std::span<const Tensor* const> inputs, std::span<const lw_step> steps,
              const Tensor& output);
void evaluate(Run& run, std::initializer_list<Tensor> inputs, std::initializer_list<lw_step> steps,
              const Tensor& output);
// Into a new tensor, which lies as the first input does if that is not broadcast.
Tensor evaluated(Run& run, std::initializer_list<Tensor> inputs,
                 std::initializer_list<lw_step> steps, Type type = Type::kFloat);

constexpr lw_step step(int32_t kind, int32_t a, int32_t b = 0, int32_t c = 0) {
  return {kind, {a, b, c}, 0, {}};
}
constexpr lw_step constant(float value) { return {LW_STEP_CONSTANT, {}, value, {}}; }

// It converts and broadcasts.
void copy(Run& run, const Tensor& from, const Tensor& to);
Tensor copied(Run& run, const Tensor& tensor, const Order& order);

// `tensor` itself if it suits, and otherwise a copy that does.
Tensor as_type(Run& run, const Tensor& tensor, Type type);
Tensor as_rows(Run& run, const Tensor& tensor, const Order& order);
Tensor as_dense(Run& run, const Tensor& tensor, const Order& order);
Tensor as_reshaped(Run& run, const Tensor& tensor, const Sizes& sizes);
// With stride 1 along its last axis. What it repeats along the others stays repeated.
Tensor with_plain_rows(Run& run, const Tensor& tensor);

// A vector that has an element for each index of x's axis 1, so that it broadcasts to x.
Tensor along_channels(const Tensor& vector, const Tensor& x);
// first, first + step, and so on, as int64.
Tensor range(Run& run, int64_t first, int64_t count, int64_t step = 1);

// LW_REDUCE_* over `axes`, which remain with size 1. The centre is optional.
Tensor reduced(Run& run, int64_t kind, const Tensor& input, const Sizes& axes,
               const Tensor& centre = {});
// The indices broadcast to the output, which has the input's type.
void gather(Run& run, const Tensor& input, int64_t axis, const Tensor& indices,
            const Tensor& output);
// As ONNX's Gather.
Tensor taken(Run& run, const Tensor& input, int64_t axis, const Tensor& indices);

}  // namespace lanewise::onnx
