#include "dispatch/os/cpu.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "dispatch/os/linux/system_files.h"

namespace lw {
namespace {

Index affinity_cpus() {
  cpu_set_t sets[8];  // Room for the 8192 CPUs that Linux allows.
  if (sched_getaffinity(0, sizeof sets, sets) == 0) return CPU_COUNT_S(sizeof sets, sets);
  return sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

ReportedCaches reported_caches() { return read_caches(""); }

Index usable_cpus() { return within_quota("", affinity_cpus()); }

uint64_t deferred_register_state() { return 0; }

FeatureSet reported_features() { return decode_hwcaps(getauxval(AT_HWCAP), getauxval(AT_HWCAP2)); }

bool read_board_name(std::span<char> name) {
  return !read_file("", "/proc/device-tree/model", name).empty();
}

}  // namespace lw
