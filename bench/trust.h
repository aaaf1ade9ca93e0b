// Decides which measurements to repeat, and which figures cannot be trusted. Nothing here reads a
// clock, so the tests can play any host.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace lanewise::bench {

// One slice of a contender or a probe.
struct Reading {
  double value = 0;
  double lost = 0;      // The share of the slice in which a thread was kept off the CPUs.
  double duration = 0;  // Of the whole slice, in seconds.
  double busy = 1;      // The share in which the calling thread ran.
};

// Takes a reading again, a few times at most, while it loses the CPU. Returns the calmest.
Reading calmest(const std::function<Reading()>& measure);

// One tier's turn in one round.
struct Round {
  double seconds = 0;                          // Of our call.
  double peak = 0;                             // Operations a second,
  double bandwidth = 0;                        // and bytes a second.
  double lost = 0;                             // By the worst of its slices.
  std::map<std::string, double> figures = {};  // Whatever else is reported.
};

// What no run of a kernel can avoid, in the units of the probes.
struct Work {
  double flops = 0;
  double bytes = 0;
};

// How many times fewer multiplications a kernel may need than the peak probe, for the same sums.
double saving_of(const std::string& kernel);

enum class Doubt { kLostCpu, kSlowProbe, kImpossible, kUnsteady };

// Half the distance between the quartiles, over the median.
double spread(const std::vector<double>& values);

// The rounds of one shape on one tier.
class Series {
 public:
  // Every series of the same tier and arithmetic shares `best_peak`, so that one whose rounds were
  // all slow is noticed too.
  Series(Work least, size_t wanted, double& best_peak)
      : least_(least), wanted_(wanted), best_peak_(&best_peak) {}

  // Until it has the wanted number of undisturbed rounds that agree, or has played twice as many.
  bool wants_more() const;
  void add(Round round);

  size_t repeats() const { return rounds_.size() - wanted_; }
  // The wanted number of rounds: the latest of the least disturbed.
  std::vector<Round> kept() const;
  // Empty if the medians of the kept rounds can be trusted.
  std::set<Doubt> doubts() const;

 private:
  std::set<Doubt> doubts_of(const Round& round) const;
  size_t undisturbed() const;

  Work least_;
  size_t wanted_;
  double* best_peak_;
  double best_bandwidth_ = 0;
  std::vector<Round> rounds_;
};

// In each round, every tier that wants more gets a turn: `play` is given its index.
void play_in_turns(std::vector<Series>& tiers, const std::function<Round(size_t)>& play);

}  // namespace lanewise::bench
