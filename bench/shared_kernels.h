// Which tiers run the very same kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lanewise::bench {

struct KernelTable {
  const char *tier, *family, *symbol;
};

// Of every tier in this build, whether or not the host can run it.
const std::vector<KernelTable>& kernel_tables();

// The last is the one that is timed, since it is the one that the host would choose.
using TierGroup = std::vector<std::string>;

// Joins neighbours that have the same table of every family that an LW_COMPUTE_* can reach.
std::vector<TierGroup> group_tiers(const std::vector<std::string>& isas, int32_t compute);

}  // namespace lanewise::bench
