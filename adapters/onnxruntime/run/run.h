// Walks a program. To a kernel, it is the inputs and outputs of the current operation.
#pragma once

#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

// Whoever asks for a run.
class Caller {
 public:
  // Row-major, at any alignment.
  virtual Tensor input(size_t index) = 0;
  virtual void* output(size_t index, const Sizes& sizes) = 0;

 protected:
  ~Caller() = default;
};

// It serves one run at a time, and keeps its memory for the next.
class Run {
 public:
  explicit Run(Context context) : context_(std::move(context)) {}

  void execute(const Program& program, Caller& caller);

  const Context& context() const { return context_; }
  const Program& program() const { return *program_; }

  size_t input_count() const { return operation_->inputs.size(); }
  bool has(size_t input) const { return value_at(operation_->inputs, input) != kNone; }
  // As it lies, perhaps with repeats. Throws if there is none.
  const Tensor& view(size_t index);
  const Tensor& input(size_t index);
  // In f32. It is absent if the operation has no such input.
  Tensor floats(size_t index);
  // The elements of a small input, or `otherwise` if there is none.
  Sizes integers(size_t index, const Sizes& otherwise = {});
  // Whether the first output may take this input's memory.
  bool can_overwrite(size_t input);

  size_t output_count() const { return operation_->outputs.size(); }
  bool wants(size_t output) const { return value_at(operation_->outputs, output) != kNone; }
  const Variable& variable(size_t output = 0) const;
  // Where to compute an output of just these sizes: as rows in `order`, perhaps with gaps between
  // them. That is the caller's memory or a seat in a concatenation, if either will do.
  Tensor place(const Sizes& sizes, const Order& order, Type type = Type::kFloat, size_t output = 0);
  // The same for a row-major output that the caller may bind to the very memory of `input`.
  Tensor place_over(const Tensor& input, const Sizes& sizes, size_t output);
  // The memory in which this concatenation's parts were seated, if any were.
  Tensor take_whole();
  // Lets no part take a seat in memory that was set aside for what this value goes into.
  void cancel_seats();
  void give(Tensor tensor, size_t output = 0);
  // Runs the operation's general steps, which give its outputs.
  void fall_back();

  Tensor temporary(Type type, const Sizes& sizes, const Order& order);
  Tensor temporary(Type type, const Sizes& sizes);

  // Makes a call of the library's, with as much workspace as plan() says if it lacks any.
  template <class Desc, class Call, class Plan>
  void with_workspace(Desc& desc, Call call, Plan plan) {
    for (bool is_first = true;; is_first = false) {
      desc.workspace = workspace_.data();
      desc.workspace_size = workspace_.size();
      const lw_status status = call();
      if (status != LW_BUFFER_TOO_SMALL || !is_first) return check(status);
      workspace_ = Memory(0);  // So that the two never add up.
      workspace_ = Memory(static_cast<int64_t>(plan().workspace_size * 5 / 4));
    }
  }

 private:
  static ValueId value_at(const Sizes& values, size_t index) {
    return static_cast<int64_t>(index) < values.size() ? static_cast<ValueId>(values[index])
                                                       : kNone;
  }

  void perform(const std::vector<Operation>& operations);
  Tensor place_value(ValueId value, const Sizes& sizes, const Order& order, Type type);
  Tensor aligned(const Tensor& given);
  const Tensor& target_of(size_t output, const Sizes& sizes);
  bool overlaps_an_input(const Tensor& target) const;
  void deliver();
  void clear();

  Context context_;
  Memory workspace_{0};
  Arena arena_;
  std::map<const Program*, int64_t> needs_;  // Of the arena, in each one's latest run.
  std::vector<Tensor> tensors_;
  std::vector<std::span<const std::byte>> inputs_;
  std::map<ValueId, Tensor> wholes_;
  std::vector<std::optional<Tensor>> outputs_;  // Those that the caller has made.
  const Program* program_ = nullptr;
  Caller* caller_ = nullptr;
  const Operation* operation_ = nullptr;
};

}  // namespace lanewise::onnx
