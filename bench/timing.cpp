#include "bench/timing.h"

#include <sys/resource.h>

#include <ctime>
#include <filesystem>
#include <fstream>

namespace lanewise::bench {
namespace {

double seconds_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// How often this thread has given up the CPU of its own accord.
int64_t count_sleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// The seconds for which each thread has been ready to run but had no CPU, where the system says.
std::map<std::string, double> read_waits() {
  std::map<std::string, double> waits;
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    double running = 0;
    double waiting = 0;
    if (std::ifstream(task.path() / "schedstat") >> running >> waiting)
      waits[task.path().filename()] = 1e-9 * waiting;
  }
  return waits;
}

}  // namespace

double wall_seconds() { return seconds_of(CLOCK_MONOTONIC); }
double busy_seconds() { return seconds_of(CLOCK_THREAD_CPUTIME_ID); }

LossMeter::LossMeter(bool has_workers)
    : has_workers_(has_workers),
      waits_(has_workers ? read_waits() : decltype(waits_)()),
      sleeps_(count_sleeps()) {}

Reading LossMeter::reading_of(double value) const {
  const double busy = busy_seconds() - busy_;
  const double duration = wall_seconds() - start_;
  // A caller that slept while its workers finished has lost nothing by that.
  double lost = count_sleeps() == sleeps_ || !has_workers_ ? duration - busy : 0;
  if (has_workers_) {
    for (const auto& [thread, wait] : read_waits()) {
      if (waits_.contains(thread)) lost = std::max(lost, wait - waits_.at(thread));
    }
  }
  return {value, lost / duration, duration, busy / duration};
}

}  // namespace lanewise::bench
