// A call, described for its observers. It is built only if there are any.
#pragma once

#include <lanewise/formula.h>
#include <lanewise/matmul.h>

#include <span>

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/gradient/backward_pass.h"
#include "kernels/ops/grid.h"
#include "kernels/ops/tensor/elements.h"

namespace lw {

struct TensorView {
  static constexpr int kMaxRank = LW_MAX_RANK;

  const char* name = nullptr;  // Null for a place that the call does not use.
  const void* data = nullptr;
  int32_t type = LW_TYPE_F32;
  bool is_examined = true;  // By a finite check. Masks and padding may hold anything.
  int rank = 0;
  std::array<Index, kMaxRank> sizes = {};
  std::array<Index, kMaxRank> strides = {};

  // Adds an innermost axis.
  TensorView& then(Index size, Index stride) {
    sizes[rank] = size;
    strides[rank++] = stride;
    return *this;
  }

  Index element_size() const { return type_bytes(type); }
  Index row_length() const { return sizes[rank - 1]; }
  Index rows() const;
  // Elements from the start to a row, counted over all the outer axes.
  Index row_offset(Index row) const;
};

struct Call {
  const char* operation;
  const Layer* layer = nullptr;
  char shape[320] = "";
  double flops = 0;
  std::array<TensorView, LW_MAX_INPUTS> inputs = {};
  TensorView output = {};
  TensorView by_product = {};  // Also written.
  double other_bytes = 0;      // The weights of a chain's other layers.
  const char* label = "";      // The name of a call that has no packed layer.

  const char* name() const { return layer == nullptr ? label : layer->name(); }
  // Of the operands and packed weights, each counted once.
  double bytes() const;
};

Call describe_call(const LayerRun& run);
// A chain takes its last layer's name.
Call describe_call(std::span<const LayerRun> chain);
// Each job of a backward pass is a call. That of the weights may write the bias's gradient too.
enum class Gradient { kInput, kWeights, kBias };
Call describe_call(const BackwardPass& pass, Gradient gradient);
// `shape` and the strides have their defaults filled in.
Call describe_call(const lw_matmul_desc& desc, const ProductShape& shape,
                   const std::array<Index, 3>& strides);
// An operation that takes each element of one tensor to another.
Call describe_call(const char* operation, const TensorView& input, const TensorView& output);

}  // namespace lw
