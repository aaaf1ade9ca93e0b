// Running programs for the engine, on its threads.
#pragma once

#include <mutex>

#include "adapters/onnxruntime/engine.h"
#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

class Runner;

// A runner for each run in progress. All the parts of a session share them, and so their memory.
class Runners {
 public:
  // Throws if `desc` is not valid.
  explicit Runners(const lw_context_desc& desc);
  ~Runners();

  std::unique_ptr<Runner> take();
  void give_back(std::unique_ptr<Runner> runner);

 private:
  lw_context_desc desc_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

// What the engine calls in place of a part's nodes.
class CompiledPart : public OrtNodeComputeInfo {
 public:
  // `make` is put off until the engine has dropped its own references to the part's weights.
  CompiledPart(std::function<Graph()> make, Runners& runners);

  const Program& program();

 private:
  void run(Ort::KernelContext call);

  std::function<Graph()> make_;
  std::unique_ptr<const Program> program_;
  Runners& runners_;
};

}  // namespace lanewise::onnx
