#include <lanewise/cpu.h>

#include <cstdio>

#include "api/entry.h"
#include "dispatch/host_cpu.h"
#include "dispatch/tiers.h"

namespace lw {
namespace {

struct Description {
  char name[96] = "";
  char features[384] = "";

  Description() {
    read_cpu_name(name);
    int length = 0;
    for (FeatureSet rest = host_features(); rest != 0; rest &= rest - 1) {
      length += std::snprintf(features + length, sizeof features - static_cast<size_t>(length),
                              "%s%s", length == 0 ? "" : " ", first_feature(rest));
    }
  }
};

}  // namespace
}  // namespace lw

lw_status lw_cpu_query(lw_cpu_info* info) {
  using namespace lw;
  Result<lw_cpu_info> result;
  LW_TRY(result.open("info", info));
  static const Description kDescription;
  const ReportedCaches caches = reported_caches();
  result->name = kDescription.name;
  result->features = kDescription.features;
  result->march = safe_march(host_features());
  result->l1_bytes = caches.l1;
  result->l2_bytes = caches.l2;
  result->l3_bytes = caches.l3;
  result->usable_threads = usable_cpus();
  return result.commit();
}

int64_t lw_isa_count() { return std::ranges::count_if(lw::all_tiers(), &lw::Tier::is_built); }

lw_status lw_isa_query(int64_t index, lw_isa_info* info) {
  using namespace lw;
  Result<lw_isa_info> result;
  LW_TRY(result.open("info", info));
  LW_TRY(check_range("index", index, 0, lw_isa_count() - 1));
  for (const Tier& tier : all_tiers()) {
    if (!tier.is_built() || index-- != 0) continue;
    result->name = tier.name;
    result->missing = first_feature(tier.needs & ~host_features());
    result->has_fma = (tier.needs & features("fma asimd")) != 0 ? 1 : 0;
  }
  return result.commit();
}
