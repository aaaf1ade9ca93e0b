// The execution provider of one session.
#pragma once

#include "adapters/onnxruntime/execution.h"
#include "adapters/onnxruntime/options.h"
#include "adapters/onnxruntime/report.h"

namespace lanewise::onnx {

class Provider : public OrtEp {
 public:
  Provider(Options options, bool takes_subgraphs);

 private:
  void claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* claims);
  std::unique_ptr<CompiledPart> compile_part(Ort::ConstGraph source, Ort::ConstNode fused);

  const Options options_;
  const bool takes_subgraphs_;
  Runners runners_;
  Report report_;
};

}  // namespace lanewise::onnx
