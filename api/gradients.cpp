// The backward passes of convolutions and pools.
#include <lanewise/gradient.h>

#include <new>

#include "api/checked_gradient.h"
#include "api/checked_run.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "dispatch/os/memory.h"
#include "kernels/ops/gradient/input_gradient.h"
#include "kernels/ops/gradient/job_choice.h"
#include "kernels/ops/gradient/pool_gradient_job.h"
#include "kernels/ops/layer_job.h"

namespace lw {
namespace {

// What a call's jobs need in turn: memory that all their threads share, and then each thread's own.
struct Needs {
  void cover(Index shared, const Job& job) {
    shared_bytes = std::max(shared_bytes, shared);
    scratch_bytes = std::max(scratch_bytes, job.scratch_bytes());
    threads = std::max(threads, job.threads());
  }
  // At any alignment.
  size_t bytes() const {
    return static_cast<size_t>(shared_bytes + kCacheLine) + workspace_for(threads, scratch_bytes);
  }

  Index shared_bytes = 0;
  Index scratch_bytes = 0;
  Index threads = 1;
};

// Calls visit(job). With no memory for the layer, the job is only a plan.
void with_input_job(const Machine& machine, const Adjoint& adjoint, std::byte* memory,
                    JobVisitor visit) {
  const Layer& layer = memory == nullptr ? adjoint.header() : *new (memory) Layer(adjoint.header());
  with_layer_job(machine, adjoint.run_of(layer),
                 [&](const Job& job) { visit(InputGradientJob(machine, adjoint, memory, job)); });
}

lw_status cover_input_gradient(const Machine& machine, const Adjoint& adjoint, Needs& needs) {
  LW_REQUIRE(adjoint.header().size <= kMaxElements,
             "weights is too large: its packed size overflows");
  with_input_job(machine, adjoint, nullptr,
                 [&](const Job& job) { needs.cover(adjoint.header().size, job); });
  return LW_OK;
}

void cover_weight_gradient(const Machine& machine, const WeightGradient& problem, Needs& needs) {
  with_weight_gradient_job(machine, problem, nullptr,
                           [&](const Job& job) { needs.cover(problem.shared_bytes(), job); });
}

bool is_wanted(const WeightGradient& problem) {
  return problem.target.weights != nullptr || problem.target.channel_sums != nullptr;
}

lw_status run_backward(const lw_context& context, const BackwardPass& pass, Index algorithm,
                       Workspace workspace) {
  const Machine& machine = context.machine;
  const bool has_input = pass.input_gradient.start != nullptr && pass.forward.batch > 0;
  const bool stays_direct =
      has_input && algorithm == LW_CONV_AUTO && Adjoint(pass, algorithm).weights_count();
  const Adjoint adjoint(pass, stays_direct ? Index{LW_CONV_DIRECT} : algorithm);
  const WeightGradient sums[] = {WeightGradient::of_weights(pass),
                                 WeightGradient::of_transposed_bias(pass)};
  Needs needs;
  if (has_input) LW_TRY(cover_input_gradient(machine, adjoint, needs));
  for (const WeightGradient& problem : sums) {
    if (is_wanted(problem)) cover_weight_gradient(machine, problem, needs);
  }

  // One allocation serves every job, so that none can fail after another has written.
  LW_TRY(check_workspace(workspace, needs.bytes()));
  Memory owned;
  if (workspace.memory == nullptr) {
    owned = allocate(static_cast<Index>(needs.bytes()));
    if (!owned)
      return fail(LW_OUT_OF_MEMORY, "no memory for %zu bytes of workspace", needs.bytes());
    workspace = {owned.get(), needs.bytes()};
  }
  const auto shared_bytes = static_cast<size_t>(needs.shared_bytes);
  auto* shared = static_cast<std::byte*>(
      std::align(kCacheLine, shared_bytes, workspace.memory, workspace.size));
  const Workspace rest{shared + shared_bytes, workspace.size - shared_bytes};

  lw_status status = LW_OK;
  const auto run = [&](const Job& job, Gradient gradient) {
    status = execute_call(context, job, rest, [&] { return describe_call(pass, gradient); });
  };
  if (has_input)
    with_input_job(machine, adjoint, shared, [&](const Job& job) { run(job, Gradient::kInput); });
  for (const WeightGradient& problem : sums) {
    if (status != LW_OK || !is_wanted(problem)) continue;
    with_weight_gradient_job(machine, problem, shared, [&](const Job& job) {
      run(job, problem.target.weights != nullptr ? Gradient::kWeights : Gradient::kBias);
    });
  }
  return status;
}

lw_status plan_backward(const Machine& machine, const BackwardPass& pass, Index algorithm,
                        lw_plan& plan) {
  const Adjoint adjoint(pass, algorithm);
  Needs needs{.threads = machine.threads};
  LW_TRY(cover_input_gradient(machine, adjoint, needs));
  LW_TRY(cover_input_gradient(machine, Adjoint(pass, LW_CONV_DIRECT), needs));
  cover_weight_gradient(machine, WeightGradient::of_weights(pass), needs);
  if (pass.forward.layer.is_transposed != 0)
    cover_weight_gradient(machine, WeightGradient::of_transposed_bias(pass), needs);
  with_input_job(machine, adjoint, nullptr, [&](const Job& job) { describe(job, plan); });
  plan.workspace_size = needs.bytes();
  write_output_size(pass.forward, plan);
  return LW_OK;
}

}  // namespace
}  // namespace lw

lw_status lw_conv_gradients(const lw_context* context, const lw_conv_desc* conv,
                            const lw_gradient_desc* desc) {
  using namespace lw;
  Entry<lw_conv_desc> conv_entry;
  LW_TRY(conv_entry.read(context, "conv", conv));
  Entry<lw_gradient_desc> entry;
  LW_TRY(entry.read("desc", desc));
  CheckedGradient checked;
  LW_TRY(checked.read(*conv, *desc, true));
  return run_backward(*context, checked.pass(), conv->algorithm,
                      {desc->workspace, desc->workspace_size});
}

lw_status lw_conv_gradients_plan(const lw_context* context, const lw_conv_desc* conv,
                                 const lw_gradient_desc* desc, lw_plan* plan) {
  using namespace lw;
  Result<lw_plan> result;
  LW_TRY(result.open("plan", plan));
  Entry<lw_conv_desc> conv_entry;
  LW_TRY(conv_entry.read(context, "conv", conv));
  Entry<lw_gradient_desc> entry;
  LW_TRY(entry.read("desc", desc));
  CheckedGradient checked;
  LW_TRY(checked.read(*conv, *desc, false));
  LW_TRY(plan_backward(context->machine, checked.pass(), conv->algorithm, *result));
  return result.commit();
}

lw_status lw_pool_gradient(const lw_context* context, const lw_pool_desc* pool,
                           const lw_gradient_desc* desc) {
  using namespace lw;
  Entry<lw_pool_desc> pool_entry;
  LW_TRY(pool_entry.read(context, "pool", pool));
  Entry<lw_gradient_desc> entry;
  LW_TRY(entry.read("desc", desc));
  CheckedGradient checked;
  LW_TRY(checked.read(*pool, *desc));
  if (desc->input_gradient == nullptr) return LW_OK;
  return execute_call(*context, PoolGradientJob(context->machine, checked.pass()), {},
                      [&] { return describe_call(checked.pass(), Gradient::kInput); });
}
