// Timing one slice of a round.
#pragma once

#include <algorithm>
#include <cstdint>

#include "bench/os/system.h"
#include "bench/trust.h"

namespace lanewise::bench {

// Seconds a call, over about `duration`. The first call only brings the operands back into the
// caches, unless it is so long that this cannot matter.
template <class Call>
double time_slice(const Call& call, double duration) {
  const auto time_calls = [&](int64_t count) {
    const double start = wall_seconds();
    for (int64_t i = 0; i < count; ++i) call();
    return wall_seconds() - start;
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

// Notices when the scheduler, or the host of a virtual machine, gives our CPUs to someone else.
class LossMeter {
 public:
  explicit LossMeter(bool has_workers);

  // It covers the time since the meter was made.
  Reading reading_of(double value) const;

 private:
  bool has_workers_;
  std::map<std::string, double> waits_;  // By thread.
  int64_t sleeps_;
  double start_ = wall_seconds();
  double busy_ = busy_seconds();
};

}  // namespace lanewise::bench
