#include "api/diagnostics/observer.h"

#include <algorithm>

#include "dispatch/os/process.h"
#include "dispatch/os/threads.h"

namespace lw {
namespace {

constinit Observer* first_observer = nullptr;
constinit std::atomic<int32_t> lock_owner = 0;

// It holds a process id, so that the child of a fork does not wait for a thread that it lacks.
class ListLock {
 public:
  ListLock() {
    const int32_t process = process_id();
    for (int tries = 0; lock_owner.exchange(process, std::memory_order_acquire) == process; ++tries)
      tries < 64 ? yield_cpu() : sleep_microseconds(100);
  }
  ~ListLock() { lock_owner.store(0, std::memory_order_release); }
  ListLock(const ListLock&) = delete;
  ListLock& operator=(const ListLock&) = delete;
};

}  // namespace

constinit std::atomic<int> observer_count = 1;

void Observer::start() {
  const ListLock lock;
  next_ = first_observer;
  first_observer = this;
  ++observer_count;
}

void Observer::stop() {
  const ListLock lock;
  for (Observer** link = &first_observer; *link != nullptr; link = &(*link)->next_) {
    if (*link != this) continue;
    *link = next_;
    --observer_count;
    return;
  }
}

template <class Tell>
lw_status Observer::tell_all(Tell tell) {
  const ListLock lock;
  lw_status status = LW_OK;
  for (Observer* each = first_observer; each != nullptr; each = each->next_) {
    if (status == LW_OK || each->hears_failed_calls()) status = std::max(status, tell(*each));
  }
  return status;
}

bool Observer::any_examines_tensors() {
  bool any = false;
  tell_all([&](const Observer& each) {
    any = any || each.examines_tensors();
    return LW_OK;
  });
  return any;
}

lw_status Observer::tell_all_before(const Call& call) {
  return tell_all([&](Observer& each) { return each.before(call); });
}

lw_status Observer::tell_all_after(const Call& call, const lw_trace_event& event) {
  return tell_all([&](Observer& each) { return each.after(call, event); });
}

}  // namespace lw
