// What one node, or a pattern of them, asks of the library. Matching makes these, and planning
// turns them into calls.
#pragma once

#include <lanewise/lanewise.hpp>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

inline int64_t reach_of(const lw_window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

// Each kind's comment lists its inputs. Pointers in a descriptor last only until packing.

// x.
struct Dense {
  lw_dense_desc desc;
  bool is_gemm = false;  // So its output is a matrix.
  // If there are any, its outputs are theirs side by side, and it has no weights of its own.
  std::vector<lw_dense_desc> parts = {};

  std::vector<float> join_parts() const;
};

// x, of which it takes part of the last axis.
struct Columns {
  int64_t first;
  int64_t count;
};

// x; then weights and perhaps a bias, if those are not constants.
struct Conv {
  lw_conv_desc desc;
  // A transposed one may give this in place of its pads, which then follow from its input's size.
  // It is packed for the size that the model declares, and keeps its weights for any other.
  Sizes output_shape;
  std::vector<float> weights;

  lw_conv_desc for_input(std::span<const int64_t> image) const;
};

// x.
struct Pool {
  lw_pool_desc desc;
  bool counts_overhang = false;  // An average's divisor includes taps beyond the pads.
  // A global pool's, as the node gives them. Without any, it spans all but the first two.
  Sizes axes;
  bool keeps_axes = true;
};

// a, b and perhaps c.
struct MatMul {
  bool transposes_a = false;
  bool transposes_b = false;
  float alpha = 1;
  float beta = 1;
  bool is_gemm = false;  // So its output is a matrix.
};

// x. It is all in the ending, whose channels are axis 1.
struct Elementwise {};

// x, scale, bias, mean and variance. It subtracts the mean in a step of its own.
struct BatchNorm {
  float epsilon;
};

// Two or more, combined from the left.
struct Binary {
  int64_t operation;
};

// x.
struct Softmax {
  int64_t axis;
  bool spans_later_axes;
};

// x, and perhaps a scale and a bias.
struct Norm {
  int64_t kind;
  int64_t axis;
  float epsilon;
  bool spans_later_axes = true;
};

// Queries, transposed keys, values and perhaps a mask.
struct Attention {
  float scale;
  int64_t axis;  // Of its softmax.
  int64_t compute = LW_COMPUTE_F32;
};

// Any number.
struct Concat {
  int64_t axis;
};

// x, and the sizes if they are not constants.
struct Reshape {
  enum class By { kSizes, kSizesWithZeros, kFlattening, kSqueezing, kUnsqueezing };
  By by;
  Sizes numbers;  // The sizes, or else the axes.
};

// x.
struct Transpose {
  Sizes order;  // Empty reverses the axes.
};

// activation(result * scale + bias + residual), with a scale and a bias for each channel.
struct Ending {
  std::vector<float> scale;
  std::vector<float> bias;
  ValueId residual = kNone;
  lw_activation activation = {};
};

inline const float* data_or_null(const std::vector<float>& values) {
  return values.empty() ? nullptr : values.data();
}

struct Operation {
  using Kind = std::variant<Dense, Columns, Conv, Pool, MatMul, Elementwise, BatchNorm, Binary,
                            Softmax, Norm, Attention, Concat, Reshape, Transpose>;

  Operation(Kind kind, std::vector<ValueId> inputs)
      : kind(std::move(kind)), inputs(std::move(inputs)) {}

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(kind) || ...);
  }
  // Its inputs, and its residual.
  std::vector<ValueId> reads() const {
    std::vector<ValueId> all = inputs;
    if (ending.residual != kNone) all.push_back(ending.residual);
    return all;
  }

  // A layer's descriptor, with the name and all of the ending but its residual.
  template <class Desc>
  Desc complete(Desc desc) const {
    desc.name =
        name.c_str() + (name.size() > LW_MAX_NAME_BYTES ? name.size() - LW_MAX_NAME_BYTES : 0);
    desc.scale = data_or_null(ending.scale);
    desc.bias = data_or_null(ending.bias);
    desc.activation = ending.activation;
    return desc;
  }

  Kind kind;
  std::vector<ValueId> inputs;
  ValueId output = kNone;
  Ending ending;
  std::string name;
  std::vector<NodeId> nodes;
  std::shared_ptr<const Layer> layer;  // Of a Dense, or a Conv with constant weights, once packed.
  // Constants that it took in may have more axes than its output, which then gains some in front.
  int64_t least_rank = 0;

  // What it took from the declared shape of its first input; kDynamic where any size will do.
  std::optional<Sizes> assumed;
  // The same work in general steps, for a run whose shapes do not suit it.
  std::vector<Operation> unfused;
};

}  // namespace lanewise::onnx
