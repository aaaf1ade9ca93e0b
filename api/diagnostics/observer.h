// The observers that see every call in the process.
#pragma once

#include <lanewise/context.h>

#include <atomic>

namespace lw {

struct Call;

// It starts at 1, for the environment's observers, until they have been read.
extern std::atomic<int> observer_count;

// Its calls come one at a time, under the list's lock.
class Observer {
 public:
  // A failure ends the call.
  virtual lw_status before(const Call& /*call*/) { return LW_OK; }
  virtual lw_status after(const Call& call, const lw_trace_event& event) = 0;
  // Whether it has work to do for a call that another observer has already failed.
  virtual bool hears_failed_calls() const { return true; }

  virtual bool examines_tensors() const { return false; }

  void start();
  // Waits for any of its calls to end. It may be repeated.
  void stop();

  static bool any_examines_tensors();
  // These fail if any observer does.
  static lw_status tell_all_before(const Call& call);
  static lw_status tell_all_after(const Call& call, const lw_trace_event& event);

 protected:
  ~Observer() = default;

 private:
  template <class Tell>
  static lw_status tell_all(Tell tell);

  Observer* next_ = nullptr;
};

}  // namespace lw
