// The engine leaves a constant's DequantizeLinear in the graph, so that providers see its integers.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

std::optional<Coding> coding_of(const Graph& graph, const Node& node) {
  const Coding coding{node.input(0), node.input(1), node.input(2), node.integer("axis", 1),
                      node.integer("block_size")};
  const auto is_constant = [&](ValueId id) { return id != kNone && graph.values[id].count() > 0; };
  if (!is_constant(coding.codes) || !is_constant(coding.scale) ||
      (coding.zero_point != kNone && !is_constant(coding.zero_point)))
    return std::nullopt;
  const Value& codes = graph.values[coding.codes];
  const Value& scale = graph.values[coding.scale];
  if (!(is_byte(codes.code_type()) || codes.type == Type::kInt32) || !is_real(scale.type) ||
      scale.coding || coding.block < 0)
    return std::nullopt;
  if (coding.zero_point != kNone) {
    const Value& zero_point = graph.values[coding.zero_point];
    if (zero_point.code_type() != codes.code_type() ||
        (zero_point.shape != scale.shape && zero_point.count() * scale.count() != 1))
      return std::nullopt;
  }
  if (scale.count() == 1) return Coding{coding.codes, coding.scale, coding.zero_point};
  const int64_t axis = coding.axis < 0 ? coding.axis + codes.rank() : coding.axis;
  if (axis < 0 || axis >= codes.rank()) return std::nullopt;
  const int64_t size = codes.declared()[axis];
  const Sizes wanted =
      coding.block == 0 ? Sizes{size} : codes.declared().with(axis, (size - 1) / coding.block + 1);
  if (scale.declared() != wanted) return std::nullopt;
  return Coding{coding.codes, coding.scale, coding.zero_point, axis, coding.block};
}

bool takes_as_weights(const Node& reader, ValueId id) {
  constexpr std::array<std::string_view, 4> kLayers = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
  return std::ranges::count(kLayers, reader.type) > 0 && reader.input(1) == id &&
         std::ranges::count(reader.inputs, id) == 1;
}

}  // namespace

bool is_dequantize(const Node& node) {
  return node.type == "DequantizeLinear" || node.type == "com.microsoft.DequantizeLinear";
}

void fold_coded_constants(Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!is_dequantize(node) || !node.obstacle.empty() || node.output(0) == kNone ||
        node.version > find_operator(node.type)->newest_version)
      continue;
    const ValueId id = node.outputs[0];
    const NodeId reader = graph.only_consumer(id);
    const std::optional<Coding> coding = coding_of(graph, node);
    if (reader == kNone || !coding || !is_real(graph.values[id].type)) continue;
    const Value& codes = graph.values[coding->codes];
    // A table of embeddings stays small, and only its chosen rows are decoded.
    if (graph.nodes[reader].type == "Gather" && is_byte(codes.type) && coding->axis == kNone)
      continue;
    Value& value = graph.values[id];
    value.type = Type::kFloat;
    value.shape = codes.shape;
    value.is_constant = value.is_shape_certain = true;
    value.coding = coding;
    if (codes.count() == 1 || !takes_as_weights(graph.nodes[reader], id)) decode(graph, id);
  }
}

void decode(Graph& graph, ValueId id) {
  Value& value = graph.values[id];
  if (!value.coding || value.data != nullptr) return;
  const auto [codes, scale, zero_point, axis, block] = *value.coding;
  Run run{Context()};
  const Scaling scaling{as_type(run, constant_tensor(run, graph, scale), Type::kFloat),
                        constant_tensor(run, graph, zero_point), axis, block};
  const Tensor floats = as_dense(run, dequantized(run, constant_tensor(run, graph, codes), scaling),
                                 row_major(value.rank()));
  value.data = floats.data;
  value.convert(Type::kFloat);
}

}  // namespace lanewise::onnx
