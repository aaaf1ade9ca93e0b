// One shape on one tier: its contenders, checked and ready to be timed.
#pragma once

#include "bench/peer.h"
#include "bench/probes.h"
#include "bench/shape.h"

namespace lanewise::bench {

// The figure of a round that holds the CPU time of our call.
constexpr const char* kCpuSeconds = "cpu_seconds";

// A shape's operands, shared by every tier.
struct Workload {
  Workload(const Shape& shape, int64_t threads);

  const Shape& shape;
  std::unique_ptr<reference::Problem> problem;
  reference::Verdict verdict;
  reference::Tensor output;
  BandwidthProbe bandwidth;
  std::unique_ptr<reference::Problem> f32_problem;  // The same shape, unless that is f32 already.
  reference::Tensor f32_output;
};

class Match {
 public:
  // Throws if a contender's result is wrong.
  Match(Workload& workload, std::string isa, int64_t threads, const Peers& peers);

  const std::string& kernel() const { return entries_[0].second.kernel; }
  Work least_work() const;
  // Gives each contender and each probe a slice.
  Round play_round();

 private:
  void let_workers_sleep() const;
  Reading time(const Contender& contender) const;
  std::string find_error(const Contender& way) const;
  void enter(const std::string& name, const std::vector<Contender>& ways);

  Workload& workload_;
  std::string isa_;
  int64_t threads_;
  std::vector<std::pair<std::string, Contender>> entries_;  // This library first.
  std::vector<std::string> wrong_;
  Contender alone_;
  Contender in_f32_;
  size_t round_ = 0;
};

}  // namespace lanewise::bench
