// The pure decoders of what macOS says about the CPU. They build anywhere, for the tests.
#pragma once

#include <span>
#include <string_view>

#include "dispatch/os/cpu.h"

namespace lw {

// Any name may be missing, which gives 0 or no text.
class Sysctl {
 public:
  virtual int64_t number(const char* name) const = 0;
  virtual std::string_view text(const char* name, std::span<char> room) const = 0;

 protected:
  ~Sysctl() = default;
};

FeatureSet decode_arm_features(const Sysctl& sysctl);
uint64_t decode_deferred_state(const Sysctl& sysctl);

// Both leave out the efficiency cores, which would hold the others up.
ReportedCaches decode_caches(const Sysctl& sysctl);
Index decode_usable_cpus(const Sysctl& sysctl);

}  // namespace lw
