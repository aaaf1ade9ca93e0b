// Times shapes with Google Benchmark.
//
// A shared machine changes speed from one second to the next. So a shape is timed in rounds, in
// which the tiers take turns. In a turn the library, its peers and the probes each get a slice of a
// few milliseconds, and every ratio is the median of the rounds' own ratios. bench/trust.h decides
// which rounds are played again, and those that are kept become the benchmark's repetitions.
#pragma once

#include "bench/peer.h"
#include "bench/shape.h"
#include "bench/shared_kernels.h"

namespace lanewise::bench {

struct Settings {
  std::vector<Shape> shapes;
  std::vector<std::string> isas;
  int64_t threads = 1;
  int rounds = 15;
  bool merges_tiers = false;  // Those that run the same kernels are timed once.
  std::string only_isa = {};  // If set, the groups that another tier leads are left out.

  std::vector<TierGroup> tiers_for(const Shape& shape) const;
};

// Checks each contender's result, times it, and returns Google Benchmark's JSON. The names are
// "operation/suite/shape/tier"; bench/report/results.h lists the counters.
std::string run_benchmarks(const Settings& settings, const Peers& peers);

}  // namespace lanewise::bench
