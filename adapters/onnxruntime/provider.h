// The execution provider of one session.
#pragma once

#include "adapters/onnxruntime/execution.h"
#include "adapters/onnxruntime/options.h"
#include "adapters/onnxruntime/report.h"

namespace lanewise::onnx {

class Provider : public OrtEp {
 public:
  Provider(Options options, const OrtLogger* logger, bool takes_subgraphs);

 private:
  Claims choose(Graph& graph, bool is_subgraph) const;
  void claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* support);
  void warn_of_nothing_taken(const Graph& graph, const Claims& claims) const;
  void compile(std::span<const OrtGraph*> sources, const OrtNode** fused,
               OrtNodeComputeInfo** results, OrtNode** context_nodes);
  std::unique_ptr<CompiledPart> compile_part(Ort::ConstGraph source, Ort::ConstNode fused);

  const Options options_;
  const OrtLogger* logger_;
  const bool takes_subgraphs_;
  bool has_answered_ = false;  // By taking a part, or with a warning.
  bool has_inner_weights_ = false;
  Runners runners_;
  Report report_;
};

}  // namespace lanewise::onnx
