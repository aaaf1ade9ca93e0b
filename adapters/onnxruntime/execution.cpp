#include "adapters/onnxruntime/execution.h"

#include <cstring>
#include <utility>

namespace lanewise::onnx {

// A context over the engine's threads, and memory that grows to the largest plan.
class Runner {
 public:
  explicit Runner(lw_context_desc desc) {
    desc.parallel_for = parallel_for;
    desc.parallel_for_data = this;
    context_ = Context(desc);
  }

  const Context& context() const { return context_; }

  void run(const Plan& plan, Ort::KernelContext call) {
    call_ = call.GetOrtKernelContext();
    const size_t arena_bytes = static_cast<size_t>(plan.arena_floats) * sizeof(float);
    std::byte* memory = reserve(arena_bytes + plan.workspace_bytes);
    buffers_.clear();
    std::vector<StandIn> stand_ins;
    for (const Buffer& buffer : plan.buffers) {
      void* start = locate(buffer, plan, call);
      if (reinterpret_cast<uintptr_t>(start) % sizeof(float) != 0 && buffer.floats > 0)
        start = stand_ins.emplace_back(buffer, start).memory.data();
      buffers_.push_back(static_cast<float*>(start));
    }
    const Frame frame{context_, buffers_, {memory + arena_bytes, plan.workspace_bytes}};
    for (const Step& step : plan.steps) step(frame);
    for (const StandIn& each : stand_ins) each.deliver();
    Ort::ThrowOnError(std::exchange(failure_, Ort::Status(nullptr)));
  }

 private:
  // An aligned copy of a caller's array that is not.
  struct StandIn {
    StandIn(const Buffer& buffer, void* given)
        : memory(static_cast<size_t>(buffer.floats) * sizeof(float)),
          output(buffer.home == Buffer::Home::kOutput ? given : nullptr) {
      if (output == nullptr) std::memcpy(memory.data(), given, memory.size());
    }
    void deliver() const {
      if (output != nullptr) std::memcpy(output, memory.data(), memory.size());
    }

    Memory memory;
    void* output;
  };

  static void parallel_for(void* self, int64_t count, lw_task_fn task, void* task_data) {
    auto* runner = static_cast<Runner*>(self);
    auto run_task = [&](size_t index) { task(task_data, static_cast<int64_t>(index)); };
    Ort::Status status(Ort::GetApi().KernelContext_ParallelFor(
        runner->call_,
        [](void* data, size_t index) { (*static_cast<decltype(run_task)*>(data))(index); },
        static_cast<size_t>(count), 0, &run_task));
    if (status.IsOK()) return;
    // Nothing may be thrown through the library. Any one task finishes all that is left.
    runner->failure_ = std::move(status);
    run_task(0);
  }

  std::byte* reserve(size_t bytes) {
    if (memory_.data() == nullptr || bytes > memory_.size()) {
      memory_ = {};  // So that the two never add up.
      memory_ = Memory(bytes);
    }
    return memory_.data();
  }

  // No step writes to an input or a constant.
  void* locate(const Buffer& buffer, const Plan& plan, Ort::KernelContext call) const {
    const auto place = static_cast<size_t>(buffer.place);
    switch (buffer.home) {
      case Buffer::Home::kInput: return const_cast<void*>(call.GetInput(place).GetTensorRawData());
      case Buffer::Home::kOutput:
        return call.GetOutput(place, plan.outputs[place]).GetTensorMutableRawData();
      case Buffer::Home::kConstant: return const_cast<float*>(buffer.constant);
      default: return reinterpret_cast<float*>(memory_.data()) + place;
    }
  }

  Context context_;
  const OrtKernelContext* call_ = nullptr;
  Ort::Status failure_{nullptr};
  Memory memory_;
  std::vector<float*> buffers_;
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

CompiledPart::CompiledPart(Program program, Runners& runners)
    : OrtNodeComputeInfo{}, program_(std::move(program)), runners_(runners) {
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guarded([&] { static_cast<CompiledPart*>(self)->run(Ort::KernelContext(call)); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

void CompiledPart::run(Ort::KernelContext call) {
  std::vector<InputShape> shapes(program_.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (program_.inputs[i] == kNone) continue;
    const Ort::ConstValue input = call.GetInput(i);
    require(input != nullptr, "an input is missing");
    shapes[i].sizes = input.GetTensorTypeAndShapeInfo().GetShape();
    if (program_.types[program_.inputs[i]] != Type::kInt64) continue;
    Sizes& integers = shapes[i].integers;
    integers.resize(element_count(shapes[i].sizes));
    std::copy_n(static_cast<const std::byte*>(input.GetTensorRawData()),
                integers.size() * sizeof(int64_t), reinterpret_cast<std::byte*>(integers.data()));
  }
  std::unique_ptr<Runner> runner = runners_.take();
  runner->run(*plan_for(shapes, runner->context()), call);
  runners_.give_back(std::move(runner));
}

std::shared_ptr<const Plan> CompiledPart::plan_for(const std::vector<InputShape>& shapes,
                                                   const Context& context) {
  constexpr size_t kMostPlans = 8;
  std::unique_lock lock(mutex_);
  for (const auto& plan : recent_plans_) {
    if (plan->inputs == shapes) return plan;
  }
  lock.unlock();
  auto plan = std::make_shared<const Plan>(make_plan(program_, shapes, context));
  lock.lock();
  if (recent_plans_.size() == kMostPlans) recent_plans_.erase(recent_plans_.begin());
  return recent_plans_.emplace_back(std::move(plan));
}

}  // namespace lanewise::onnx
