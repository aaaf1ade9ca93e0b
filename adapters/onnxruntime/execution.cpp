#include "adapters/onnxruntime/execution.h"

#include <utility>

#include "adapters/onnxruntime/run/run.h"

namespace lanewise::onnx {

// A run over the engine's threads, inputs and outputs.
class Runner final : Caller {
 public:
  explicit Runner(const lw_context_desc& desc) : run_(on_engines_threads(desc)) {}

  const Context& context() const { return run_.context(); }

  void execute(const Program& program, Ort::KernelContext call) {
    call_ = call;
    run_.execute(program, *this);
    Ort::ThrowOnError(std::exchange(failure_, Ort::Status(nullptr)));
  }

 private:
  Context on_engines_threads(lw_context_desc desc) {
    desc.parallel_for = parallel_for;
    desc.parallel_for_data = this;
    return Context(desc);
  }

  Tensor input(size_t index) override {
    const Ort::ConstValue value = call_.GetInput(index);
    require(value != nullptr, "an input is missing");
    ONNXTensorElementDataType type{};
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    Ort::ThrowOnError(
        Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
    return Tensor::dense(value.GetTensorRawData(), type_of(type), {sizes, sizes + rank});
  }

  void* output(size_t index, const Sizes& sizes) override {
    return call_.GetOutput(index, sizes.begin(), sizes.size()).GetTensorMutableRawData();
  }

  static void parallel_for(void* self, int64_t count, lw_task_fn task, void* task_data) {
    auto* runner = static_cast<Runner*>(self);
    auto run_task = [&](size_t index) { task(task_data, static_cast<int64_t>(index)); };
    Ort::Status status(Ort::GetApi().KernelContext_ParallelFor(
        runner->call_.GetOrtKernelContext(),
        [](void* data, size_t index) { (*static_cast<decltype(run_task)*>(data))(index); },
        static_cast<size_t>(count), 0, &run_task));
    if (status.IsOK()) return;
    // Nothing may be thrown through the library. Any one task finishes all that is left.
    runner->failure_ = std::move(status);
    run_task(0);
  }

  Ort::KernelContext call_{nullptr};
  Ort::Status failure_{nullptr};
  Run run_;
};

Runners::Runners(const lw_context_desc& desc) : desc_(desc) {
  give_back(take());
  // The defaults are settled now, and the caller's name for the tier need not last.
  desc_.isa = lw_context_isa(idle_[0]->context().get());
  desc_.threads = idle_[0]->context().threads();
}

Runners::~Runners() = default;

std::unique_ptr<Runner> Runners::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Runner>(desc_);
  std::unique_ptr<Runner> runner = std::move(idle_.back());
  idle_.pop_back();
  return runner;
}

void Runners::give_back(std::unique_ptr<Runner> runner) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(runner));
}

CompiledPart::CompiledPart(std::function<Graph()> make, Runners& runners)
    : OrtNodeComputeInfo{}, make_(std::move(make)), runners_(runners) {
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
    *state = self;
    return guarded([&] { static_cast<CompiledPart*>(self)->program(); });
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guarded([&] { static_cast<CompiledPart*>(self)->run(Ort::KernelContext(call)); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

const Program& CompiledPart::program() {
  if (!program_) program_ = std::make_unique<Program>(std::exchange(make_, {})());
  return *program_;
}

void CompiledPart::run(Ort::KernelContext call) {
  std::unique_ptr<Runner> runner = runners_.take();
  runner->execute(*program_, call);
  runners_.give_back(std::move(runner));
}

}  // namespace lanewise::onnx
