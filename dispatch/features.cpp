#include "dispatch/features.h"

#include <bit>

namespace lw {
namespace {

template <class IsPresent>
FeatureSet collect(IsPresent is_present) {
  FeatureSet set = 0;
  FeatureSet bit = 1;
  for (const Feature& feature : kFeatures) {
    if (is_present(feature)) set |= bit;
    bit <<= 1;
  }
  return set;
}

bool is_hwcap(const Feature& feature) { return feature.source >= Register::kHwcap; }

// Under a hypervisor each cpuid traps, so each leaf is read once.
class Leaves {
 public:
  explicit Leaves(const X86Cpu& cpu) : cpu_(cpu) {}

  // Zero if the CPU lacks the leaf.
  uint32_t read(uint32_t leaf, uint32_t subleaf, Register source) {
    if (leaf > fetch(leaf & kExtendedLeaves, 0).registers[0]) return 0;
    if (subleaf > 0 && subleaf > fetch(leaf, 0).registers[0]) return 0;
    return fetch(leaf, subleaf).registers[static_cast<int>(source)];
  }

 private:
  struct Entry {
    uint32_t leaf, subleaf;
    CpuidResult result;
  };

  const CpuidResult& fetch(uint32_t leaf, uint32_t subleaf) {
    for (int i = 0; i < count_; ++i) {
      if (entries_[i].leaf == leaf && entries_[i].subleaf == subleaf) return entries_[i].result;
    }
    entries_[count_] = {leaf, subleaf, cpu_.cpuid(leaf, subleaf)};
    return entries_[count_++].result;
  }

  const X86Cpu& cpu_;
  Entry entries_[std::size(kFeatures)] = {};
  int count_ = 0;
};

}  // namespace

FeatureSet decode_x86(const X86Cpu& cpu) {
  constexpr uint32_t kOsxsave = 1U << 27;
  Leaves leaves(cpu);
  const uint64_t state = (leaves.read(1, 0, Register::kEcx) & kOsxsave) != 0 ? cpu.xcr0() : 0;
  return collect([&](const Feature& feature) {
    return !is_hwcap(feature) && (state & feature.state) == feature.state &&
           (leaves.read(feature.leaf, feature.subleaf, feature.source) >> feature.bit & 1) != 0;
  });
}

FeatureSet decode_hwcaps(uint64_t hwcap, uint64_t hwcap2) {
  return collect([&](const Feature& feature) {
    const uint64_t word = feature.source == Register::kHwcap ? hwcap : hwcap2;
    return is_hwcap(feature) && (word >> feature.bit & 1) != 0;
  });
}

const char* first_feature(FeatureSet set) {
  return set == 0 ? nullptr : kFeatures[std::countr_zero(set)].name;
}

const char* safe_march(FeatureSet set) {
  constexpr FeatureSet kV2 = features("sse2 sse3 ssse3 sse4.1 sse4.2 popcnt cx16 sahf");
  constexpr FeatureSet kV3 = kV2 | features("avx avx2 fma f16c bmi bmi2 lzcnt movbe");
  constexpr FeatureSet kV4 = kV3 | features("avx512f avx512vl avx512dq avx512bw avx512cd");
  constexpr FeatureSet kArmV81 = features("fp asimd crc32 atomics asimdrdm");
  struct Level {
    FeatureSet needs;
    const char* name;
  };
  constexpr Level kLevels[] = {
      {kV4, "x86-64-v4"},
      {kV3, "x86-64-v3"},
      {kV2, "x86-64-v2"},
      {features("sse2"), "x86-64"},
      {kArmV81 | features("asimddp i8mm"), "armv8.2-a+dotprod+i8mm"},
      {kArmV81 | features("asimddp"), "armv8.2-a+dotprod"},
      {kArmV81, "armv8.1-a"},
      {features("fp asimd crc32"), "armv8-a+crc"},
      {features("fp asimd"), "armv8-a"},
  };
  for (const Level& level : kLevels) {
    if ((level.needs & ~set) == 0) return level.name;
  }
  return "";
}

}  // namespace lw
