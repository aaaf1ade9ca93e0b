// What dense layers, convolutions and pools share.
//
// A kDense or kConv node reads x and perhaps a residual, and then its weights. Its attributes hold
// its ending: activation(sum * scale + bias + residual). Packing replaces the weights with the
// attribute `layer`, a place among the graph's layers.
#pragma once

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {

constexpr size_t kResidual = 1;
constexpr size_t kWeights = 2;
// 4-bit weights are three inputs. Joined layers have the inputs of each in turn.
constexpr size_t kScales = 3;
constexpr size_t kZeroPoints = 4;

inline bool is_layer(const Node& node) { return node.type == kDense || node.type == kConv; }

// Perhaps with axes of size 1 in front.
bool is_constant_matrix(const Value& value);

// Without the ending, and without the weights themselves.
lw_dense_desc describe_dense(const Node& node);
lw_conv_desc describe_conv(const Node& node);

template <class Desc>
void require_support(lw_status (*packed_size)(const Desc*, size_t*), const Desc& desc) {
  size_t bytes = 0;
  if (packed_size(&desc, &bytes) != LW_OK) throw Refusal(lw_last_error());
}

// The end of a name, as far as a layer has room.
inline const char* layer_name(const std::string& name) {
  return name.c_str() + (name.size() > LW_MAX_NAME_BYTES ? name.size() - LW_MAX_NAME_BYTES : 0);
}

// Null until it is packed.
const Layer* packed_layer(const Site& site);

// With channels innermost. Unless `is_final`, the result is not yet the operation's output.
Tensor run_layer(Run& run, const Layer& layer, const Tensor& input, bool is_final = true);
// The same for a node that may have a residual.
void run_with_residual(Run& run, const Layer& layer, const Tensor& input, bool has_activation);

// Its first operand's axis 1 is that of the others, which are vectors.
Term by_channel(int64_t kind, const std::vector<Term>& operands);

}  // namespace lanewise::onnx
