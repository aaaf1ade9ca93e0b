#include "dispatch/tiers.h"

#include <cstdio>
#include <cstring>

#include "dispatch/error.h"

namespace lw {

lw_status choose_tier(FeatureSet cpu, const char* name, const char* origin, const Tier*& tier) {
  const bool wants_best = name == nullptr || *name == '\0';
  const Tier* found = nullptr;
  char available[128] = "";
  for (const Tier& candidate : all_tiers()) {
    const bool is_usable = candidate.is_built() && candidate.runs_on(cpu);
    if (wants_best ? is_usable : std::strcmp(name, candidate.name) == 0) found = &candidate;
    if (!is_usable) continue;
    const size_t length = std::strlen(available);
    std::snprintf(available + length, sizeof available - length, "%s%s", length == 0 ? "" : ", ",
                  candidate.name);
  }
  if (found == nullptr) {
    return fail(LW_INVALID_ARGUMENT, "%s is \"%.40s\", which is not a tier; available: %s", origin,
                name, available);
  }
  if (!found->runs_on(cpu)) {
    return fail(LW_UNSUPPORTED, "%s is \"%s\", but this host lacks %s; available: %s", origin, name,
                first_feature(found->needs & ~cpu), available);
  }
  if (!found->is_built()) {
    return fail(LW_UNSUPPORTED, "%s is \"%s\", which this build leaves out; available: %s", origin,
                name, available);
  }
  tier = found;
  return LW_OK;
}

}  // namespace lw
