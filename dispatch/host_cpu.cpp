#include "dispatch/host_cpu.h"

#include <cstdio>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace lw {
namespace {

#if defined(__x86_64__)

class ThisCpu final : public X86Cpu {
 public:
  CpuidResult cpuid(uint32_t leaf, uint32_t subleaf) const override {
    CpuidResult result{};
    auto& [eax, ebx, ecx, edx] = result.registers;
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    return result;
  }

  uint64_t xcr0() const override {
    uint32_t low = 0;
    uint32_t high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return uint64_t{high} << 32 | low | deferred_register_state();
  }
};

FeatureSet detect() { return decode_x86(ThisCpu()); }

void describe(std::span<char> name) {
  const ThisCpu cpu;
  constexpr uint32_t kBrandLeaf = kExtendedLeaves + 2;
  char brand[3 * sizeof(CpuidResult) + 1] = "x86-64";
  if (cpu.cpuid(kExtendedLeaves, 0).registers[0] >= kBrandLeaf + 2) {
    for (uint32_t i = 0; i < 3; ++i) {
      const CpuidResult part = cpu.cpuid(kBrandLeaf + i, 0);
      std::memcpy(brand + i * sizeof part, &part, sizeof part);
    }
  }
  std::snprintf(name.data(), name.size(), "%s", brand + std::strspn(brand, " "));
}

#elif defined(__aarch64__)

FeatureSet detect() { return reported_features(); }

// An ARM core has no name to read, but a board has.
void describe(std::span<char> name) {
  if (!read_board_name(name)) std::snprintf(name.data(), name.size(), "AArch64");
}

#else

FeatureSet detect() { return 0; }

void describe(std::span<char> name) { std::snprintf(name.data(), name.size(), "unknown"); }

#endif

}  // namespace

FeatureSet host_features() {
  static const FeatureSet kHost = detect();
  return kHost;
}

Core decode_core(const X86Cpu& cpu) {
  constexpr uint32_t kIntel = 0x756E6547;  // "Genu".
  constexpr uint32_t kAmd = 0x68747541;    // "Auth".
  const uint32_t maker = cpu.cpuid(0, 0).registers[1];
  if (maker != kAmd) return maker == kIntel ? Core::kIntel : Core::kOther;
  const uint32_t signature = cpu.cpuid(1, 0).registers[0];
  const uint32_t family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
  if (family != 0x19) return family > 0x19 ? Core::kZen5 : Core::kOther;
  // The two share a family. Zen 4's models are 0x10 to 0x1F, and 0x60 on.
  const uint32_t models = signature >> 16 & 0xF;
  return models == 1 || models >= 6 ? Core::kZen4 : Core::kZen3;
}

Core host_core() {
#if defined(__x86_64__)
  static const Core kCore = decode_core(ThisCpu());
  return kCore;
#else
  return Core::kOther;
#endif
}

void read_cpu_name(std::span<char> name) {
  describe(name);
  for (size_t end = std::strlen(name.data()); end > 0 && name[end - 1] == ' ';) name[--end] = '\0';
}

Caches plausible_caches(const ReportedCaches& reported) {
  constexpr Index kKiB = 1024;
  const auto within = [](Index size, Index low, Index high, Index usual) {
    return size < low * kKiB ? usual * kKiB : std::min(size, high * kKiB);
  };
  // A larger L2 is shared by a cluster of cores.
  return {within(reported.l1, 16, 128, 32), within(reported.l2, 128, 2048, 512)};
}

}  // namespace lw
