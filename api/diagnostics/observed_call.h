// Runs a call under the eyes of the log, the trace hook, profiles and finite checks.
#pragma once

#include "api/diagnostics/call.h"
#include "api/diagnostics/observer.h"
#include "dispatch/execute.h"

namespace lw {

inline bool is_observed(const lw_context& context) {
  return observer_count.load(std::memory_order_relaxed) != 0 || context.trace != nullptr;
}

[[gnu::cold]] bool tensors_are_examined();

[[gnu::cold]] lw_status execute_observed(const lw_context& context, const Job& job,
                                         Workspace workspace, const Call& call);

template <class Describe>
[[gnu::cold, gnu::noinline]] lw_status describe_and_execute(const lw_context& context,
                                                            const Job& job, Workspace workspace,
                                                            Describe describe) {
  return execute_observed(context, job, workspace, describe());
}

// `describe()` gives the Call.
template <class Describe>
lw_status execute_call(const lw_context& context, const Job& job, Workspace workspace,
                       Describe describe) {
  if (is_observed(context)) return describe_and_execute(context, job, workspace, describe);
  return execute(context, job, workspace);
}

}  // namespace lw
