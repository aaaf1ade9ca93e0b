#include "adapters/onnxruntime/execution.h"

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
    for (const Buffer& buffer : plan.buffers) buffers_.push_back(locate(buffer, plan, call));
    const Frame frame{context_, buffers_, {memory + arena_bytes, plan.workspace_bytes}};
    for (const Step& step : plan.steps) step(frame);
  }

 private:
  static void parallel_for(void* runner, int64_t count, lw_task_fn task, void* task_data) {
    auto run_task = [&](size_t index) { task(task_data, static_cast<int64_t>(index)); };
    const Ort::Status status(Ort::GetApi().KernelContext_ParallelFor(
        static_cast<Runner*>(runner)->call_,
        [](void* data, size_t index) { (*static_cast<decltype(run_task)*>(data))(index); },
        static_cast<size_t>(count), 0, &run_task));
    // Any one task finishes all the work that the others have not begun.
    if (!status.IsOK()) run_task(0);
  }

  std::byte* reserve(size_t bytes) {
    if (memory_.data() == nullptr || bytes > memory_.size()) {
      memory_ = {};  // So that the two never add up.
      memory_ = Memory(bytes);
    }
    return memory_.data();
  }

  // No step writes to an input or a constant.
  float* locate(const Buffer& buffer, const Plan& plan, Ort::KernelContext call) const {
    const auto place = static_cast<size_t>(buffer.place);
    switch (buffer.home) {
      case Buffer::Home::kInput:
        return const_cast<float*>(call.GetInput(place).GetTensorData<float>());
      case Buffer::Home::kOutput:
        return call.GetOutput(place, plan.outputs[place]).GetTensorMutableData<float>();
      case Buffer::Home::kConstant: return const_cast<float*>(buffer.constant);
      default: return reinterpret_cast<float*>(memory_.data()) + place;
    }
  }

  Context context_;
  const OrtKernelContext* call_ = nullptr;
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
    const auto* integers = input.GetTensorData<int64_t>();
    shapes[i].integers.assign(integers, integers + element_count(shapes[i].sizes));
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
