#include "adapters/onnxruntime/read_graph.h"

#include <algorithm>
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

Value read_value(Ort::ConstValueInfo info) {
  Value value;
  value.name = info.GetName();
  const OrtTypeInfo* found = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(info, &found)).IsOK() || found == nullptr)
    return value;
  const Ort::ConstTypeInfo type(found);
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return value;
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  value.type = type_of(tensor.GetElementType());
  if (tensor.HasShape()) value.shape = tensor.GetShape();

  Ort::ConstValue constant;
  if (value.type != Type::kOther && info.IsConstantInitializer() &&
      info.GetInitializer(constant).IsOK() && constant != nullptr) {
    value.is_constant = true;
    value.shape = constant.GetTensorTypeAndShapeInfo().GetShape();
    value.data = constant.GetTensorRawData();
  }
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
  // Operators that are taken have attributes of no other type.
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  if (!Ort::Status(Ort::GetApi().OpAttr_GetType(attribute, &type)).IsOK()) return;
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
      if (is_new) graph_.values.push_back(read_value(infos[i]));
      ids[i] = place->second;
    }
    return ids;
  }

  Graph graph_;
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
