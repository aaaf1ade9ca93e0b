#include "api/diagnostics/observed_call.h"

#include <algorithm>

#include "api/diagnostics/environment.h"
#include "dispatch/error.h"
#include "dispatch/os/process.h"

namespace lw {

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
  // A call may be shorter than the clock's tick.
  const int64_t duration = std::max<int64_t>(nanoseconds_now() - start, 1);
  const lw_trace_event event{sizeof event, call.operation, call.name(),   call.shape,
                             context.isa,  job.kernel(),   job.threads(), start,
                             duration,     call.flops,     call.bytes()};
  if (context.trace != nullptr) context.trace(context.trace_data, &event);
  return Observer::tell_all_after(call, event);
}

}  // namespace lw
