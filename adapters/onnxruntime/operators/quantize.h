// Between floats and integers, for operators and for constants.
#pragma once

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {

// The library's encoding, if the scale is a constant number that it takes and the zero point is
// constant or absent.
std::optional<lw_encoding> constant_encoding(const Graph& graph, Type type, ValueId scale,
                                             ValueId zero_point);
// The one element of a run's zero point, or 0 if there is none.
int32_t zero_point_at(Run& run, size_t input);
// The input, which must have the type that the operation was made for.
const Tensor& bytes_at(Run& run, size_t input, int32_t type);

// These keep the layout. An f32 encoding changes nothing.
Tensor quantized(Run& run, const Tensor& x, const lw_encoding& encoding);
Tensor dequantized(Run& run, const Tensor& x, const lw_encoding& encoding);

// Scales and zero points as ONNX's operators have them: one of each, or one for each `block` along
// the axis. The zero point may be absent.
struct Scaling {
  Tensor scale, zero_point;
  int64_t axis = 1;
  int64_t block = 0;  // If 0, they are vectors.
};

Tensor dequantized(Run& run, const Tensor& x, const Scaling& scaling);

// With a byte for each element, if it has 4-bit ones. It is absent for kNone.
Tensor constant_tensor(Run& run, const Graph& graph, ValueId id);

}  // namespace lanewise::onnx
