#include <nlohmann/json.hpp>

#include "bench/text.h"
#include "cli/commands.h"

namespace lanewise::cli {
namespace {

std::string cache_size(int64_t bytes) {
  if (bytes == 0) return "unknown";
  return bytes % (1 << 20) == 0 ? std::to_string(bytes >> 20) + " MiB"
                                : std::to_string(bytes >> 10) + " KiB";
}

std::string status_of(const lw_isa_info& isa, const std::string& chosen, bool is_above_chosen) {
  if (isa.missing != nullptr) return std::string("lacks ") + isa.missing;
  if (isa.name == chosen) return "chosen";
  return is_above_chosen ? "available, but above LANEWISE_ISA" : "available";
}

}  // namespace

int run_info(bool as_json) {
  auto cpu = make<lw_cpu_info>();
  check(lw_cpu_query(&cpu));
  auto defaults = make<lw_context_desc>();
  defaults.flags = LW_CONTEXT_LAZY_THREADS;
  const Context context(defaults);
  const std::string name = bench::printable(bench::to_utf8(cpu.name));

  if (as_json) {
    auto missing = nlohmann::ordered_json::object();
    for (const lw_isa_info& isa : isas()) {
      if (isa.missing != nullptr) missing[isa.name] = isa.missing;
    }
    std::vector<std::string> features = bench::split(cpu.features, ' ');
    std::erase(features, "");
    const nlohmann::ordered_json json = {
        {"isa", context.isa()},
        {"available", available_isas()},
        {"missing", missing},
        {"version", lw_version()},
        {"cpu", name},
        {"features", features},
        {"march", cpu.march},
        {"caches", {{"l1", cpu.l1_bytes}, {"l2", cpu.l2_bytes}, {"l3", cpu.l3_bytes}}},
        {"usable_threads", cpu.usable_threads},
        {"threads", context.threads()}};
    std::cout << json.dump(2) << '\n';
    return 0;
  }
  std::cout << "Lanewise  " << lw_version() << "\nCPU       " << name << "\nFeatures  "
            << cpu.features << "\nCaches    L1 " << cache_size(cpu.l1_bytes) << ", L2 "
            << cache_size(cpu.l2_bytes) << ", L3 " << cache_size(cpu.l3_bytes) << "\nThreads   "
            << cpu.usable_threads << " usable, " << context.threads() << " by default\nTier      "
            << context.isa() << "\n\n";
  bool is_above_chosen = false;
  for (const lw_isa_info& isa : isas()) {
    std::cout << bench::formatted("  {:<12}{}\n", isa.name,
                                  status_of(isa, context.isa(), is_above_chosen));
    is_above_chosen = is_above_chosen || isa.name == context.isa();
  }
  if (*cpu.march != '\0') {
    std::cout << "\nYour own code is safe on this host up to -march=" << cpu.march << ".\n";
  }
  return 0;
}

}  // namespace lanewise::cli
