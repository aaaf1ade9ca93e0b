// The EPContext nodes of a compiled model. Each stands for a part, and holds its cache or names the
// file that does.
#pragma once

#include "adapters/onnxruntime/options.h"

namespace lanewise::onnx {

bool is_our_context_node(const Node& node);

// In UTF-8 on Windows, where the engine's own paths are wide. Empty for a model that came as bytes.
std::string model_path(Ort::ConstGraph graph);

// `model` is the path of the model that is being compiled, or is empty.
Ort::Node make_context_node(const Graph& part, Ort::ConstNode fused, const std::string& model,
                            const Options& options);

// `outer` is just that node. The part's inputs and outputs are put in the order of outer's.
Graph load_context_node(const Graph& outer, const std::string& model, const Options& options);

}  // namespace lanewise::onnx
