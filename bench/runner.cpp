#include "bench/runner.h"

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <iostream>
#include <optional>
#include <sstream>
#include <thread>

#include "bench/probes.h"
#include "bench/text.h"
#include "bench/timing.h"

namespace lanewise::bench {
namespace {

constexpr double kSliceSeconds = 2e-3;
constexpr int64_t kCheckedOutputs = 256;
constexpr const char* kCpuSeconds = "cpu_seconds";

// A shape's operands, shared by every tier.
struct Workload {
  Workload(const Shape& shape, int64_t threads)
      : shape(shape),
        problem(shape.make_problem()),
        verdict(*problem, kCheckedOutputs),
        output(problem->initial_output()),
        bandwidth(shape.bytes(), threads) {
    if (shape.precision().is_f32()) return;
    // An 8-bit convolution is direct, so that is its measure.
    Shape plain = shape.in({}).value();
    if (shape.precision().is_static())
      std::get<reference::LayerCase>(plain.work).algorithm = LW_CONV_DIRECT;
    f32_problem = plain.make_problem();
    f32_output = f32_problem->initial_output();
  }

  const Shape& shape;
  std::unique_ptr<reference::Problem> problem;
  reference::Verdict verdict;
  reference::Tensor output;
  BandwidthProbe bandwidth;
  std::unique_ptr<reference::Problem> f32_problem;  // The same shape, unless that is f32 already.
  reference::Tensor f32_output;
};

Contender make_own_contender(const reference::Problem& problem, reference::Tensor& output,
                             const std::string& isa, int64_t threads) {
  const auto context = std::make_shared<Context>(isa, threads);
  const lw_plan plan = problem.plan(*context);
  const auto workspace = std::make_shared<reference::Bytes>(plan.workspace_size);
  std::function<void()> run = [=, &problem, data = output.data()] {
    problem.run(*context, data, *workspace);
  };
  // Filling in a descriptor would be much of a tiny product's time.
  if (const auto* product = dynamic_cast<const reference::MatmulProblem*>(&problem))
    run = [context, workspace, desc = product->desc_for(output.data(), *workspace)] {
      matmul(desc, *context);
    };
  return {plan.kernel, run, [&output] { return output; }, reference::leeway_of(plan)};
}

// One shape on one tier.
class Match {
 public:
  Match(Workload& workload, std::string isa, int64_t threads, const Peers& peers)
      : workload_(workload), isa_(std::move(isa)), threads_(threads) {
    enter("Lanewise", {make_own_contender(*workload.problem, workload.output, isa_, threads)});
    if (threads > 1) alone_ = make_own_contender(*workload.problem, workload.output, isa_, 1);
    if (workload.f32_problem)
      in_f32_ = make_own_contender(*workload.f32_problem, workload.f32_output, isa_, threads);
    for (const auto& peer : peers) enter(peer->name(), peer->prepare(*workload.problem));
  }

  void play_round(benchmark::State& state) {
    // The order rotates, so that no contender always follows the same one.
    std::vector<double> seconds(entries_.size());
    for (size_t i = 0; i < entries_.size(); ++i) {
      const size_t next = (i + round_) % entries_.size();
      let_workers_sleep();
      const BusyShare busy;
      seconds[next] = time_slice(entries_[next].second.run, kSliceSeconds);
      if (next == 0) state.counters[kCpuSeconds] = seconds[0] * busy.so_far();
    }
    ++round_;
    const Shape& shape = workload_.shape;
    auto& counters = state.counters;
    if (in_f32_.run) counters["over_f32"] = time(in_f32_) / seconds[0];
    let_workers_sleep();
    const std::string& kernel = entries_[0].second.kernel;
    const int32_t compute = arithmetic_of(kernel);
    const double peak = measure_peak(isa_, compute, threads_, kSliceSeconds);
    const double bandwidth = workload_.bandwidth.measure(kSliceSeconds / 4);

    state.SetIterationTime(seconds[0]);
    state.SetLabel(kernel);
    counters["count"] = static_cast<double>(shape.count);
    counters["flops"] = shape.flops();
    counters["bytes"] = shape.bytes();
    counters["peak"] = peak;
    counters["bandwidth"] = bandwidth;
    counters["roofline"] = std::max(shape.flops() / peak, shape.bytes() / bandwidth) / seconds[0];
    for (size_t i = 1; i < entries_.size(); ++i) {
      counters["versus " + entries_[i].first] = seconds[i] / seconds[0];
    }
    for (const std::string& name : wrong_) counters["wrong " + name] = 1;
    if (threads_ > 1) {
      counters["peak_speedup"] = peak / measure_peak(isa_, compute, 1, kSliceSeconds);
      counters["speedup"] = time(alone_) / seconds[0];
    }
  }

