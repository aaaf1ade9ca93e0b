// The decoders and the choice of tier, on CPUs that are made up.
#include <gtest/gtest.h>

#include <cstring>
#include <map>

#include "dispatch/host_cpu.h"
#include "dispatch/tiers.h"

namespace lw {
namespace {

// Starts with every bit set. Bit numbers here come from Intel's manual, not from the decoder.
class FakeCpu final : public X86Cpu {
 public:
  CpuidResult cpuid(uint32_t leaf, uint32_t subleaf) const override {
    if (leaf == 0) return {{highest_leaf, 0x656B6146, 0x656B6146, 0x656B6146}};
    EXPECT_TRUE(leaf <= highest_leaf || leaf >= kExtendedLeaves) << "leaf " << leaf << " was read";
    CpuidResult result{{~0U, ~0U, ~0U, ~0U}};
    for (int i = 0; i < 4; ++i) {
      if (const auto found = cleared_.find({leaf, subleaf, i}); found != cleared_.end())
        result.registers[i] &= ~found->second;
    }
    return result;
  }

  uint64_t xcr0() const override {
    EXPECT_NE(cpuid(1, 0).registers[2] >> 27 & 1, 0U) << "xgetbv ran without OSXSAVE";
    return state;
  }

  FakeCpu& clear(uint32_t leaf, Register source, int bit, uint32_t subleaf = 0) {
    cleared_[{leaf, subleaf, static_cast<int>(source)}] |= 1U << bit;
    return *this;
  }

  uint32_t highest_leaf = 0x20;
  uint64_t state = 0xE7;

