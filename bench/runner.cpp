#include "bench/runner.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>
#include <sstream>

#include "bench/match.h"
#include "bench/os/system.h"
#include "bench/report/results.h"
#include "bench/text.h"

namespace lanewise::bench {
namespace {

// One shape. The vectors have an element for each group of tiers.
struct Contest {
  const Shape* shape;
  std::vector<TierGroup> groups;
  std::vector<std::string> kernels = {};
  std::vector<Series> series = {};

  bool wants_more() const {
    return series.size() < groups.size() || std::ranges::any_of(series, &Series::wants_more);
  }
};

// By tier and arithmetic.
using BestPeaks = std::map<std::pair<std::string, int32_t>, double>;

class Progress {
 public:
  Progress() = default;
  ~Progress() { show(""); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const std::string& line) const {
    if (is_seen_) std::cerr << "\r\033[K" << line << std::flush;
  }

 private:
  bool is_seen_ = is_stderr_a_terminal();
};

// Keeps one shape's memory at a time.
void play(Contest& contest, int64_t threads, int rounds, const Peers& peers, BestPeaks& peaks) {
  Workload workload(*contest.shape, threads);
  std::vector<Match> matches;
  for (const TierGroup& group : contest.groups) {
    const Match& match = matches.emplace_back(workload, group.back(), threads, peers);
    if (contest.series.size() >= matches.size()) continue;
    contest.kernels.push_back(match.kernel());
    contest.series.emplace_back(match.least_work(), rounds,
                                peaks[{group.back(), arithmetic_of(match.kernel())}]);
  }
  play_in_turns(contest.series, [&](size_t tier) { return matches[tier].play_round(); });
}

// What is the same in every round. A count of 0 is left out, since its statistics would be NaN.
benchmark::UserCounters constants_of(const Shape& shape, const TierGroup& tiers,
                                     const Series& series) {
  benchmark::UserCounters counters = {{"count", static_cast<double>(shape.count)},
                                      {"flops", shape.flops()},
                                      {"bytes", shape.bytes()}};
  for (size_t i = 0; i + 1 < tiers.size(); ++i) counters["also " + tiers[i]] = 1;
  if (const size_t repeats = series.repeats(); repeats > 0)
    counters["repeated_rounds"] = static_cast<double>(repeats);
  const std::set<Doubt> doubts = series.doubts();
  if (!doubts.empty()) counters["untrusted"] = 1;
  for (const DoubtName& each : kDoubtNames) {
    if (doubts.contains(each.doubt)) counters[each.counter] = 1;
  }
  return counters;
}

// Each repetition hands Google Benchmark one of the kept rounds.
void register_row(const Shape& shape, const TierGroup& tiers, const std::string& kernel,
                  const Series& series) {
  const std::vector<Round> rounds = series.kept();
  const benchmark::UserCounters constants = constants_of(shape, tiers, series);
  const auto next = std::make_shared<size_t>(0);
  const auto repetition = [&shape, kernel, rounds, constants, next](benchmark::State& state) {
    const Round& round = rounds.at((*next)++);
    while (state.KeepRunning()) state.SetIterationTime(round.seconds);
    state.SetLabel(kernel);
    state.counters = constants;
    state.counters.insert(round.figures.begin(), round.figures.end());
    state.counters["peak"] = round.peak;
    state.counters["bandwidth"] = round.bandwidth;
    state.counters["roofline"] =
        std::max(shape.flops() / round.peak, shape.bytes() / round.bandwidth) / round.seconds;
  };
  const std::string name =
      formatted("{}/{}/{}/{}", shape.operation(), shape.suite, shape.describe(), tiers.back());
  benchmark::RegisterBenchmark(name.c_str(), repetition)
      ->Iterations(1)
      ->Repetitions(static_cast<int>(rounds.size()))
      ->UseManualTime()
      ->ComputeStatistics("spread", spread, benchmark::kPercentage)
      ->ReportAggregatesOnly();
}

// Google Benchmark takes a call's real time from us, but would measure the CPU time itself.
class Reporter : public benchmark::JSONReporter {
 public:
  void ReportRuns(const std::vector<Run>& given) override {
    std::vector<Run> runs = given;
    for (Run& run : runs) {
      const bool is_time = run.aggregate_unit == benchmark::kTime;
      run.cpu_accumulated_time =
          run.counters[kCpuSeconds] * static_cast<double>(is_time ? run.iterations : 1);
      run.counters.erase(kCpuSeconds);
    }
    JSONReporter::ReportRuns(runs);
  }
};

void describe_run(const Settings& settings, const Peers& peers) {
  auto cpu = make<lw_cpu_info>();
  check(lw_cpu_query(&cpu));
  benchmark::AddCustomContext("lanewise", lw_version());
  benchmark::AddCustomContext("cpu", printable(to_utf8(cpu.name)));
  benchmark::AddCustomContext("threads", std::to_string(settings.threads));
  for (const auto& peer : peers)
    benchmark::AddCustomContext("peer " + peer->name(), peer->version());
}

}  // namespace

std::vector<TierGroup> Settings::tiers_for(const Shape& shape) const {
  std::vector<TierGroup> groups;
  if (merges_tiers) {
    groups = group_tiers(isas, shape.precision().arithmetic());
  } else {
    for (const std::string& isa : isas) groups.push_back({isa});
  }
  if (!only_isa.empty())
    std::erase_if(groups, [&](const TierGroup& group) { return group.back() != only_isa; });
  return groups;
}

std::string run_benchmarks(const Settings& settings, const Peers& peers) {
  char program[] = "lanewise";
  char* arguments[] = {program, nullptr};
  int count = 1;
  benchmark::Initialize(&count, arguments);
  benchmark::BenchmarkReporter::Context::executable_name = "lanewise";
  describe_run(settings, peers);

  BestPeaks peaks;
  std::vector<Contest> contests;
  for (const Shape& shape : settings.shapes)
    contests.push_back({&shape, settings.tiers_for(shape)});
  const Progress progress;
  // A later shape's probes may show that an earlier one's were slow, and so give it more to play.
  for (const char* pass : {"", "again: "}) {
    for (size_t i = 0; i < contests.size(); ++i) {
      if (!contests[i].wants_more()) continue;
      const Shape& shape = *contests[i].shape;
      progress.show(formatted("[{}/{}] {}{} {} {}", i + 1, contests.size(), pass, shape.operation(),
                              shape.describe(), settings.only_isa));
      play(contests[i], settings.threads, settings.rounds, peers, peaks);
    }
  }
  for (const Contest& contest : contests) {
    for (size_t i = 0; i < contest.groups.size(); ++i)
      register_row(*contest.shape, contest.groups[i], contest.kernels[i], contest.series[i]);
  }
  std::ostringstream json;
  Reporter reporter;
  reporter.SetOutputStream(&json);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return json.str();
}

}  // namespace lanewise::bench
