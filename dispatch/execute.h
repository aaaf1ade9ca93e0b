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

// Fails if the caller gave a workspace of fewer bytes.
lw_status check_workspace(Workspace workspace, size_t bytes);

// Enough for a job of up to so many threads, with so much scratch memory each and none shared.
size_t workspace_for(Index threads, Index scratch_bytes);

// Fills in all but the output's size.
void describe(const Job& job, lw_plan& plan);

}  // namespace lw
