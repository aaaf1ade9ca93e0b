// The raw reads of the CPU that this process runs on.
#pragma once

#include <span>

#include "dispatch/features.h"
#include "dispatch/os/cpu.h"
#include "kernels/ops/job.h"

namespace lw {

FeatureSet host_features();

// For Machine. It steers only speed, so it may follow the vendor and family.
Core decode_core(const X86Cpu& cpu);
Core host_core();

// Writes a name for people, and its terminator.
void read_cpu_name(std::span<char> name);

// Sizes that are safe to block for, whatever was reported.
Caches plausible_caches(const ReportedCaches& reported);

}  // namespace lw
