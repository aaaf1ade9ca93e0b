// The benchmark's decisions, on hosts that the tests make up. Nothing here is timed.
#include <gtest/gtest.h>
#include <lanewise/quantize.h>

#include <algorithm>

#include "bench/shared_kernels.h"
#include "bench/suites.h"
#include "bench/trust.h"

namespace lanewise::bench {
namespace {

using Doubts = std::set<Doubt>;

constexpr size_t kWanted = 5;
constexpr Work kComputeBound = {90, 1};

// Plays `script`, and then its last round for as long as more are wanted.
Series played(const std::vector<Round>& script, double& best_peak, Work least = kComputeBound) {
  std::vector<Series> tiers = {Series(least, kWanted, best_peak)};
  size_t turn = 0;
  play_in_turns(tiers, [&](size_t) { return script[std::min(turn++, script.size() - 1)]; });
  return tiers[0];
}

class BenchTrust : public testing::Test {
 protected:
  const Round calm = {.seconds = 1, .peak = 100, .bandwidth = 10};
  const Round preempted = {.seconds = 3, .peak = 100, .bandwidth = 10, .lost = 0.6};
  const Round slowed = {.seconds = 2, .peak = 50, .bandwidth = 10};
  double best_peak = 0;
};

TEST_F(BenchTrust, ACalmHostRepeatsNothing) {
  const Series series = played({calm}, best_peak);
  EXPECT_EQ(series.repeats(), 0U);
  EXPECT_EQ(series.doubts(), Doubts());
}

TEST_F(BenchTrust, DisturbedRoundsAreReplaced) {
  // The first looks calm until a faster probe follows it.
  const Series series = played({slowed, calm, preempted, preempted, calm}, best_peak);
  EXPECT_EQ(series.repeats(), 3U);
  EXPECT_EQ(series.doubts(), Doubts());
  ASSERT_EQ(series.kept().size(), kWanted);
  for (const Round& round : series.kept()) EXPECT_EQ(round.seconds, calm.seconds);
}

TEST_F(BenchTrust, ABusyHostEndsWithADoubt) {
  const Series series = played({preempted}, best_peak);
  EXPECT_EQ(series.repeats(), kWanted);
  EXPECT_EQ(series.kept().size(), kWanted);
  EXPECT_EQ(series.doubts(), Doubts{Doubt::kLostCpu});
}

TEST_F(BenchTrust, OnlyAnUndisturbedMajorityIsTrusted) {
  Round nudged = calm;
  nudged.lost = 0.2;
  EXPECT_EQ(played({calm, calm, calm, nudged}, best_peak).doubts(), Doubts());
  EXPECT_EQ(played({calm, calm, nudged}, best_peak).doubts(), Doubts{Doubt::kLostCpu});
}

TEST_F(BenchTrust, OneRoundsReasonIsNotTheRows) {
  std::vector<Round> script(2 * kWanted, preempted);
  script.back() = {.seconds = 0.1, .peak = 100, .bandwidth = 10};
  EXPECT_EQ(played(script, best_peak).doubts(), Doubts{Doubt::kLostCpu});
}

TEST_F(BenchTrust, ALaterShapeShowsThatAnEarlierOneWasSlowed) {
  const Series early = played({slowed}, best_peak);
  EXPECT_EQ(early.doubts(), Doubts());
  played({calm}, best_peak);
  EXPECT_EQ(early.doubts(), Doubts{Doubt::kSlowProbe});
  EXPECT_TRUE(early.wants_more());
}

TEST_F(BenchTrust, AProbeThatLostTheCpuSetsNoRecord) {
  Round in_turns = preempted;
  in_turns.peak = 200;
  EXPECT_EQ(played({in_turns, calm}, best_peak).doubts(), Doubts());
}

TEST_F(BenchTrust, TheBandwidthCountsOnlyWhereItBinds) {
  const Round starved = {.seconds = 1, .peak = 100, .bandwidth = 5};
  EXPECT_EQ(played({calm, starved}, best_peak).doubts(), Doubts());
  EXPECT_EQ(played({calm, starved}, best_peak, {1, 4}).doubts(), Doubts{Doubt::kSlowProbe});
}

TEST_F(BenchTrust, OnlyAKernelThatSavesProductsMayPassThePeak) {
  const auto doubts_at = [&](double percent, const char* kernel) {
    return played({calm}, best_peak, {percent / saving_of(kernel), 1}).doubts();
  };
  const Doubts impossible = {Doubt::kImpossible};
  EXPECT_EQ(doubts_at(102, "tile"), Doubts());
  EXPECT_EQ(doubts_at(226, "tile"), impossible);
  EXPECT_EQ(doubts_at(200, "winograd-2x2"), Doubts());
  EXPECT_EQ(doubts_at(300, "winograd-2x2-int16"), impossible);
  EXPECT_EQ(doubts_at(300, "winograd-4x4"), Doubts());
  EXPECT_EQ(doubts_at(450, "winograd-4x4"), impossible);
  EXPECT_EQ(doubts_at(150, "int8-blocks"), Doubts());
  EXPECT_EQ(played({calm}, best_peak, {1, 12}).doubts(), Doubts());
  EXPECT_EQ(played({calm}, best_peak, {1, 15}).doubts(), impossible);
}

TEST_F(BenchTrust, RoundsThatDisagreeArePlayedOnAndThenDoubted) {
  Round late = calm;
  late.seconds = 2;
  const Series settling = played({late, late, calm}, best_peak);
  EXPECT_EQ(settling.repeats(), 1U);
  EXPECT_EQ(settling.doubts(), Doubts());
  const Series swinging = played({late, late, calm, calm, calm, late, late, calm}, best_peak);
  EXPECT_EQ(swinging.doubts(), Doubts{Doubt::kUnsteady});
}

TEST_F(BenchTrust, TiersTakeTurnsAndOnlyTheDisturbedOnePlaysOn) {
  std::vector<Series> tiers(3, Series(kComputeBound, 3, best_peak));
  std::string order;
  play_in_turns(tiers, [&](size_t tier) {
    order += "abc"[tier];
    return order == "ab" ? preempted : calm;
  });
  EXPECT_EQ(order, "abccbaabcb");
}

TEST(BenchSlices, AreRepeatedAFewTimesWhileTheyLoseTheCpu) {
  // The number of the reading that is chosen, and how many were taken.
  const auto outcome = [](const std::vector<double>& losses, double duration) {
    int taken = 0;
    const Reading chosen = calmest([&] {
      const double lost = losses.at(taken++);
      return Reading{static_cast<double>(taken), lost, duration};
    });
    return std::pair(static_cast<int>(chosen.value), taken);
  };
  EXPECT_EQ(outcome({0.01}, 2e-3), std::pair(1, 1));
  EXPECT_EQ(outcome({0.5, 0.6, 0}, 2e-3), std::pair(3, 3));
  EXPECT_EQ(outcome({0.5, 0.3, 0.6, 0.7}, 2e-3), std::pair(2, 4));
  EXPECT_EQ(outcome({0.5}, 1), std::pair(1, 1));
}

TEST(BenchShapes, PaddingAndSkippedPixelsAreNotNeeded) {
  const std::string image = "height=4,width=4,in_channels=8,out_channels=8,";
  const std::string padded =
      image + "kernel_h=3,kernel_w=3,pad_top=1,pad_left=1,pad_bottom=1,pad_right=1";
  // Along each axis, 10 of the 12 taps meet the image.
  EXPECT_DOUBLE_EQ(parse_columns(padded).needed_share_of_flops(), 100.0 / 144);
  EXPECT_DOUBLE_EQ(parse_columns(padded + ",transposed=1").needed_share_of_flops(), 100.0 / 144);
  EXPECT_DOUBLE_EQ(parse_columns(padded + ",stride=2").needed_share_of_flops(), 25.0 / 36);
  const Shape strided = parse_columns(image + "kernel_h=1,kernel_w=1,stride=2");
  EXPECT_EQ(strided.needed_share_of_flops(), 1);
  EXPECT_EQ(strided.needed_share_of_bytes(), 0.25);
  EXPECT_EQ(parse_dense("2x3x4").needed_share_of_bytes(), 1);
}

// The tables come from the build, so this needs no host that can run the tiers.
TEST(BenchTiers, ThoseThatShareKernelsFormOneGroup) {
  using Groups = std::vector<TierGroup>;
#ifdef __x86_64__
  const Groups floats = {{"portable"}, {"sse42"}, {"avx2", "avx2vnni"}, {"avx512", "avx512vnni"}};
  const Groups halves = {{"portable"}, {"sse42"},  {"avx2"},
                         {"avx2vnni"}, {"avx512"}, {"avx512vnni"}};
#else
  const Groups floats = {{"portable"}, {"neon", "neondot", "neoni8mm"}};
  const Groups& halves = floats;
#endif
  std::vector<std::string> built;
  for (const KernelTable& table : kernel_tables()) {
    if (built.empty() || built.back() != table.tier) built.emplace_back(table.tier);
  }
  const auto as_built = [&](Groups groups) {
    for (TierGroup& group : groups)
      std::erase_if(group, [&](const auto& isa) { return std::ranges::count(built, isa) == 0; });
    std::erase(groups, TierGroup());
    return groups;
  };
  EXPECT_EQ(group_tiers(built, LW_COMPUTE_F32), as_built(floats));
  EXPECT_EQ(group_tiers(built, LW_COMPUTE_INT16), as_built(halves));
  EXPECT_EQ(group_tiers(built, LW_COMPUTE_INT8).size(), built.size());
  EXPECT_EQ(group_tiers({"sve", "sve2"}, LW_COMPUTE_F32).size(), 2U);
}

}  // namespace
}  // namespace lanewise::bench
