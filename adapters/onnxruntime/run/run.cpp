#include "adapters/onnxruntime/run/run.h"

#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Shorter rows are quicker to compute side by side, and then to copy.
constexpr int64_t kFewestSeatBytes = 16;

bool is_aligned(const Tensor& tensor) {
  return (reinterpret_cast<uintptr_t>(tensor.data) & (bytes_of(tensor.type) - 1)) == 0;
}

}  // namespace

void Run::execute(const Program& program, Caller& caller) {
  program_ = &program;
  caller_ = &caller;
  operation_ = nullptr;
  const Graph& graph = program.graph;
  tensors_.resize(program.slots);
  outputs_.resize(graph.outputs.size());
  const auto fail = [&](const char* problem) {
    clear();
    reject((operation_ == nullptr ? "" : "node " + operation_->node->name + ": ") + problem);
  };
  try {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      if (graph.inputs[i] != kNone)
        tensors_[program.variables[graph.inputs[i]].slot] = aligned(caller.input(i));
    }
    perform(program.operations);
    operation_ = nullptr;
    deliver();
  } catch (const std::invalid_argument& error) {
    fail(error.what());
  } catch (const Error& error) {
    fail(error.what());
  } catch (...) {
    clear();
    throw;
  }
  clear();
}

void Run::perform(const std::vector<Operation>& operations) {
  for (const Operation& operation : operations) {
    operation_ = &operation;
    operation.kernel(*this);
    for (const int64_t value : operation.releases) {
      Tensor& tensor = tensors_[program_->variables[value].slot];
      tensor.type = Type::kOther;
      tensor.lease = {};
    }
  }
}

void Run::fall_back() {
  require(!operation_->fallback.empty(), "its inputs do not have the shapes that it takes");
  perform(operation_->fallback);
}

void Run::clear() {
  tensors_.clear();
  inputs_.clear();
  wholes_.clear();
  outputs_.clear();
  needs_[program_] = arena_.end_run();
  int64_t needed = 0;
  for (const auto& [program, bytes] : needs_) needed = std::max(needed, bytes);
  arena_.trim(needed);
}

Tensor Run::aligned(const Tensor& given) {
  require(given.is_present(), "an input has a type that Lanewise lacks");
  if (is_aligned(given)) {
    inputs_.emplace_back(given.data, given.count() * bytes_of(given.type));
    return given;
  }
  Tensor copy = temporary(given.type, given.sizes);
  std::copy_n(given.data, given.count() * bytes_of(given.type), copy.data);
  return copy;
}

const Tensor& Run::target_of(size_t output, const Sizes& sizes) {
  std::optional<Tensor>& target = outputs_[output];
  const Type type = program_->variables[program_->graph.outputs[output]].type;
  if (!target) target = Tensor::dense(caller_->output(output, sizes), type, sizes);
  require(target->sizes == sizes, "an output has changed its shape");
  return *target;
}

bool Run::overlaps_an_input(const Tensor& target) const {
  const std::byte* end = target.data + target.count() * bytes_of(target.type);
  return std::ranges::any_of(inputs_, [&](std::span<const std::byte> input) {
    return std::less()(input.data(), end) &&
           std::less<const std::byte*>()(target.data, input.data() + input.size());
  });
}

void Run::deliver() {
  const auto result_of = [&](size_t output) -> Tensor& {
    const Variable& variable = program_->variables[program_->graph.outputs[output]];
    require(!variable.is_constant && tensors_[variable.slot].is_present() &&
                variable.type != Type::kOther,
            "an output was not computed");
    return tensors_[variable.slot];
  };
  bool overwrites_inputs = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& target = target_of(i, result_of(i).sizes);
    overwrites_inputs |= !result_of(i).is(target) && overlaps_an_input(target);
  }
  // A result without a lease may be a view of one.
  for (size_t i = 0; overwrites_inputs && i < outputs_.size(); ++i) {
    Tensor& result = result_of(i);
    if (result.lease.block() == nullptr) result = copied(*this, result, result.order());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& target = target_of(i, result_of(i).sizes);
    const Tensor place = is_aligned(target) ? target : temporary(target.type, target.sizes);
    copy(*this, result_of(i), place);
    if (!is_aligned(target))
      std::copy_n(place.data, place.count() * bytes_of(place.type), target.data);
  }
}

const Tensor& Run::view(size_t index) {
  require(has(index), "it lacks an input");
  const Variable& variable = program_->variables[operation_->inputs[index]];
  const Tensor& tensor = (variable.is_constant ? program_->constants : tensors_)[variable.slot];
  require(tensor.is_present(), "an input was not computed");
  return tensor;
}

