// An ONNX graph in plain structs, so that only a few files need the engine's headers. Rewriting
// adds nodes of the domain "lanewise", and a cache holds the result.
#pragma once

#include <deque>
#include <lanewise/lanewise.hpp>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "adapters/onnxruntime/sizes.h"

namespace lanewise::onnx {

using ValueId = int;
using NodeId = int;
using Floats = std::vector<float>;

constexpr const char* kProviderName = "LanewiseExecutionProvider";
constexpr int kNone = -1;
constexpr int64_t kDynamic = -1;

enum class Type : int8_t {
  kOther = -1,
  kFloat = LW_TYPE_F32,
  kUint8 = LW_TYPE_U8,
  kInt8 = LW_TYPE_S8,
  kInt32 = LW_TYPE_S32,
  kHalf = LW_TYPE_F16,
  kInt64 = LW_TYPE_S64,
  kBool = LW_TYPE_BOOL,
};

constexpr int64_t bytes_of(Type type) {
  constexpr int64_t kBytes[] = {0, 4, 1, 1, 4, 2, 8, 1};
  return kBytes[static_cast<int>(type) + 1];
}
constexpr bool is_real(Type type) { return type == Type::kFloat || type == Type::kHalf; }
constexpr bool is_byte(Type type) { return type == Type::kUint8 || type == Type::kInt8; }
// What a value of this type is computed in.
constexpr Type widened(Type type) { return type == Type::kHalf ? Type::kFloat : type; }

// A constant that is scale * (code - zero point), as a DequantizeLinear has it.
struct Coding {
  ValueId codes, scale;
  ValueId zero_point = kNone;
  int64_t axis = kNone;  // If there is just one scale.
  int64_t block = 0;     // If each index along the axis has a scale of its own.
};

struct Value {
  std::string name;
  Type type = Type::kOther;
  // Absent if even its rank is unknown. Unless it is certain, it is a hint that a run may belie: it
  // may choose between two ways of getting the right answer, and no more.
  std::optional<Sizes> shape;
  bool is_shape_certain = false;  // A constant's is, and the engine checks the model's inputs.
  bool is_constant = false;
  bool has_default = false;    // It is an input, with weights that serve unless a run gives others.
  const void* data = nullptr;  // A constant's, aligned.
  std::shared_ptr<const void> owner;
  // Of a 4-bit constant, whose own type is kOther: the type of bytes that holds its elements.
  Type nibbles = Type::kOther;
  std::optional<Coding> coding;  // Weights that have one may lack `data`, until they are decoded.
  bool is_borrowed = false;      // From the engine, and perhaps only until the session is open.
  std::string obstacle;          // Why no node that reads it can be taken, if that is so.
  NodeId producer = kNone;
  std::vector<NodeId> consumers;
  bool is_graph_output = false;

  int64_t rank() const { return shape ? shape->size() : kDynamic; }
  // Empty if it has none.
  Sizes declared() const { return shape.value_or(Sizes{}); }

  // These are for constants.
  Type code_type() const { return type == Type::kOther ? nibbles : type; }
  int64_t count() const { return is_constant ? element_count(declared()) : 0; }
  template <class T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data), static_cast<size_t>(count())};
  }
  std::optional<float> as_number() const {
    if (type != Type::kFloat || count() != 1) return std::nullopt;
    return elements<float>()[0];
  }
  // Takes a copy of its elements, in that type.
  void convert(Type wanted);
};

using Attribute = std::variant<int64_t, float, std::string, Sizes, Floats>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The names of a node's encodings: of its first input, its second, and its output.
constexpr const char* kInput = "input";
constexpr const char* kOther = "other";
constexpr const char* kOutput = "output";

struct Node {
  std::string name;
  std::string type;  // After its domain and a dot, unless that is ONNX's own.
  int version = 0;
  std::vector<ValueId> inputs;   // kNone for one that is left out.
  std::vector<ValueId> outputs;  // Likewise.
  Attributes attributes = {};
  // The same work in general steps, for a run whose shapes do not suit it.
  std::vector<Node> fallback = {};
  std::vector<ValueId> captured = {};  // What its subgraphs read.
  std::string provider = {};           // The one that already has it, if any.
  std::string obstacle = {};  // Why it cannot be taken whatever it computes, if that is so.

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNone; }
  ValueId output(size_t index) const { return index < outputs.size() ? outputs[index] : kNone; }
  // Each value from outside that it, its subgraphs or its fallback reads.
  std::vector<ValueId> reads() const;

  template <class T>
  T attribute(std::string_view key, T otherwise) const {
    const auto found = attributes.find(key);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? otherwise : *value;
  }
  int64_t integer(std::string_view key, int64_t otherwise = 0) const {
    return attribute(key, otherwise);
  }
  std::string text(std::string_view key, const char* otherwise = "") const {
    return attribute<std::string>(key, otherwise);
  }
  Sizes integers(std::string_view key) const { return attribute<Sizes>(key, {}); }
  Floats floats(std::string_view key) const { return attribute<Floats>(key, {}); }

  lw_activation activation() const;
  void set_activation(const lw_activation& activation);
  // f32, if it has none.
  lw_encoding encoding(const std::string& name) const;
  void set_encoding(const std::string& name, const lw_encoding& encoding);
};

struct Graph {
  std::deque<Value> values;  // References to them outlast additions.
  std::vector<Node> nodes;   // Each after those that it reads from.
  // Of a part, in the engine's order. An input that is not read is kNone.
  std::vector<ValueId> inputs, outputs;
  bool is_part = false;  // Its nodes have been taken, and no declared shape may undo that.
  bool is_int16 = false;
  std::shared_ptr<const void> layer_memory;
  std::vector<std::shared_ptr<const Layer>> layers;

  ValueId add_value(Type type, const std::optional<Sizes>& shape = {});
  ValueId add_constant(Type type, const Sizes& shape, const void* data);
  // Sets the values' producers and consumers, after the nodes have changed.
  void link();
  // The one node that reads `value`, if nothing else does.
  NodeId only_consumer(ValueId value) const;
};

}  // namespace lanewise::onnx
