#include "adapters/onnxruntime/graph.h"

#include "adapters/onnxruntime/memory.h"

namespace lanewise::onnx {

void Value::convert(Type wanted) {
  const auto memory = std::make_shared<Memory>(count() * bytes_of(wanted));
  if (wanted == type) {
    // The source may lie at any byte.
    std::copy_n(static_cast<const std::byte*>(data), memory->size(), memory->data());
  } else {
    const lw_tensor input{data, 1, static_cast<int32_t>(type), {count()}, {}};
    auto desc = make<lw_formula_desc>();
    desc.inputs = &input;
    desc.input_count = 1;
    desc.output = {memory->data(), 1, static_cast<int32_t>(wanted), {count()}, {}};
    evaluate(desc);
  }
  type = wanted;
  data = memory->data();
  owner = memory;
  is_borrowed = false;
}

std::vector<ValueId> Node::reads() const {
  std::vector<ValueId> all = inputs;
  std::vector<ValueId> own{kNone};
  all.insert(all.end(), captured.begin(), captured.end());
  for (const Node& node : fallback) {
    std::ranges::copy(node.reads(), std::back_inserter(all));
    own.insert(own.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase_if(all, [&](ValueId value) { return std::ranges::count(own, value) > 0; });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

lw_activation Node::activation() const {
  return {integer("activation_kind"), attribute("activation_alpha", 0.0F),
          attribute("activation_beta", 0.0F)};
}

void Node::set_activation(const lw_activation& activation) {
  attributes["activation_kind"] = activation.kind;
  attributes["activation_alpha"] = activation.alpha;
  attributes["activation_beta"] = activation.beta;
}

lw_encoding Node::encoding(const std::string& name) const {
  const int64_t type = integer(name + "_type");
  require(type >= LW_TYPE_F32 && type <= LW_TYPE_S32, "an encoding's type is unknown");
  return {static_cast<int32_t>(type), static_cast<int32_t>(integer(name + "_zero_point")),
          attribute(name + "_scale", 0.0F)};
}

void Node::set_encoding(const std::string& name, const lw_encoding& encoding) {
  attributes[name + "_type"] = int64_t{encoding.type};
  attributes[name + "_zero_point"] = int64_t{encoding.zero_point};
  attributes[name + "_scale"] = encoding.scale;
}

ValueId Graph::add_value(Type type, const std::optional<Sizes>& shape) {
  Value& value = values.emplace_back();
  value.type = type;
  value.shape = shape;
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_constant(Type type, const Sizes& shape, const void* data) {
  const ValueId id = add_value(type, shape);
  Value& value = values[id];
  value.is_constant = value.is_shape_certain = true;
  value.data = data;
  value.convert(type);
  return id;
}

void Graph::link() {
  for (Value& value : values) {
    value.producer = kNone;
    value.consumers.clear();
  }
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const ValueId input : nodes[id].reads()) values[input].consumers.push_back(id);
    for (const ValueId output : nodes[id].outputs) {
      if (output != kNone) values[output].producer = id;
    }
  }
}

NodeId Graph::only_consumer(ValueId id) const {
  const Value& value = values[id];
  return value.consumers.size() == 1 && !value.is_graph_output ? value.consumers[0] : kNone;
}

}  // namespace lanewise::onnx
