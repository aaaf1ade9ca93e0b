// A layer's integer weights, their scales and their zero points, as the library takes them.
#pragma once

#include "adapters/onnxruntime/run/run.h"

namespace lanewise::onnx {

class CodedWeights {
 public:
  // Only one that `reads` has the weights themselves.
  CodedWeights(const Graph& graph, const Node& layer, bool reads);

  void describe(lw_dense_desc& desc);
  void describe(lw_conv_desc& desc);

 private:
  // For a layer that multiplies bytes.
  void describe_bytes(int64_t outputs, lw_quantization& format);
  // Gives back the integers that a bias was decoded from, which spare each output an addition.
  template <class Desc>
  void restore_integer_bias(Desc& desc);
  // For one that decodes them.
  void describe_blocks(lw_dense_desc& desc);
  // A parameter, or a constant of the weights' shape, with the outputs' axis first.
  Tensor by_output(size_t input);
  const void* kept(const Tensor& tensor);

  const Graph& graph_;
  const Node& layer_;
  const bool reads_;
  Run run_{Context()};
  std::vector<Tensor> arrays_;
  std::vector<int32_t> integer_bias_;
};

}  // namespace lanewise::onnx
