#include "api/checked_run.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "api/layer_handle.h"
#include "kernels/ops/layer_job.h"

namespace lw {
namespace {

// Checks a run, and returns visit(context, run, job).
template <class Visit>
lw_status with_checked_job(const lw_context* context, const lw_layer* layer,
                           const lw_run_desc* desc, bool checks_pointers, Visit visit) {
  LayerRun run{*layer->packed};
  lw_status status = read_run(*desc, context->machine, run);
  if (status == LW_OK) status = check_memory(*desc, run, run, checks_pointers);
  if (status != LW_OK) return name_the_layer(status, run.layer);
  with_layer_job(context->machine, run,
                 [&](const Job& job) { status = visit(*context, run, job); });
  return status;
}

}  // namespace
}  // namespace lw

lw_status lw_layer_run(const lw_context* context, const lw_layer* layer, const lw_run_desc* run) {
  using namespace lw;
  LW_REQUIRE(layer != nullptr, "layer is null");
  Entry<lw_run_desc> entry;
  LW_TRY(entry.read(context, "run", run));
  return with_checked_job(context, layer, run, true,
                          [&](const lw_context& resolved, const LayerRun& checked, const Job& job) {
                            return execute_call(resolved, job,
                                                {run->workspace, run->workspace_size},
                                                [&] { return describe_call(checked); });
                          });
}

lw_status lw_layer_plan(const lw_context* context, const lw_layer* layer, const lw_run_desc* run,
                        lw_plan* plan) {
  using namespace lw;
  Result<lw_plan> result;
  LW_TRY(result.open("plan", plan));
  LW_REQUIRE(layer != nullptr, "layer is null");
  Entry<lw_run_desc> entry;
  LW_TRY(entry.read(context, "run", run));
  return with_checked_job(context, layer, run, false,
                          [&](const lw_context& resolved, const LayerRun& checked, const Job& job) {
                            describe(job, *result);
                            const Machine& machine = resolved.machine;
                            result->workspace_size = workspace_for(
                                machine.threads,
                                most_scratch_bytes(machine, checked, job.scratch_bytes()));
                            write_output_size(checked, *result);
                            return result.commit();
                          });
}
