// Times shapes with Google Benchmark.
//
// A shared machine changes speed from one second to the next. So each repetition is one round, in
// which the library, its peers and the probes each get a slice of a few milliseconds, and every
// ratio is the median of the rounds' own ratios.
#pragma once

#include "bench/peer.h"
#include "bench/shape.h"

namespace lanewise::bench {

struct Settings {
  std::vector<Shape> shapes;
  std::vector<std::string> isas;
  int64_t threads = 1;
  int rounds = 15;
};

// Checks each contender's result, times it, and returns Google Benchmark's JSON. The names are
// "operation/suite/shape/tier"; bench/report/results.h lists the counters.
std::string run_benchmarks(const Settings& settings, const Peers& peers);

}  // namespace lanewise::bench
