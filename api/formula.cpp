#include <optional>

#include "api/checked_tensor.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/tensor/formula_job.h"
#include "kernels/ops/tensor/tensor_jobs.h"

namespace lw {
namespace {

constexpr const char* kInputNames[LW_MAX_INPUTS] = {"inputs[0]", "inputs[1]", "inputs[2]",
                                                    "inputs[3]", "inputs[4]", "inputs[5]",
                                                    "inputs[6]", "inputs[7]"};

// `value` is its own number. Sets its bit of `integers` if it gives them.
lw_status check_step(const lw_step& step, int index, int value, uint64_t& integers) {
  LW_TRY(check_choice("a step's kind", step.kind, kLastStepKind, "LW_STEP_"));
  const StepKind& kind = kind_of(step);
  const auto is_integer = [&](int32_t operand) { return (integers >> operand & 1) != 0; };
  for (int i = 0; i < 3; ++i) {
    const int32_t operand = step.operands[i];
    LW_REQUIRE(i < kind.operands ? operand >= 0 && operand < value : operand == 0,
               "steps[%d].operands[%d] is %d, but %s takes %d of the %d earlier values", index, i,
               operand, kind.name, kind.operands, value);
  }
  const bool takes_integers = kind.operands > 0 && is_integer(telling_operand(step));
  for (int i = 0; i < kind.operands; ++i) {
    const bool is_condition = step.kind == LW_STEP_SELECT && i == 0;
    const bool wants_integer = takes_integers && !is_condition && kind.on_integers != nullptr;
    LW_REQUIRE(is_integer(step.operands[i]) == wants_integer,
               "steps[%d].operands[%d] is %s, which %s cannot take there", index, i,
               wants_integer ? "a float" : "an integer", kind.name);
  }
  LW_REQUIRE(step.kind == LW_STEP_CONSTANT || is_zero(step.constant),
             "steps[%d].constant is set, but its kind is %s", index, kind.name);
  LW_REQUIRE(step.kind == LW_STEP_ACTIVATE || step.activation.kind == LW_ACTIVATION_NONE,
             "steps[%d].activation is set, but its kind is %s", index, kind.name);
  integers |= uint64_t{gives_integers(kind, takes_integers)} << value;
  return check_activation(step.activation);
}

lw_status check_array(const char* name, const void* array, const char* count_name, Index count,
                      Index most) {
  LW_REQUIRE(array != nullptr || count == 0, "%s is null", name);
  return check_range(count_name, count, 0, most);
}

}  // namespace
}  // namespace lw

lw_status lw_evaluate(const lw_context* context, const lw_formula_desc* desc) {
  using namespace lw;
  Entry<lw_formula_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  LW_TRY(check_array("inputs", desc->inputs, "input_count", desc->input_count, LW_MAX_INPUTS));
  LW_TRY(check_array("steps", desc->steps, "step_count", desc->step_count, LW_MAX_STEPS));
  LW_REQUIRE(desc->input_count + desc->step_count > 0, "input_count and step_count are both 0");
  const auto count = static_cast<int>(desc->input_count);
  Tensor output("output");
  LW_TRY(output.read(desc->output, kAnyType));

  std::array<std::optional<Tensor>, LW_MAX_INPUTS> inputs;
  std::array<const lw_tensor*, LW_MAX_INPUTS> read;
  uint64_t integers = 0;
  for (int i = 0; i < count; ++i) {
    Tensor& input = inputs[i].emplace(kInputNames[i]);
    LW_TRY(input.read(desc->inputs[i], kAnyType));
    LW_TRY(input.broadcast_to(output));
    LW_TRY(check_memory(output, {&input}));
    integers |= uint64_t{is_integer_type(input.type)} << i;
    read[i] = &input;
  }
  const std::span steps(desc->steps, desc->step_count);
  for (int i = 0; i < desc->step_count; ++i) LW_TRY(check_step(steps[i], i, count + i, integers));
  LW_TRY(output.extent().check_pointer());
  LW_TRY(output.extent().check_apart_from(
      {"steps", {desc->steps, 1}, static_cast<Index>(steps.size_bytes()), {}}));

  const auto run = [&](const char* operation, const Job& job) {
    return execute_call(*context, job, {}, [&] {
      Call call = describe_call(operation, output.view(), output.view());
      for (int i = 0; i < LW_MAX_INPUTS; ++i)
        call.inputs[i] = inputs[i] ? inputs[i]->view() : TensorView{};
      return call;
    });
  };
  if (steps.empty() && inputs[count - 1]->type == output.type) {
    const Tensor& input = *inputs[count - 1];
    if (output.is(input)) return LW_OK;
    return run("copy", CopyJob(context->machine, loops_of(input, Tensor(""), output), input.data,
                               desc->output.data, output.type));
  }
  const Formula formula{std::span(read).first(count), steps, output, integers};
  return run(steps.empty()       ? "convert"
             : steps.size() == 1 ? kind_of(steps[0]).name
                                 : "formula",
             FormulaJob(context->machine, formula));
}
