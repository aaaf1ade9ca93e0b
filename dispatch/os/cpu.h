// What the operating system says about the CPU.
#pragma once

#include <span>

#include "dispatch/features.h"
#include "kernels/tables/bits.h"

namespace lw {

// Bytes; 0 where unknown.
struct ReportedCaches {
  Index l1 = 0;
  Index l2 = 0;
  Index l3 = 0;
};

ReportedCaches reported_caches();

// Those that affinity and any quota allow; on a Mac, the performance cores. At least 1.
Index usable_cpus();

// On x86, the bits of XCR0 that the system turns on when a thread first uses their registers.
uint64_t deferred_register_state();

// On AArch64, which has no instruction that tells a program these two.
FeatureSet reported_features();
// False if the board has no name.
bool read_board_name(std::span<char> name);

}  // namespace lw
