#include "dispatch/watch/watch.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>

#include "dispatch/error.h"

namespace lw {
namespace {

constinit Watcher* first_watcher = nullptr;
constinit std::atomic<pid_t> lock_owner = 0;

// It holds a process id, so that the child of a fork does not wait for a thread that it lacks.
class ListLock {
 public:
  ListLock() {
    const pid_t process = getpid();
    for (int tries = 0; lock_owner.exchange(process, std::memory_order_acquire) == process; ++tries)
      tries < 64 ? sched_yield() : usleep(100);
  }
  ~ListLock() { lock_owner.store(0, std::memory_order_release); }
  ListLock(const ListLock&) = delete;
  ListLock& operator=(const ListLock&) = delete;
};

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

constinit std::atomic<int> watcher_count = 1;

void Watcher::start() {
  const ListLock lock;
  next_ = first_watcher;
  first_watcher = this;
  ++watcher_count;
}

void Watcher::stop() {
  const ListLock lock;
  for (Watcher** link = &first_watcher; *link != nullptr; link = &(*link)->next_) {
    if (*link != this) continue;
    *link = next_;
    --watcher_count;
    return;
  }
}

template <class Tell>
lw_status Watcher::tell_all(Tell tell) {
  const ListLock lock;
  lw_status status = LW_OK;
  for (Watcher* each = first_watcher; each != nullptr; each = each->next_) {
    if (status == LW_OK || each->hears_failed_calls()) status = std::max(status, tell(*each));
  }
  return status;
}

lw_status execute_watched(const lw_context& context, const Job& job, Workspace workspace,
                          const Call& call) {
  read_watch_environment();
  LW_TRY(Watcher::tell_all([&](Watcher& each) { return each.before(call); }));
  const int64_t start = nanoseconds_now();
  LW_TRY(execute(context, job, workspace));
  const lw_trace_event event{sizeof event,  call.operation, call.name(),
                             call.shape,    context.isa,    job.kernel(),
                             job.threads(), start,          nanoseconds_now() - start,
                             call.flops,    call.bytes()};
  if (context.trace != nullptr) context.trace(context.trace_data, &event);
  return Watcher::tell_all([&](Watcher& each) { return each.after(call, event); });
}

}  // namespace lw