 private:
  // Or one library's idle threads would spin through the next one's slice.
  void let_workers_sleep() const {
    if (threads_ > 1) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }

  double time(const Contender& contender) const {
    let_workers_sleep();
    return time_slice(contender.run, kSliceSeconds);
  }

  std::string find_error(const Contender& way) const {
    way.run();
    if (!way.stand_in) return workload_.verdict.find_error(way.result(), way.leeway);
    return reference::Verdict(*way.stand_in, kCheckedOutputs).find_error(way.result(), way.leeway);
  }

  void enter(const std::string& name, const std::vector<Contender>& ways) {
    for (const Contender& way : ways) {
      const std::string error = find_error(way);
      if (error.empty() || way.may_be_wrong) continue;
      throw std::runtime_error(formatted("{} ({}) is wrong for {} on {}: {}", name, way.kernel,
                                         workload_.shape.describe(), isa_, error));
    }
    if (ways.empty()) return;
    const Contender* fastest = ways.data();
    double best = HUGE_VAL;
    for (size_t trial = 0; ways.size() > 1 && trial < 3 * ways.size(); ++trial) {
      const Contender& way = ways[trial % ways.size()];
      const double seconds = time(way);
      if (seconds < best) fastest = &way;
      best = std::min(best, seconds);
    }
    if (fastest->may_be_wrong && !find_error(*fastest).empty()) wrong_.push_back(name);
    entries_.emplace_back(name, *fastest);
  }

  Workload& workload_;
  std::string isa_;
  int64_t threads_;
  std::vector<std::pair<std::string, Contender>> entries_;  // This library first.
  std::vector<std::string> wrong_;
  Contender alone_;
  Contender in_f32_;
  size_t round_ = 0;
};

// Keeps one shape's memory at a time.
class Stage {
 public:
  Stage(const Settings& settings, const Peers& peers) : settings_(settings), peers_(peers) {}
  ~Stage() { show_progress(""); }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  Match& match(const Shape& shape, const std::string& isa) {
    const bool has_shape = workload_ && &workload_->shape == &shape;
    if (has_shape && isa_ == &isa) return *match_;
    show_progress(formatted("[{}/{}] {} {} on {}", ++started_,
                            settings_.shapes.size() * settings_.isas.size(), shape.operation(),
                            shape.describe(), isa));
    match_.reset();
    if (!has_shape) workload_.emplace(shape, settings_.threads);
    isa_ = &isa;
    return match_.emplace(*workload_, isa, settings_.threads, peers_);
  }

 private:
  static void show_progress(const std::string& line) {
    if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K" << line << std::flush;
  }

  const Settings& settings_;
  const Peers& peers_;
  std::optional<Workload> workload_;
  std::optional<Match> match_;
  const std::string* isa_ = nullptr;
  size_t started_ = 0;
};

// Half the distance between the quartiles, over the median.
double spread(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const size_t quarter = sorted.size() / 4;
  const double median = sorted[sorted.size() / 2];
  return median == 0 ? 0 : (sorted[sorted.size() - 1 - quarter] - sorted[quarter]) / 2 / median;
}

// Google Benchmark takes a call's real time from us, but would give the whole round's CPU time.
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

std::string run_benchmarks(const Settings& settings, const Peers& peers) {
  char program[] = "lanewise";
  char* arguments[] = {program, nullptr};
  int count = 1;
  benchmark::Initialize(&count, arguments);
  benchmark::BenchmarkReporter::Context::executable_name = "lanewise";
  describe_run(settings, peers);

  Stage stage(settings, peers);
  for (const Shape& shape : settings.shapes) {
    for (const std::string& isa : settings.isas) {
      const auto round = [&](benchmark::State& state) {
        Match& match = stage.match(shape, isa);
        while (state.KeepRunning()) match.play_round(state);
      };
      const std::string name =
          formatted("{}/{}/{}/{}", shape.operation(), shape.suite, shape.describe(), isa);
      benchmark::RegisterBenchmark(name.c_str(), round)
          ->Iterations(1)
          ->Repetitions(settings.rounds)
          ->UseManualTime()
          ->ComputeStatistics("spread", spread, benchmark::kPercentage)
          ->ReportAggregatesOnly();
    }
  }
  std::ostringstream json;
  Reporter reporter;
  reporter.SetOutputStream(&json);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return json.str();
}

}  // namespace lanewise::bench
