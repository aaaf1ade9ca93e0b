#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "bench/os/system.h"

namespace lanewise::bench {
namespace {

double seconds_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

#ifdef __APPLE__
double wall_seconds() {
  return seconds_of(CLOCK_MONOTONIC_RAW);
}  // The other has only microseconds.
#else
double wall_seconds() { return seconds_of(CLOCK_MONOTONIC); }
#endif
double busy_seconds() { return seconds_of(CLOCK_THREAD_CPUTIME_ID); }

int64_t count_sleeps() {
  rusage usage{};
#ifdef RUSAGE_THREAD
  getrusage(RUSAGE_THREAD, &usage);
#else
  getrusage(RUSAGE_SELF, &usage);  // macOS counts only for the whole process.
#endif
  return usage.ru_nvcsw;
}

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

double memory_bytes() {
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  double limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(installed, limit)
                                                             : installed;
}

#ifdef __linux__
bool pin_process(const std::set<int>& cpus) {
  cpu_set_t wanted;
  cpu_set_t granted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) CPU_SET(cpu, &wanted);
  return sched_setaffinity(0, sizeof wanted, &wanted) == 0 &&
         sched_getaffinity(0, sizeof granted, &granted) == 0 && CPU_EQUAL(&wanted, &granted);
}
#else
bool pin_process(const std::set<int>& /*cpus*/) {
  throw std::runtime_error("macOS does not let a program choose its CPUs");
}
#endif

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

bool may_write(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

}  // namespace lanewise::bench
