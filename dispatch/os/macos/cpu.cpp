#include "dispatch/os/cpu.h"

#include <sys/sysctl.h>

#include "dispatch/os/macos/sysctl.h"

namespace lw {
namespace {

class ThisMac final : public Sysctl {
 public:
  // Some have four bytes, and every Mac is little-endian.
  int64_t number(const char* name) const override {
    int64_t value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
  }

  std::string_view text(const char* name, std::span<char> room) const override {
    size_t size = room.size() - 1;
    if (sysctlbyname(name, room.data(), &size, nullptr, 0) != 0) size = 0;
    room[size] = '\0';
    return room.data();
  }
};

}  // namespace

ReportedCaches reported_caches() { return decode_caches(ThisMac()); }
Index usable_cpus() { return decode_usable_cpus(ThisMac()); }
uint64_t deferred_register_state() { return decode_deferred_state(ThisMac()); }
FeatureSet reported_features() { return decode_arm_features(ThisMac()); }

bool read_board_name(std::span<char> name) {
  return !ThisMac().text("machdep.cpu.brand_string", name).empty();
}

}  // namespace lw
