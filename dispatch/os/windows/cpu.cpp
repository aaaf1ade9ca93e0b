#include "dispatch/os/cpu.h"

#include <windows.h>

#include <algorithm>
#include <bit>

#ifndef __x86_64__
#error "On Windows, Lanewise is for x64 alone"
#endif

namespace lw {
namespace {

ReportedCaches read_caches() {
  // It describes one group of at most 64 CPUs. Static, since the caller's stack may be small.
  static SYSTEM_LOGICAL_PROCESSOR_INFORMATION entries[512];
  DWORD bytes = sizeof entries;
  ReportedCaches caches;
  if (GetLogicalProcessorInformation(entries, &bytes) == 0) return caches;
  for (const auto& entry : std::span(entries, bytes / sizeof *entries)) {
    const bool is_first_cpus = (entry.ProcessorMask & 1) != 0;
    if (entry.Relationship != RelationCache || !is_first_cpus) continue;
    if (entry.Cache.Type == CacheInstruction) continue;
    if (entry.Cache.Level == 1) caches.l1 = entry.Cache.Size;
    if (entry.Cache.Level == 2) caches.l2 = entry.Cache.Size;
    if (entry.Cache.Level == 3) caches.l3 = entry.Cache.Size;
  }
  return caches;
}

Index affinity_cpus(Index all) {
  // A process that spans several groups has no one mask, and asking for its one group fails.
  alignas(4) USHORT group = 0;  // The call refuses less.
  USHORT groups = 1;
  DWORD_PTR own = 0;
  DWORD_PTR system = 0;
  const bool has_mask = GetProcessGroupAffinity(GetCurrentProcess(), &groups, &group) != 0 ||
                        GetActiveProcessorGroupCount() == 1;
  if (has_mask) GetProcessAffinityMask(GetCurrentProcess(), &own, &system);
  return own == 0 ? all : std::popcount(own);
}

// A container's limit is a cap on its job, in ten-thousandths of the machine.
Index quota_cpus(Index all) {
  constexpr DWORD kCapped =
      JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
  QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &rate, sizeof rate,
                            nullptr);
  // The cap was itself rounded down from a number of CPUs.
  return (rate.ControlFlags & kCapped) == kCapped ? all * (rate.CpuRate + 1) / 10000 : all;
}

}  // namespace

ReportedCaches reported_caches() {
  static const ReportedCaches kCaches = read_caches();
  return kCaches;
}

Index usable_cpus() {
  const Index all = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return std::max<Index>(std::min(affinity_cpus(all), quota_cpus(all)), 1);
}

uint64_t deferred_register_state() { return 0; }

}  // namespace lw
