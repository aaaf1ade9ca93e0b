#include "api/diagnostics/observed_call.h"

#include <chrono>

#include "api/diagnostics/environment.h"
#include "dispatch/error.h"

namespace lw {
namespace {

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

bool tensors_are_examined() {
  start_environment_observers();
  return Observer::any_examines_tensors();
}

lw_status execute_observed(const lw_context& context, const Job& job, Workspace workspace,
                           const Call& call) {
  start_environment_observers();
  LW_TRY(Observer::tell_all_before(call));
  const int64_t start = nanoseconds_now();
  LW_TRY(execute(context, job, workspace));
  const lw_trace_event event{sizeof event,  call.operation, call.name(),
                             call.shape,    context.isa,    job.kernel(),
                             job.threads(), start,          nanoseconds_now() - start,
                             call.flops,    call.bytes()};
  if (context.trace != nullptr) context.trace(context.trace_data, &event);
  return Observer::tell_all_after(call, event);
}

}  // namespace lw
