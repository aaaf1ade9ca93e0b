#include "dispatch/execute.h"

#include <new>

#include "dispatch/error.h"
#include "dispatch/float_mode.h"

namespace lw {
namespace {

// A small job works on the stack, and a 64 KiB stack still has room for it.
constexpr Index kStackBytes = Index{16} * 1024;

// Each task starts with a run of neighbouring units, and takes others' when it has none left. The
// same thread so tends to meet the same data in every call.
struct alignas(kCacheLine) Queue {
  std::atomic<Index> next;
  Index end;
};

struct Tasks {
  const Job& job;
  bool flushes_to_zero;
  Queue* queues;
  std::byte* scratch;
};

void run_task(void* data, int64_t index) {
  const Tasks& tasks = *static_cast<const Tasks*>(data);
  const FloatMode mode(tasks.flushes_to_zero);
  const Index count = tasks.job.threads();
  std::byte* scratch = tasks.scratch + index * tasks.job.scratch_bytes();
  for (Index i = 0; i < count; ++i) {
    Queue& queue = tasks.queues[(index + i) % count];
    while (queue.next.load(std::memory_order_relaxed) < queue.end) {
      const Index unit = queue.next.fetch_add(1, std::memory_order_relaxed);
      if (unit < queue.end) tasks.job.run(unit, scratch);
    }
  }
}

Index aligned_bytes(Index threads, Index scratch_bytes, Index shared_bytes) {
  if (threads == 1) return scratch_bytes;
  return product(threads, scratch_bytes + Index{sizeof(Queue)}) + shared_bytes;
}

Index aligned_bytes(const Job& job) {
  return aligned_bytes(job.threads(), job.scratch_bytes(), job.shared_bytes());
}

size_t at_any_alignment(Index bytes) {
  return static_cast<size_t>(bytes == 0 ? 0 : bytes + kCacheLine);
}

void run_units(const lw_context& context, Tasks& tasks, Range units) {
  const Index count = tasks.job.threads();
  const auto boundary = [&](Index i) {
    return units.first + units.count / count * i + units.count % count * i / count;
  };
  for (Index i = 0; i < count; ++i) new (tasks.queues + i) Queue{boundary(i), boundary(i + 1)};
  if (context.parallel_for != nullptr) {
    context.parallel_for(context.parallel_for_data, count, run_task, &tasks);
  } else {
    context.pool->run(count, run_task, &tasks);
  }
}

void run_in(const lw_context& context, const Job& job, std::byte* memory) {
  const Index count = job.threads();
  if (count == 1) {
    const FloatMode mode(context.flushes_to_zero);
    for (Index unit = 0; unit < job.units(); ++unit) job.run(unit, memory);
    return;
  }
  auto* queues = reinterpret_cast<Queue*>(memory);
  Tasks tasks{job, context.flushes_to_zero, queues, memory + count * sizeof(Queue)};
  job.lend_shared(tasks.scratch + count * job.scratch_bytes());
  if (job.early_units() > 0) run_units(context, tasks, {0, job.early_units()});
  run_units(context, tasks, {job.early_units(), job.units() - job.early_units()});
}

[[gnu::noinline]] void run_on_stack(const lw_context& context, const Job& job) {
  alignas(kCacheLine) std::byte memory[kStackBytes];
  run_in(context, job, memory);
}

}  // namespace

lw_status check_workspace(Workspace workspace, size_t bytes) {
  LW_REQUIRE(workspace.memory != nullptr || workspace.size == 0,
             "workspace_size is %zu, but workspace is null", workspace.size);
  if (workspace.memory == nullptr || workspace.size >= bytes) return LW_OK;
  return fail(LW_BUFFER_TOO_SMALL, "workspace_size is %zu; this call needs %zu bytes",
              workspace.size, bytes);
}

size_t workspace_for(Index threads, Index scratch_bytes) {
  return at_any_alignment(aligned_bytes(threads, scratch_bytes, 0));
}

lw_status execute(const lw_context& context, const Job& job, Workspace workspace) {
  const Index bytes = aligned_bytes(job);
  LW_TRY(check_workspace(workspace, at_any_alignment(bytes)));
  if (bytes == 0) {
    run_in(context, job, nullptr);
  } else if (workspace.memory != nullptr) {
    void* aligned =
        std::align(kCacheLine, static_cast<size_t>(bytes), workspace.memory, workspace.size);
    run_in(context, job, static_cast<std::byte*>(aligned));
  } else if (bytes <= kStackBytes) {
    run_on_stack(context, job);
  } else {
    const Memory memory = allocate(bytes);
    if (!memory)
      return fail(LW_OUT_OF_MEMORY, "no memory for %" PRId64 " bytes of workspace", bytes);
    run_in(context, job, memory.get());
  }
  return LW_OK;
}

void describe(const Job& job, lw_plan& plan) {
  plan.kernel = job.kernel();
  plan.workspace_size = at_any_alignment(aligned_bytes(job));
  plan.threads = job.threads();
  plan.units = job.units();
}

}  // namespace lw