 private:
  std::map<std::tuple<uint32_t, uint32_t, int>, uint32_t> cleared_;
};

// Of all tiers, whether or not this architecture builds them.
std::string best_tier(FeatureSet cpu) {
  std::string best;
  for (const Tier& tier : all_tiers()) {
    if (tier.runs_on(cpu)) best = tier.name;
  }
  return best;
}

std::string best_tier(const FakeCpu& cpu) { return best_tier(decode_x86(cpu)); }

TEST(Detection, AnUnknownMakerWithEveryBitGetsTheTopTier) {
  EXPECT_EQ(best_tier(FakeCpu()), "avx512vnni");
  EXPECT_STREQ(safe_march(decode_x86(FakeCpu())), "x86-64-v4");
}

TEST(Detection, TuningFollowsTheMakerAndTheFamily) {
  struct NamedCpu final : X86Cpu {
    NamedCpu(const char* maker, uint32_t eax) : signature(eax) { std::memcpy(&name, maker, 4); }
    CpuidResult cpuid(uint32_t leaf, uint32_t /*subleaf*/) const override {
      return {{leaf == 0 ? 1 : signature, name, 0, 0}};
    }
    uint64_t xcr0() const override { return 0; }
    uint32_t name = 0;
    uint32_t signature;
  };
  for (const auto& [signature, core] : std::map<uint32_t, Core>{
           {0x830F10, Core::kOther},  // Rome.
           {0xA00F11, Core::kZen3},   // Milan.
           {0xA20F10, Core::kZen3},   // Vermeer.
           {0xA50F00, Core::kZen3},   // Cezanne.
           {0xA10F11, Core::kZen4},   // Genoa.
           {0xA60F12, Core::kZen4},   // Raphael.
           {0xAA0F02, Core::kZen4},   // Bergamo.
           {0xB00F21, Core::kZen5}    // Turin.
       }) {
    EXPECT_EQ(decode_core(NamedCpu("AuthenticAMD", signature)), core) << std::hex << signature;
  }
  EXPECT_EQ(decode_core(NamedCpu("GenuineIntel", 0x50654)), Core::kIntel);
  EXPECT_EQ(decode_core(FakeCpu()), Core::kOther);
}

TEST(Detection, RegistersThatTheOsDoesNotSaveAreNotUsed) {
  for (const auto& [state, tier] : std::map<uint64_t, std::string>{
           {0x03, "sse42"}, {0x07, "avx2vnni"}, {0x67, "avx2vnni"}, {0xE3, "sse42"}}) {
    FakeCpu cpu;
    cpu.state = state;
    EXPECT_EQ(best_tier(cpu), tier) << state;
  }
}

TEST(Detection, WithoutOsxsaveXgetbvNeverRuns) {
  EXPECT_EQ(best_tier(FakeCpu().clear(1, Register::kEcx, 27)), "sse42");
}

TEST(Detection, LeavesAboveTheHighestAreNotRead) {
  FakeCpu cpu;
  cpu.highest_leaf = 6;
  EXPECT_EQ(best_tier(cpu), "sse42");
  cpu.highest_leaf = 0;
  EXPECT_EQ(best_tier(cpu), "portable");
}

TEST(Detection, AHaswellPentiumGetsSse42) {
  FakeCpu cpu;
  for (int bit = 0; bit < 32; ++bit) {
    if ((0x306C3 >> bit & 1) == 0) cpu.clear(1, Register::kEax, bit);
    cpu.clear(7, Register::kEbx, bit);
  }
  for (const int avx_fma_f16c_aes : {28, 12, 29, 25})
    cpu.clear(1, Register::kEcx, avx_fma_f16c_aes);
  EXPECT_EQ(best_tier(cpu), "sse42");
  EXPECT_STREQ(safe_march(decode_x86(cpu)), "x86-64-v2");
}

TEST(Detection, EachFeatureThatATierUsesIsDemanded) {
  struct Bits {
    uint32_t leaf;
    Register source;
    std::vector<int> bits;
    const char* tier_without;
  };
  const Bits all[] = {{1, Register::kEdx, {26}, "portable"},
                      {1, Register::kEcx, {0, 9, 19, 20, 23}, "portable"},
                      {1, Register::kEcx, {12, 28, 29}, "sse42"},
                      {7, Register::kEbx, {3, 5, 8}, "sse42"},
                      {7, Register::kEbx, {16, 17, 28, 30, 31}, "avx2vnni"},
                      {7, Register::kEcx, {11}, "avx512"}};
  for (const Bits& group : all) {
    for (const int bit : group.bits) {
      EXPECT_EQ(best_tier(FakeCpu().clear(group.leaf, group.source, bit)), group.tier_without)
          << "leaf " << group.leaf << " bit " << bit;
    }
  }
}

TEST(Detection, AvxVnniNeedsItsBitAndItsSubleaf) {
  FakeCpu laptop;
  laptop.state = 0x07;
  EXPECT_EQ(best_tier(FakeCpu(laptop).clear(7, Register::kEax, 4, 1)), "avx2");
  for (int bit = 0; bit < 32; ++bit) laptop.clear(7, Register::kEax, bit);
  EXPECT_EQ(best_tier(laptop), "avx2");
}

TEST(Detection, EachArmTierDemandsAllThatItsFlagsAllow) {
  EXPECT_EQ(best_tier(decode_hwcaps(~0ULL, ~0ULL)), "neoni8mm");
  EXPECT_EQ(best_tier(decode_hwcaps(~0ULL, ~(1ULL << 13))), "neondot");
  for (const int crc_lse_rdm_dot : {7, 8, 12, 20})
    EXPECT_EQ(best_tier(decode_hwcaps(~(1ULL << crc_lse_rdm_dot), ~0ULL)), "neon");
}

TEST(Detection, ARaspberryPi4GetsNeon) {
  const FeatureSet pi = decode_hwcaps(0b1000'0011, 0);
  EXPECT_EQ(best_tier(pi), "neon");
  EXPECT_STREQ(safe_march(pi), "armv8-a+crc");
  EXPECT_EQ(best_tier(decode_hwcaps(0b01, 0)), "portable");
}

TEST(Detection, ABadTierIsAnErrorThatListsTheValidOnes) {
  const Tier* tier = nullptr;
  EXPECT_EQ(choose_tier(0, "avx-2", "isa", tier), LW_INVALID_ARGUMENT);
  EXPECT_STREQ(lw_last_error(), "isa is \"avx-2\", which is not a tier; available: portable");
  EXPECT_EQ(choose_tier(0, "neon", "isa", tier), LW_UNSUPPORTED);
  EXPECT_STREQ(lw_last_error(), "isa is \"neon\", but this host lacks fp; available: portable");
  EXPECT_EQ(tier, nullptr);
}

}  // namespace
}  // namespace lw