const Tensor& Run::input(size_t index) {
  const Tensor& tensor = view(index);
  // No constant has repeats, and other readers will want the copy too.
  if (tensor.repeats > 1) const_cast<Tensor&>(tensor) = copied(*this, tensor, tensor.order());
  return tensor;
}

Tensor Run::floats(size_t index) {
  return has(index) ? as_type(*this, input(index), Type::kFloat) : Tensor{};
}

Sizes Run::integers(size_t index, const Sizes& otherwise) {
  if (!has(index)) return otherwise;
  const auto read = [](const Tensor& tensor) {
    const auto* first = reinterpret_cast<const int64_t*>(tensor.data);
    return Sizes(first, first + tensor.count());
  };
  const Tensor& given = input(index);
  if (given.type == Type::kInt64 && given.is_row_major()) return read(given);
  const Tensor plain = temporary(Type::kInt64, given.sizes);
  copy(*this, given, plain);
  return read(plain);
}

bool Run::can_overwrite(size_t index) {
  const Tensor& tensor = input(index);
  const Block* block = tensor.lease.block();
  return block != nullptr && block->leases == 1 &&
         block->bytes == tensor.count() * bytes_of(tensor.type) &&
         std::ranges::count(operation_->releases, operation_->inputs[index]) > 0 &&
         variable().seat == kNone && variable().output == kNone;
}

const Variable& Run::variable(size_t output) const {
  require(wants(output), "it lacks an output");
  return program_->variables[operation_->outputs[output]];
}

Tensor Run::place(const Sizes& sizes, const Order& order, Type type, size_t output) {
  if (!wants(output)) return temporary(type, sizes, order);
  return place_value(static_cast<ValueId>(operation_->outputs[output]), sizes, order, type);
}

Tensor Run::place_over(const Tensor& input, const Sizes& sizes, size_t output) {
  const int index = wants(output) ? variable(output).output : kNone;
  if (index != kNone && input.sizes == sizes && target_of(index, sizes).is(input)) return input;
  return place(sizes, row_major(sizes.size()), input.type, output);
}

Tensor Run::place_value(ValueId value, const Sizes& sizes, const Order& order, Type type) {
  const Variable& variable = program_->variables[value];
  if (variable.output != kNone && variable.type == type &&
      Tensor::dense(nullptr, type, sizes).is_dense(order)) {
    const Tensor& target = target_of(variable.output, sizes);
    if (is_aligned(target) && !overlaps_an_input(target)) return target;
  }
  if (variable.seat == kNone) return temporary(type, sizes, order);

  const auto& [whole, axis, first, count, total] = program_->seats[variable.seat];
  // The caller makes an output only once, so its sizes must not rest on hints.
  if (sizes.size() > axis && sizes[axis] == count && order.back() == axis &&
      count * bytes_of(type) >= kFewestSeatBytes) {
    const Sizes all = sizes.with(axis, total);
    const bool is_output = program_->variables[whole].output != kNone;
    if (!wholes_.contains(whole))
      wholes_[whole] =
          is_output ? temporary(type, all, order) : place_value(whole, all, order, type);
    const Tensor& memory = wholes_[whole];
    if (memory.sizes == all && memory.type == type && memory.row_stride(order))
      return memory.sliced(axis, first, count);
  }
  return temporary(type, sizes, order);
}

Tensor Run::take_whole() {
  const auto found = wholes_.extract(value_at(operation_->outputs, 0));
  return found.empty() ? Tensor{} : found.mapped();
}

void Run::cancel_seats() {
  for (int seat = variable().seat; seat != kNone;) {
    const ValueId whole = program_->seats[seat].whole;
    wholes_.erase(whole);
    seat = program_->variables[whole].seat;
  }
}

void Run::give(Tensor tensor, size_t output) {
  if (wants(output)) tensors_[variable(output).slot] = std::move(tensor);
}

Tensor Run::temporary(Type type, const Sizes& sizes, const Order& order) {
  Tensor tensor = Tensor::dense(nullptr, type, sizes, order);
  tensor.lease = arena_.take(tensor.count() * bytes_of(type));
  tensor.data = tensor.lease.block()->start;
  return tensor;
}

Tensor Run::temporary(Type type, const Sizes& sizes) {
  return temporary(type, sizes, row_major(sizes.size()));
}

}  // namespace lanewise::onnx
