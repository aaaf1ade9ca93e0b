#include "dispatch/os/macos/sysctl.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <utility>

namespace lw {
namespace {

// Such as "21.3.0".
std::pair<int, int> darwin_release(const Sysctl& sysctl) {
  char room[32];
  const std::string_view text = sysctl.text("kern.osrelease", room);
  const char* end = text.data() + text.size();
  std::pair<int, int> release;
  const char* dot = std::from_chars(text.data(), end, release.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, release.second);
  return release;
}

}  // namespace

FeatureSet decode_arm_features(const Sysctl& sysctl) {
  struct Row {
    const char* name;
    FeatureSet feature;
  };
  constexpr Row kRows[] = {
      {"hw.optional.floatingpoint", features("fp")},
      {"hw.optional.neon", features("asimd")},
      {"hw.optional.armv8_crc32", features("crc32")},
      {"hw.optional.armv8_1_atomics", features("atomics")},
      {"hw.optional.arm.FEAT_RDM", features("asimdrdm")},
      {"hw.optional.arm.FEAT_DotProd", features("asimddp")},
      {"hw.optional.arm.FEAT_I8MM", features("i8mm")},
  };
  FeatureSet set = 0;
  for (const Row& row : kRows) set |= sysctl.number(row.name) != 0 ? row.feature : 0;
  return set;
}

uint64_t decode_deferred_state(const Sysctl& sysctl) {
  // Before macOS 12.2, which is Darwin 21.3, a signal could lose the mask registers.
  const bool is_safe = darwin_release(sysctl) >= std::pair(21, 3);
  return is_safe && sysctl.number("hw.optional.avx512f") != 0 ? kZmmState & ~kYmmState : 0;
}

ReportedCaches decode_caches(const Sysctl& sysctl) {
  // Level 0 is the fastest. Where there are levels, the plain names describe the slowest.
  const auto size = [&](const char* of_fastest, const char* plain) {
    const int64_t bytes = sysctl.number(of_fastest);
    return bytes > 0 ? bytes : sysctl.number(plain);
  };
  return {size("hw.perflevel0.l1dcachesize", "hw.l1dcachesize"),
          size("hw.perflevel0.l2cachesize", "hw.l2cachesize"),
          size("hw.perflevel0.l3cachesize", "hw.l3cachesize")};
}

Index decode_usable_cpus(const Sysctl& sysctl) {
  Index cpus = sysctl.number("hw.perflevel0.logicalcpu");
  if (cpus == 0) return std::max<Index>(sysctl.number("hw.logicalcpu"), 1);
  for (int level = 1; level < sysctl.number("hw.nperflevels"); ++level) {
    char name[48];
    char room[32];
    std::snprintf(name, sizeof name, "hw.perflevel%d.name", level);
    if (sysctl.text(name, room) != "Performance") break;
    std::snprintf(name, sizeof name, "hw.perflevel%d.logicalcpu", level);
    cpus += sysctl.number(name);
  }
  return cpus;
}

}  // namespace lw
