// Timing one slice of a round.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace lanewise::bench {

// Seconds a call, over about `duration`. The first call only brings the operands back into the
// caches, unless it is so long that this cannot matter.
template <class Call>
double time_slice(const Call& call, double duration) {
  using Clock = std::chrono::steady_clock;
  const auto time_calls = [&](int64_t count) {
    const Clock::time_point start = Clock::now();
    for (int64_t i = 0; i < count; ++i) call();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  constexpr double kLongCall = 0.02;
  if (const double first = time_calls(1); first > kLongCall) return first;
  double elapsed = 0;
  int64_t calls = 0;
  for (int64_t count = 1; elapsed < duration; count = calls / 2 + 1) {
    elapsed += time_calls(count);
    calls += count;
  }
  return elapsed / static_cast<double>(calls);
}

// The share of the time since it was made that this thread has spent on a CPU.
class BusyShare {
 public:
  double so_far() const {
    const double busy = seconds(CLOCK_THREAD_CPUTIME_ID) - busy_;
    return busy / (seconds(CLOCK_MONOTONIC) - start_);
  }

 private:
  static double seconds(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  }

  double start_ = seconds(CLOCK_MONOTONIC);
  double busy_ = seconds(CLOCK_THREAD_CPUTIME_ID);
};

}  // namespace lanewise::bench
