#include "adapters/onnxruntime/read_graph.h"

#include <unordered_map>

namespace lanewise::onnx {
namespace {

// A sequence counts as a reference to its tensors, which then outlast the engine's graph.
std::shared_ptr<const void> reference_to(const OrtValue* tensor) {
  OrtValue* sequence = nullptr;
  Ort::ThrowOnError(Ort::GetApi().CreateValue(&tensor, 1, ONNX_TYPE_SEQUENCE, &sequence));
  return std::make_shared<Ort::Value>(sequence);
}

// Exporters pack external data without gaps, so a float may start at any byte.
void read_constant(Ort::ConstValue constant, Value& value) {
  // Biases, scales and the like. Larger ones stay in 16 bits.
  constexpr int64_t kFewWeights = 1024;
  value.is_constant = value.is_shape_certain = true;
  const std::vector<int64_t> shape = constant.GetTensorTypeAndShapeInfo().GetShape();
  value.shape = Sizes(shape.begin(), shape.end());
  value.data = constant.GetTensorRawData();
  value.owner = reference_to(constant);
  value.is_borrowed = true;
  if (value.type == Type::kOther) return;
  if (reinterpret_cast<uintptr_t>(value.data) % bytes_of(value.type) != 0)
    value.convert(value.type);
  if (value.type == Type::kHalf &&
      (value.count() <= kFewWeights || value.count() == std::ranges::max(shape)))
    value.convert(Type::kFloat);
}

Value read_value(Ort::ConstValueInfo info, bool is_main_graph) {
  Value value;
  value.name = info.GetName();
  const Ort::ConstTypeInfo type = info.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return value;
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  value.type = type_of(tensor.GetElementType());
  if (tensor.HasShape()) {
    const std::vector<int64_t> shape = tensor.GetShape();
    value.shape = Sizes(shape.begin(), shape.end());
    for (int64_t& size : *value.shape) size = size < 0 || size > INT32_MAX ? kDynamic : size;
  }
  value.has_default = info.IsOptionalGraphInput();
  value.is_shape_certain =
      is_main_graph && (info.IsRequiredGraphInput() || info.IsOptionalGraphInput());
  if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4) value.nibbles = Type::kInt8;
  if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4) value.nibbles = Type::kUint8;
  if (value.code_type() == Type::kOther || !info.IsConstantInitializer()) return value;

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
    Ort::ThrowOnError(attribute.GetValue(value));
    node.attributes[attribute.GetName()] = std::move(value);
  };
  const auto read_list = [&](auto list) {
    std::vector<typename decltype(list)::value_type> values;
    Ort::ThrowOnError(attribute.GetValueArray(values));
    node.attributes[attribute.GetName()] = decltype(list)(values.begin(), values.end());
  };
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  if (const Ort::Status status(Ort::GetApi().OpAttr_GetType(attribute, &type)); !status.IsOK()) {
    node.obstacle = "its " + attribute.GetName() + " cannot be read: " + status.GetErrorMessage();
    return;
  }
  // Operators that are taken have attributes of no other type.
  switch (type) {
    case ORT_OP_ATTR_INT: return read(int64_t{});
    case ORT_OP_ATTR_INTS: return read_list(Sizes{});
    case ORT_OP_ATTR_FLOATS: return read_list(Floats{});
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
    graph_.link();
    return std::move(graph_);
  }

 private:
  void add(Ort::ConstNode source) {
    const std::string domain = source.GetDomain();
    Node node;
    node.name = source.GetName();
    node.type =
        (domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + source.GetOperatorType();
    node.version = source.GetSinceVersion();
    node.inputs = ids_of(source.GetInputs());
    node.outputs = ids_of(source.GetOutputs());
    node.captured = ids_of(source.GetImplicitInputs());
    for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
      read_attribute(attribute, node);
      if (node.type == "ConstantOfShape" && node.obstacle.empty()) add_as_input(attribute, node);
    }
    if (domain == "lanewise") node.obstacle = "Lanewise has no such operator";
    for (const ValueId input : node.inputs) {
      if (input != kNone && node.obstacle.empty()) node.obstacle = graph_.values[input].obstacle;
    }
    const char* provider = nullptr;
    Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(source, &provider));
    if (provider != nullptr) node.provider = provider;
    if (!node.provider.empty()) node.obstacle = node.provider + " has it";
    for (const ValueId output : node.outputs) {
      if (output != kNone && node.name.empty()) node.name = graph_.values[output].name;
    }
    graph_.nodes.push_back(std::move(node));
  }

  void add_as_input(Ort::ConstOpAttr attribute, Node& node) {
    Ort::Value tensor{nullptr};
    const bool is_read = attribute.GetTensorAttributeAsOrtValue(tensor).IsOK() && tensor != nullptr;
    const Type type =
        is_read ? type_of(tensor.GetTensorTypeAndShapeInfo().GetElementType()) : Type::kOther;
    if (type == Type::kOther) {
      node.obstacle = "its value has a type that Lanewise lacks";
      return;
    }
    const auto count = static_cast<int64_t>(tensor.GetTensorTypeAndShapeInfo().GetElementCount());
    node.inputs.push_back(graph_.add_constant(type, {count}, tensor.GetTensorRawData()));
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
