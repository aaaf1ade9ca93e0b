// Runs a job on a context's threads.
#pragma once

#include "dispatch/context.h"

namespace lw {

// The caller's scratch memory. If it is null, a call finds its own.
struct Workspace {
  void* memory = nullptr;
  size_t size = 0;
};

lw_status execute(const lw_context& context, const Job& job, Workspace workspace = {});

// Fills in all but the output's size.
void describe(const Job& job, lw_plan& plan);

}  // namespace lw
