// What a context holds.
#pragma once

#include <lanewise/context.h>

#include <atomic>

#include "dispatch/thread_pool.h"
#include "kernels/ops/job.h"

struct lw_context {
  const char* isa;
  lw::Machine machine;
  bool flushes_to_zero;
  lw_parallel_for_fn parallel_for;
  void* parallel_for_data;
  lw::ThreadPool* pool;  // Owned; null with one thread or with parallel_for.
  lw_trace_fn trace;
  void* trace_data;
};

namespace lw {

// `desc` has been checked.
lw_status create_context(const lw_context_desc& desc, lw_context*& context);
void destroy_context(lw_context* context);

// Null until the first call that needs it has set it up.
extern std::atomic<const lw_context*> null_context;
lw_status set_up_null_context(const lw_context*& context);

// Replaces a null `context` with the default tier on the calling thread.
inline lw_status resolve(const lw_context*& context) {
  if (context == nullptr) context = null_context.load(std::memory_order_acquire);
  return context != nullptr ? LW_OK : set_up_null_context(context);
}

}  // namespace lw
