// The decoders for macOS, on values from the `sysctl` listings that Macs' owners have published.
// Where a listing is partial, the rest comes from the chip's specification.
#include "dispatch/os/macos/sysctl.h"

#include <gtest/gtest.h>

#include <map>

namespace lw {
namespace {

using Values = std::map<std::string, std::string>;

class Recorded final : public Sysctl {
 public:
  // The first value of a name counts.
  Recorded(std::initializer_list<Values> parts) {
    for (const Values& part : parts) values_.insert(part.begin(), part.end());
  }

  int64_t number(const char* name) const override {
    return values_.contains(name) ? std::stoll(values_.at(name)) : 0;
  }
  std::string_view text(const char* name, std::span<char> /*room*/) const override {
    return values_.contains(name) ? values_.at(name) : std::string_view("");
  }

 private:
  Values values_;
};

const Values kM1OnMacos11 = {{"hw.optional.floatingpoint", "1"},
                             {"hw.optional.neon", "1"},
                             {"hw.optional.armv8_1_atomics", "1"},
                             {"hw.optional.armv8_crc32", "1"},
                             {"hw.logicalcpu", "8"}};

// On macOS 12, whose levels have no names.
const Values kM1Pro = {{"hw.optional.arm.FEAT_RDM", "1"},
                       {"hw.optional.arm.FEAT_DotProd", "1"},
                       {"hw.optional.arm.FEAT_I8MM", "0"},
                       {"hw.logicalcpu", "10"},
                       {"hw.nperflevels", "2"},
                       {"hw.perflevel0.logicalcpu", "8"},
                       {"hw.perflevel0.l1dcachesize", "131072"},
                       {"hw.perflevel0.l2cachesize", "12582912"},
                       {"hw.perflevel1.logicalcpu", "2"}};

const Values kM3Max = {{"hw.optional.floatingpoint", "1"},
                       {"hw.optional.neon", "1"},
                       {"hw.optional.armv8_1_atomics", "1"},
                       {"hw.optional.armv8_crc32", "1"},
                       {"hw.optional.arm.FEAT_RDM", "1"},
                       {"hw.optional.arm.FEAT_DotProd", "1"},
                       {"hw.optional.arm.FEAT_I8MM", "1"},
                       {"hw.logicalcpu", "16"},
                       {"hw.l1dcachesize", "65536"},
                       {"hw.l2cachesize", "4194304"},
                       {"hw.nperflevels", "2"},
                       {"hw.perflevel0.name", "Performance"},
                       {"hw.perflevel0.logicalcpu", "12"},
                       {"hw.perflevel0.l1dcachesize", "131072"},
                       {"hw.perflevel0.l2cachesize", "16777216"},
                       {"hw.perflevel1.name", "Efficiency"},
                       {"hw.perflevel1.logicalcpu", "4"}};

// A Core i5-1038NG7 on macOS 10.15.7.
const Values kIceLake = {{"kern.osrelease", "19.6.0"}, {"hw.optional.avx512f", "1"},
                         {"hw.logicalcpu", "8"},       {"hw.l1dcachesize", "49152"},
                         {"hw.l2cachesize", "524288"}, {"hw.l3cachesize", "6291456"}};

// Has every feature. Its XCR0 is that of a Mac's thread that has not yet used AVX-512.
class IntelMac final : public X86Cpu {
 public:
  explicit IntelMac(const Sysctl& sysctl) : deferred_(decode_deferred_state(sysctl)) {}

  CpuidResult cpuid(uint32_t /*leaf*/, uint32_t /*subleaf*/) const override {
    return {{~0U, ~0U, ~0U, ~0U}};
  }
  uint64_t xcr0() const override { return 0x7 | deferred_; }

 private:
  uint64_t deferred_;
};

TEST(Sysctl, AppleSiliconGetsWhatItReports) {
  constexpr FeatureSet kPlain = features("fp asimd crc32 atomics");
  constexpr FeatureSet kDots = kPlain | features("asimdrdm asimddp");
  EXPECT_EQ(decode_arm_features(Recorded{kM1OnMacos11}), kPlain);
  EXPECT_EQ(decode_arm_features(Recorded{kM1Pro, kM1OnMacos11}), kDots);
  EXPECT_EQ(decode_arm_features(Recorded{kM3Max}), kDots | features("i8mm"));
  EXPECT_EQ(decode_arm_features(Recorded{}), 0U);
}

TEST(Sysctl, AnIntelMacGetsAvx512BeforeItsFirstUseIfThatIsSafe) {
  const auto has_avx512 = [](const Values& changes) {
    const FeatureSet found = decode_x86(IntelMac(Recorded{changes, kIceLake}));
    EXPECT_NE(found & features("avx2"), 0U);
    return (found & features("avx512f")) != 0;
  };
  EXPECT_FALSE(has_avx512({}));
  EXPECT_FALSE(has_avx512({{"kern.osrelease", "21.2.0"}}));
  EXPECT_FALSE(has_avx512({{"kern.osrelease", ""}}));
  EXPECT_TRUE(has_avx512({{"kern.osrelease", "21.3.0"}}));
  EXPECT_TRUE(has_avx512({{"kern.osrelease", "24.0.0"}}));
  EXPECT_FALSE(has_avx512({{"kern.osrelease", "24.0.0"}, {"hw.optional.avx512f", "0"}}));
}

TEST(Sysctl, OnlyPerformanceCoresCount) {
  EXPECT_EQ(decode_usable_cpus(Recorded{kM1Pro}), 8);
  EXPECT_EQ(decode_usable_cpus(Recorded{kM3Max}), 12);
  EXPECT_EQ(decode_usable_cpus(Recorded{kM1OnMacos11}), 8);
  EXPECT_EQ(decode_usable_cpus(Recorded{kIceLake}), 8);
  EXPECT_EQ(decode_usable_cpus(Recorded{}), 1);
  // Made up: a Mac whose slower cores are performance cores too.
  EXPECT_EQ(decode_usable_cpus(Recorded{{{"hw.perflevel1.name", "Performance"}}, kM3Max}), 16);
}

TEST(Sysctl, TheCachesAreThoseOfTheFastestCores) {
  const auto sizes = [](const Values& values) {
    const ReportedCaches caches = decode_caches(Recorded{values});
    return std::vector{caches.l1 >> 10, caches.l2 >> 10, caches.l3 >> 10};
  };
  EXPECT_EQ(sizes(kM3Max), (std::vector<Index>{128, 16384, 0}));
  EXPECT_EQ(sizes(kIceLake), (std::vector<Index>{48, 512, 6144}));
  EXPECT_EQ(sizes({}), (std::vector<Index>{0, 0, 0}));
}

}  // namespace
}  // namespace lw
