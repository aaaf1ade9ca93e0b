#include "adapters/onnxruntime/read_graph.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace lanewise::onnx {
namespace {

Type type_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return Type::kFloat;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return Type::kInt64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return Type::kUint8;
    default: return Type::kOther;
  }
}

// Exporters pack external data without gaps, so a float may start at any byte.
void read_constant(Ort::ConstValue constant, Value& value) {
  value.is_constant = value.is_shape_certain = true;
  value.shape = constant.GetTensorTypeAndShapeInfo().GetShape();
  value.data = constant.GetTensorRawData();
  const size_t alignment = value.type == Type::kFloat ? sizeof(float) : sizeof(int64_t);
  if (value.type == Type::kUint8 || reinterpret_cast<uintptr_t>(value.data) % alignment == 0)
    return;
  const size_t bytes = constant.GetTensorSizeInBytes();
  const auto copy = std::make_shared<std::vector<int64_t>>(bytes / sizeof(int64_t) + 1);
  value.data = std::memcpy(copy->data(), value.data, bytes);
  value.copy = copy;
}

Value read_value(Ort::ConstValueInfo info, bool is_main_graph) {
  Value value;
  value.name = info.GetName();
  const Ort::ConstTypeInfo type = info.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return value;
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  value.type = type_of(tensor.GetElementType());
  if (tensor.HasShape()) value.shape = tensor.GetShape();
  value.is_shape_certain =
      is_main_graph && (info.IsRequiredGraphInput() || info.IsOptionalGraphInput());
  if (value.type == Type::kOther || !info.IsConstantInitializer()) return value;

  Ort::ConstValue constant;
  const Ort::Status status = info.GetInitializer(constant);
  if (!status.IsOK() && info.IsFromOuterScope()) {
    // The engine looks for external data in the subgraph alone. Its own kernels do better.
    value.obstacle = "the engine does not hand over the outer graph's " + value.name + ": " +
                     status.GetErrorMessage();
    return value;
  }
  Ort::ThrowOnError(status);
  if (constant == nullptr) throw std::logic_error("the constant " + value.name + " has no value");
  read_constant(constant, value);
  return value;
}

void read_attribute(Ort::ConstOpAttr attribute, Node& node) {
  const auto read = [&](auto value) {
    if constexpr (std::is_same_v<decltype(value), Sizes>) {
      Ort::ThrowOnError(attribute.GetValueArray(value));
    } else {
      Ort::ThrowOnError(attribute.GetValue(value));
    }
    node.attributes[attribute.GetName()] = std::move(value);
  };
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  if (const Ort::Status status(Ort::GetApi().OpAttr_GetType(attribute, &type)); !status.IsOK()) {
    node.obstacle = "its " + attribute.GetName() + " cannot be read: " + status.GetErrorMessage();
    return;
  }
  // Operators that are taken have attributes of no other type.
  switch (type) {
    case ORT_OP_ATTR_INT: return read(int64_t{});
    case ORT_OP_ATTR_INTS: return read(Sizes{});
    case ORT_OP_ATTR_FLOAT: return read(float{});
    case ORT_OP_ATTR_STRING: return read(std::string{});
    default: return;
  }
}

class Reader {
 public:
  Graph read(Ort::ConstGraph source) && {
    is_main_graph_ = source.GetParentNode() == nullptr;
    for (const Ort::ConstNode& node : source.GetNodes()) add(node);
    for (const ValueId output : ids_of(source.GetOutputs()))
      graph_.values[output].is_graph_output = true;
    return std::move(graph_);
  }

 private:
  void add(Ort::ConstNode source) {
    const auto id = static_cast<NodeId>(graph_.nodes.size());
    const std::string domain = source.GetDomain();
    Node node;
    node.name = source.GetName();
    node.type =
        (domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + source.GetOperatorType();
    node.version = source.GetSinceVersion();
    node.inputs = ids_of(source.GetInputs());
    node.outputs = ids_of(source.GetOutputs());
    node.captured = ids_of(source.GetImplicitInputs());
    for (const Ort::ConstOpAttr& attribute : source.GetAttributes())
      read_attribute(attribute, node);
    for (const ValueId input : node.inputs) {
      if (input != kNone && node.obstacle.empty()) node.obstacle = graph_.values[input].obstacle;
    }
    const char* provider = nullptr;
    Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(source, &provider));
    if (provider != nullptr) node.provider = provider;
    if (!node.provider.empty()) node.obstacle = node.provider + " has it";
    for (const auto* read : {&node.inputs, &node.captured}) {
      for (const ValueId input : *read) {
        if (input != kNone) graph_.values[input].consumers.push_back(id);
      }
    }
    for (const ValueId output : node.outputs) {
      if (output == kNone) continue;
      graph_.values[output].producer = id;
      if (node.name.empty()) node.name = graph_.values[output].name;
    }
    graph_.nodes.push_back(std::move(node));
  }

  std::vector<ValueId> ids_of(const std::vector<Ort::ConstValueInfo>& infos) {
    std::vector<ValueId> ids(infos.size(), kNone);
    for (size_t i = 0; i < infos.size(); ++i) {
      if (infos[i] == nullptr) continue;
      const auto [place, is_new] = ids_.try_emplace(infos[i].GetName(), graph_.values.size());
      if (is_new) graph_.values.push_back(read_value(infos[i], is_main_graph_));
      ids[i] = place->second;
    }
    return ids;
  }

  Graph graph_;
  bool is_main_graph_ = true;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

Graph read_graph(Ort::ConstGraph source) { return Reader().read(source); }

std::vector<ValueId> find_values(const Graph& graph,
                                 const std::vector<Ort::ConstValueInfo>& named) {
  std::vector<ValueId> ids;
  for (const Ort::ConstValueInfo& info : named) {
    const auto found = std::ranges::find(graph.values, info.GetName(), &Value::name);
    ids.push_back(found == graph.values.end() ? kNone
                                              : static_cast<ValueId>(found - graph.values.begin()));
  }
  return ids;
}

}  // namespace lanewise::onnx
