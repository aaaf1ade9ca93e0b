// A node that is being matched on its own.
#pragma once

#include <algorithm>

#include "adapters/onnxruntime/operation.h"

namespace lanewise::onnx {

// Says why a node is left to the engine.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void refuse_unless(bool condition, const char* reason) {
  if (!condition) throw Refusal(reason);
}

template <class Desc>
void require_support(lw_status (*packed_size)(const Desc*, size_t*), const Desc& desc) {
  size_t bytes = 0;
  if (packed_size(&desc, &bytes) != LW_OK) throw Refusal(lw_last_error());
}

struct Site {
  bool has(size_t input) const { return node.input(input) != kNone; }
  const Value& value(size_t input) const {
    refuse_unless(has(input), "it lacks an input");
    return graph.values[node.inputs[input]];
  }
  bool is_constant_or_absent(size_t input) const { return !has(input) || value(input).is_constant; }

  // The first `count` inputs, as far as they are given. Each must be float32.
  std::vector<ValueId> floats(size_t count = SIZE_MAX) const {
    std::vector<ValueId> inputs;
    for (size_t i = 0; i < count && has(i); ++i) {
      refuse_unless(value(i).type == Type::kFloat, "an input is not float32");
      inputs.push_back(node.inputs[i]);
    }
    for (size_t i = inputs.size(); i < std::min(count, node.inputs.size()); ++i)
      refuse_unless(!has(i), "it lacks an input");
    refuse_unless(!inputs.empty(), "it lacks an input");
    return inputs;
  }

  template <class T>
  std::span<const T> constant(size_t input, const char* reason) const {
    constexpr Type kType = std::is_same_v<T, float>     ? Type::kFloat
                           : std::is_same_v<T, int64_t> ? Type::kInt64
                                                        : Type::kUint8;
    refuse_unless(value(input).is_constant && value(input).type == kType, reason);
    return value(input).elements<T>();
  }

  // The engine takes other numbers as true in one operator, and as false in another.
  bool flag(const char* name, bool otherwise = false) const {
    const int64_t value = node.integer(name, otherwise ? 1 : 0);
    if (value != 0 && value != 1) throw Refusal(std::string("its ") + name + " is not 0 or 1");
    return value == 1;
  }

  // Of weights.
  Sizes static_shape(size_t input) const {
    Sizes shape = value(input).shape.value_or(Sizes{kDynamic});
    refuse_unless(std::ranges::all_of(shape, [](int64_t size) { return size > 0; }),
                  "its weights are empty, or of unknown shape");
    return shape;
  }

  std::vector<float> constant_bias(size_t input, int64_t channels) const {
    if (!has(input)) return {};
    const auto bias = constant<float>(input, "its bias is not a float32 constant");
    refuse_unless(std::ssize(bias) == channels, "its bias has the wrong size");
    return {bias.begin(), bias.end()};
  }

  // An attribute in early versions of an operator, and the second input in later ones.
  Sizes axes() const {
    if (!has(1)) return node.attribute<Sizes>("axes", {});
    const auto axes = constant<int64_t>(1, "its axes are not constants");
    return {axes.begin(), axes.end()};
  }

  const Graph& graph;
  const Node& node;
};

// Throws a Refusal if the node is not one that the library can run.
Operation match_node(const Site& site);

Operation match_conv(const Site& site);
Operation match_pool(const Site& site);
Operation match_any_mean(const Site& site);
Operation match_spatial_mean(const Site& site);
Operation match_gemm(const Site& site);
Operation match_matmul(const Site& site);
Operation match_matmul_nbits(const Site& site);

}  // namespace lanewise::onnx
