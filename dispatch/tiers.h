// The tiers, and the choice among them.
#pragma once

#include <lanewise/base.h>

#include <span>

#include "dispatch/features.h"
#include "kernels/tables/tier.h"

namespace lw {

struct Tier {
  const char* name;
  FeatureSet needs;
  Kernels kernels;  // Null if this build leaves the tier out.

  bool is_built() const { return kernels.gemm != nullptr; }
  bool runs_on(FeatureSet cpu) const { return (needs & ~cpu) == 0; }
};

// Every tier of every architecture, least preferred first. The build writes it from the same rows
// that give each tier its compiler flags.
std::span<const Tier> all_tiers();

// Finds the tier called `name`, or the best that `cpu` can run if it is empty. An error says that
// the name came from `origin`.
lw_status choose_tier(FeatureSet cpu, const char* name, const char* origin, const Tier*& tier);

}  // namespace lw
