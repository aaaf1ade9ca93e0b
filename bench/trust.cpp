#include "bench/trust.h"

#include <algorithm>

namespace lanewise::bench {
namespace {

// Waking a worker on an idle virtual CPU takes a few hundredths of a slice.
constexpr double kMostLost = 0.1;
// Turbo moves a probe by less than this. A busy twin of the same core moves it by more.
constexpr double kLeastOfBest = 0.7;
// A kernel may run at a slightly higher clock than the probe.
constexpr double kMostOfPeak = 1.1;
// The probe only reads, and a kernel that prefetches has beaten it by a quarter on Skylake.
constexpr double kMostOfBandwidth = 1.4;
constexpr double kMostSpread = 0.2;

}  // namespace

Reading calmest(const std::function<Reading()>& measure) {
  constexpr int kMostTries = 4;
  // A scheduler interrupts any slice longer than this, however often it is tried.
  constexpr double kLongSlice = 0.03;
  Reading best = measure();
  if (best.duration > kLongSlice) return best;
  for (int tries = 1; tries < kMostTries && best.lost > kMostLost; ++tries) {
    if (const Reading next = measure(); next.lost < best.lost) best = next;
  }
  return best;
}

double saving_of(const std::string& kernel) {
  // Winograd's inner product, nibbles and 8-bit matrices each do up to twice the plain byte
  // product.
  const double bytes = kernel.starts_with("int8") ? 2 : 1;
  if (kernel.find("winograd") == std::string::npos) return bytes;
  return bytes * (kernel.find("2x2") == std::string::npos ? 4 : 2.25);
}

double spread(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const size_t quarter = sorted.size() / 4;
  const double median = sorted[sorted.size() / 2];
  return median == 0 ? 0 : (sorted[sorted.size() - 1 - quarter] - sorted[quarter]) / 2 / median;
}

bool Series::wants_more() const {
  return rounds_.size() < 2 * wanted_ && (undisturbed() < wanted_ || !doubts().empty());
}

void Series::add(Round round) {
  // Threads that had to take turns each see a whole CPU, and their rates add up to too much.
  if (round.lost <= kMostLost) {
    *best_peak_ = std::max(*best_peak_, round.peak);
    best_bandwidth_ = std::max(best_bandwidth_, round.bandwidth);
  }
  rounds_.push_back(std::move(round));
}

std::vector<Round> Series::kept() const {
  // Never by our own time, which would favour us over the peers.
  std::vector<Round> rounds(rounds_.rbegin(), rounds_.rend());
  std::ranges::stable_sort(rounds, {}, [&](const Round& round) { return doubts_of(round).size(); });
  rounds.resize(std::min(wanted_, rounds.size()));
  return rounds;
}

std::set<Doubt> Series::doubts() const {
  std::vector<double> seconds;
  std::map<Doubt, size_t> counts;
  size_t most = 0;
  for (const Round& round : kept()) {
    seconds.push_back(round.seconds);
    for (const Doubt doubt : doubts_of(round)) most = std::max(most, ++counts[doubt]);
  }
  std::set<Doubt> doubts;
  // With an undisturbed majority, each median lies between two undisturbed figures.
  if (2 * undisturbed() <= wanted_) {
    // A stray round's reason would mislead: "impossible" beside a median that is not.
    for (const auto& [doubt, count] : counts) {
      if (count == most || 2 * count >= wanted_) doubts.insert(doubt);
    }
  }
  if (spread(seconds) > kMostSpread) doubts.insert(Doubt::kUnsteady);
  return doubts;
}

std::set<Doubt> Series::doubts_of(const Round& round) const {
  const double computing = least_.flops / round.peak;
  const double reading = least_.bytes / round.bandwidth;
  std::set<Doubt> doubts;
  if (round.lost > kMostLost) doubts.insert(Doubt::kLostCpu);
  if (round.peak < kLeastOfBest * *best_peak_ ||
      (reading > computing && round.bandwidth < kLeastOfBest * best_bandwidth_))
    doubts.insert(Doubt::kSlowProbe);
  if (std::max(computing / kMostOfPeak, reading / kMostOfBandwidth) > round.seconds)
    doubts.insert(Doubt::kImpossible);
  return doubts;
}

size_t Series::undisturbed() const {
  return std::ranges::count_if(rounds_,
                               [&](const Round& round) { return doubts_of(round).empty(); });
}

void play_in_turns(std::vector<Series>& tiers, const std::function<Round(size_t)>& play) {
  for (size_t round = 0; std::ranges::any_of(tiers, &Series::wants_more); ++round) {
    for (size_t turn = 0; turn < tiers.size(); ++turn) {
      // Back and forth, so that a drift in speed favours no tier.
      const size_t next = round % 2 == 0 ? turn : tiers.size() - 1 - turn;
      if (tiers[next].wants_more()) tiers[next].add(play(next));
    }
  }
}

}  // namespace lanewise::bench
