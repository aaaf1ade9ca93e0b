// The table of operators, and those that have no weights to pack.
#include <algorithm>
#include <cfloat>

#include "adapters/onnxruntime/batch_norm.h"
#include "adapters/onnxruntime/match/match.h"
#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

Operation activation_of(const Site& site, lw_activation activation) {
  if (lw_activate(nullptr, activation, 0, nullptr, nullptr) != LW_OK)
    throw Refusal(lw_last_error());
  Operation operation{Elementwise{}, site.floats(1)};
  operation.ending.activation = activation;
  return operation;
}

template <int64_t kKind>
Operation match_activation(const Site& site) {
  return activation_of(site, {kKind, 0, 0});
}

Operation match_clip(const Site& site) {
  const auto bound = [&](size_t input, const char* name, float otherwise) {
    if (!site.has(input)) return site.node.attribute(name, otherwise);
    const auto given = site.constant<float>(input, "its bounds are not float32 constants");
    refuse_unless(given.size() == 1, "a bound is not one number");
    return given[0];
  };
  const float high = bound(2, "max", FLT_MAX);
  return activation_of(site,
                       {LW_ACTIVATION_CLAMP, std::min(bound(1, "min", -FLT_MAX), high), high});
}

// The library would take a zero for its default.
float non_zero(const Site& site, const char* name, float otherwise) {
  const float value = site.node.attribute(name, otherwise);
  if (value == 0) throw Refusal(std::string("its ") + name + " is 0");
  return value;
}

Operation match_leaky_relu(const Site& site) {
  return activation_of(site, {LW_ACTIVATION_LEAKY_RELU, non_zero(site, "alpha", 0.01F), 0});
}

Operation match_hard_sigmoid(const Site& site) {
  return activation_of(site, {LW_ACTIVATION_HARD_SIGMOID, non_zero(site, "alpha", 0.2F),
                              site.node.attribute("beta", 0.5F)});
}

Operation match_gelu(const Site& site) {
  const bool is_exact = site.node.attribute<std::string>("approximate", "none") == "none";
  return activation_of(site, {is_exact ? LW_ACTIVATION_GELU : LW_ACTIVATION_GELU_TANH, 0, 0});
}

template <int64_t kOperation>
Operation match_binary(const Site& site) {
  refuse_unless(site.node.integer("broadcast", 0) == 0, "it broadcasts as before opset 7");
  const std::vector<ValueId> inputs = site.floats();
  return inputs.size() == 1 ? Operation{Elementwise{}, inputs}
                            : Operation{Binary{kOperation}, inputs};
}

Operation match_batch_norm(const Site& site) {
  const Node& node = site.node;
  refuse_unless(!site.flag("training_mode") && node.outputs.size() == 1, "it is training");
  refuse_unless(site.flag("spatial", true), "it is not spatial");
  const float epsilon = node.attribute("epsilon", 1e-5F);
  const std::vector<ValueId> inputs = site.floats();
  for (size_t i = 1; i <= 4; ++i) {
    if (!site.value(i).is_constant) return {BatchNorm{epsilon}, inputs};
    refuse_unless(site.value(i).shape == site.value(1).shape, "its parameters differ in size");
  }
  refuse_unless(!site.value(1).elements<float>().empty(), "it has no channels");
  const auto at = [&](size_t i) { return site.value(i).elements<float>().data(); };
  Operation operation{Elementwise{}, site.floats(1)};
  operation.ending = fold_batch_norm({at(1), at(2), at(3), at(4)},
                                     std::ssize(site.value(1).elements<float>()), epsilon);
  // Far from zero, x * scale is rounded before the mean can cancel it.
  constexpr float kLargestShift = 64;
  for (size_t i = 0; i < operation.ending.scale.size(); ++i) {
    if (std::abs(at(3)[i] * operation.ending.scale[i]) > kLargestShift)
      return {BatchNorm{epsilon}, inputs};
  }
  return operation;
}

Operation match_softmax(const Site& site) {
  const bool is_early = site.node.version < 13;
  return {Softmax{site.node.integer("axis", is_early ? 1 : -1), is_early}, site.floats()};
}

template <int64_t kKind>
Operation match_norm(const Site& site) {
  const int64_t axis = site.node.integer("axis", -1);
  const int64_t spanned = axis < 0 ? -axis : std::max<int64_t>(1, site.value(0).rank() - axis);
  const std::vector<ValueId> inputs = site.floats();
  for (size_t i = 1; i < inputs.size(); ++i) {
    refuse_unless(site.value(i).shape && site.value(i).rank() <= spanned,
                  "its scale or bias may differ from row to row");
  }
  const float epsilon = site.node.attribute("epsilon", 1e-5F);
  refuse_unless(std::isfinite(epsilon) && epsilon > 0, "its epsilon is not above 0");
  return {Norm{kKind, axis, epsilon}, inputs};
}

