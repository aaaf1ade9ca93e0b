#include "bench/shared_kernels.h"

#include <lanewise/quantize.h>

#include <map>

namespace lanewise::bench {
namespace {

// A family that is not listed counts for every arithmetic, so a new one can only keep tiers apart.
bool can_reach(int32_t compute, const std::string& family) {
  if (family == "int16") return compute == LW_COMPUTE_INT16;
  for (const char* each : {"int8", "blockwise", "repacked", "byte_pairs", "int8_winograd"}) {
    if (family == each) return compute == LW_COMPUTE_INT8;
  }
  return true;
}

}  // namespace

std::vector<TierGroup> group_tiers(const std::vector<std::string>& isas, int32_t compute) {
  std::map<std::string, std::map<std::string, std::string>> reached;
  for (const KernelTable& table : kernel_tables()) {
    if (can_reach(compute, table.family)) reached[table.tier][table.family] = table.symbol;
  }
  std::vector<TierGroup> groups;
  for (const std::string& isa : isas) {
    // Over another build's shared library, a tier may be unknown here.
    const bool is_shared =
        !groups.empty() && !reached[isa].empty() && reached[isa] == reached[groups.back().back()];
    (is_shared ? groups.back() : groups.emplace_back()).push_back(isa);
  }
  return groups;
}

}  // namespace lanewise::bench
