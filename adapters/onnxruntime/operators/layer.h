// What dense layers, convolutions and pools share.
//
// A kDense or kConv node reads x, perhaps a residual, perhaps the scale and zero point of an x
// whose encoding comes with the run, and then its weights. Its attributes hold its encodings and
// its ending: activation(sum * scale + bias + residual). Packing replaces the weights with the
// attribute `layer`, a place among the graph's layers.
#pragma once

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {

constexpr size_t kResidual = 1;
constexpr size_t kInputScale = 2;
constexpr size_t kInputZeroPoint = 3;
constexpr size_t kWeights = 4;
// Integer weights are three inputs. Joined layers have the inputs of each in turn.
constexpr size_t kScales = 5;
constexpr size_t kZeroPoints = 6;

// Of the weights that a dense layer decodes.
constexpr int64_t kSmallestBlock = 32;
constexpr int64_t kLargestBlock = 256;

inline bool is_layer(const Node& node) { return node.type == kDense || node.type == kConv; }

// The inputs of a layer that has only x and weights.
std::vector<Term> layer_inputs(const Term& x, const std::vector<Term>& weights);
// Adds a layer that gives the int32 sums of ConvInteger or MatMulInteger, whose weights and their
// zero points must be constants.
Term add_integer_layer(Site& site, const char* type, Attributes attributes);
// Of a layer with integer weights.
bool sums_fit_int32(const Graph& graph, const Node& layer);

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
const Layer* packed_layer(const Graph& graph, const Node& node);
inline const Layer* packed_layer(const Site& site) { return packed_layer(site.graph, site.node); }

// x, in the type that the layer reads.
Tensor layer_input(Run& run, const Layer& layer);
// With channels innermost. Unless `is_final`, the result is not yet the operation's output.
Tensor run_layer(Run& run, const Layer& layer, const Tensor& input, bool is_final = true);
// The same for a node that may have a residual.
void run_with_residual(Run& run, const Layer& layer, const Tensor& input, bool has_activation);
// Convolutions as one call, whose inputs are the first's but for the residual. It falls back unless
// the shapes are plain.
void run_chain(Run& run, std::span<const Layer* const> layers);

// Its first operand's axis 1 is that of the others, which are vectors.
Term by_channel(int64_t kind, const std::vector<Term>& operands);

}  // namespace lanewise::onnx
