// The watchers that see every call in the process.
#pragma once

#include <lanewise/context.h>

#include <atomic>

namespace lw {

struct Call;

// It starts at 1, for the environment's watchers, until they have been read.
extern std::atomic<int> watcher_count;

// Its calls come one at a time, under the list's lock.
class Watcher {
 public:
  // A failure ends the call.
  virtual lw_status before(const Call& /*call*/) { return LW_OK; }
  virtual lw_status after(const Call& call, const lw_trace_event& event) = 0;
  // Whether it has work to do for a call that another watcher has already failed.
  virtual bool hears_failed_calls() const { return true; }

  void start();
  // Waits for any of its calls to end. It may be repeated.
  void stop();

  // Calls tell(watcher) for each, and fails if any does.
  template <class Tell>
  static lw_status tell_all(Tell tell);

 protected:
  ~Watcher() = default;

 private:
  Watcher* next_ = nullptr;
};

// Starts the watchers that LANEWISE_VERBOSE and its like ask for, once.
void read_watch_environment();

}  // namespace lw
