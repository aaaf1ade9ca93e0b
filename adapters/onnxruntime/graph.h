// An ONNX graph in plain structs, so that only a few files need the engine's headers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace lanewise::onnx {

using Sizes = std::vector<int64_t>;
using ValueId = int;
using NodeId = int;

constexpr const char* kProviderName = "LanewiseExecutionProvider";
constexpr int kNone = -1;
constexpr int64_t kDynamic = -1;

inline int64_t element_count(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

enum class Type { kFloat, kInt64, kUint8, kOther };

struct Value {
  std::string name;
  Type type = Type::kOther;
  // Absent if even its rank is unknown. Unless it is certain, it is a hint that a run may belie: it
  // may choose between two ways of getting the right answer, and no more.
  std::optional<Sizes> shape;
  bool is_shape_certain = false;  // A constant's is, and the engine checks the model's inputs.
  bool is_constant = false;
  // A constant's, aligned. It is the engine's or `copy`'s, and gone after compiling.
  const void* data = nullptr;
  std::shared_ptr<const std::vector<int64_t>> copy;
  std::string obstacle;  // Why no node that reads it can be taken, if that is so.
  NodeId producer = kNone;
  std::vector<NodeId> consumers;
  bool is_graph_output = false;

  int64_t rank() const { return shape ? std::ssize(*shape) : kDynamic; }
  // Of a constant.
  template <class T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data),
            static_cast<size_t>(element_count(shape.value_or(Sizes{0})))};
  }
  std::optional<float> as_number() const {
    if (!is_constant || type != Type::kFloat || elements<float>().size() != 1) return std::nullopt;
    return elements<float>()[0];
  }
};

struct Node {
  std::string name;
  std::string type;  // After its domain and a dot, unless that is ONNX's own.
  int version = 0;
  std::string provider;           // The one that already has it, if any.
  std::string obstacle;           // Why it cannot be taken whatever it computes, if that is so.
  std::vector<ValueId> inputs;    // kNone for one that is left out.
  std::vector<ValueId> outputs;   // Likewise.
  std::vector<ValueId> captured;  // What its subgraphs read.
  std::map<std::string, std::variant<int64_t, float, std::string, Sizes>, std::less<>> attributes;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNone; }

  template <class T>
  T attribute(std::string_view key, T otherwise) const {
    const auto found = attributes.find(key);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? otherwise : *value;
  }
  int64_t integer(std::string_view key, int64_t otherwise) const {
    return attribute(key, otherwise);
  }
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // Each after those that it reads from.
};

}  // namespace lanewise::onnx