Operation match_concat(const Site& site) {
  return {Concat{site.node.integer("axis", 1)}, site.floats()};
}

Operation match_reshape(const Site& site) {
  const auto by = site.flag("allowzero") ? Reshape::By::kSizesWithZeros : Reshape::By::kSizes;
  const Value& sizes = site.value(1);
  refuse_unless(sizes.type == Type::kInt64, "its shape is not int64");
  if (!sizes.is_constant) return {Reshape{by, {}}, {site.floats(1)[0], site.node.inputs[1]}};
  const auto given = sizes.elements<int64_t>();
  return {Reshape{by, {given.begin(), given.end()}}, site.floats(1)};
}

Operation match_flatten(const Site& site) {
  return {Reshape{Reshape::By::kFlattening, {site.node.integer("axis", 1)}}, site.floats(1)};
}

template <Reshape::By kBy>
Operation match_squeeze(const Site& site) {
  refuse_unless(!site.axes().empty(), "it names no axes");
  return {Reshape{kBy, site.axes()}, site.floats(1)};
}

Operation match_transpose(const Site& site) {
  return {Transpose{site.node.attribute<Sizes>("perm", {})}, site.floats()};
}

struct Operator {
  std::string_view type;
  int newest_version;  // A later one may mean something else.
  Operation (*match)(const Site&);
};

constexpr Operator kOperators[] = {
    {"Add", 14, match_binary<LW_BINARY_ADD>},
    {"AveragePool", 22, match_pool},
    {"BatchNormalization", 15, match_batch_norm},
    {"Clip", 13, match_clip},
    {"Concat", 13, match_concat},
    {"Conv", 22, match_conv},
    {"ConvTranspose", 22, match_conv},
    {"Div", 14, match_binary<LW_BINARY_DIVIDE>},
    {"Flatten", 25, match_flatten},
    {"Gelu", 20, match_gelu},
    {"Gemm", 13, match_gemm},
    {"GlobalAveragePool", 22, match_pool},
    {"GlobalMaxPool", 22, match_pool},
    {"HardSigmoid", 22, match_hard_sigmoid},
    {"HardSwish", 22, match_activation<LW_ACTIVATION_HARD_SWISH>},
    {"LayerNormalization", 17, match_norm<LW_NORM_LAYER>},
    {"LeakyRelu", 16, match_leaky_relu},
    {"MatMul", 13, match_matmul},
    {"MaxPool", 22, match_pool},
    {"Mul", 14, match_binary<LW_BINARY_MULTIPLY>},
    {"RMSNormalization", 23, match_norm<LW_NORM_RMS>},
    {"ReduceMean", 18, match_spatial_mean},
    {"Relu", 14, match_activation<LW_ACTIVATION_RELU>},
    {"Reshape", 25, match_reshape},
    {"Sigmoid", 13, match_activation<LW_ACTIVATION_SIGMOID>},
    {"SimplifiedLayerNormalization", 1, match_norm<LW_NORM_RMS>},
    {"Softmax", 13, match_softmax},
    {"Squeeze", 25, match_squeeze<Reshape::By::kSqueezing>},
    {"Sub", 14, match_binary<LW_BINARY_SUBTRACT>},
    {"Sum", 13, match_binary<LW_BINARY_ADD>},
    {"Tanh", 13, match_activation<LW_ACTIVATION_TANH>},
    {"Transpose", 25, match_transpose},
    {"Unsqueeze", 25, match_squeeze<Reshape::By::kUnsqueezing>},
    {"com.microsoft.Gelu", 1, match_gelu},
    {"com.microsoft.MatMulNBits", 1, match_matmul_nbits},
};

}  // namespace

std::string operator_names() {
  std::string names;
  for (const Operator& each : kOperators) (names += names.empty() ? "" : ",") += each.type;
  return names;
}

Operation match_node(const Site& site) {
  const Node& node = site.node;
  const auto* found = std::ranges::find(kOperators, node.type, &Operator::type);
  refuse_unless(found != std::end(kOperators), "Lanewise has no such operator");
  refuse_unless(node.version <= found->newest_version, "this version of the operator is too new");
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNone) continue;
    const Value& output = site.graph.values[node.outputs[i]];
    refuse_unless(i == 0 || (output.consumers.empty() && !output.is_graph_output),
                  "more than its first output is used");
    refuse_unless(i > 0 || output.type == Type::kFloat, "its output is not float32");
  }
  return found->match(site);
}

}  // namespace lanewise::onnx
