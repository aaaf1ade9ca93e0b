#include "bench/match.h"

#include <thread>

#include "bench/text.h"
#include "bench/timing.h"

namespace lanewise::bench {
namespace {

constexpr double kSliceSeconds = 2e-3;
constexpr int64_t kCheckedOutputs = 256;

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

}  // namespace

Workload::Workload(const Shape& shape, int64_t threads)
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

Match::Match(Workload& workload, std::string isa, int64_t threads, const Peers& peers)
    : workload_(workload), isa_(std::move(isa)), threads_(threads) {
  enter("Lanewise", {make_own_contender(*workload.problem, workload.output, isa_, threads)});
  if (threads > 1) alone_ = make_own_contender(*workload.problem, workload.output, isa_, 1);
  if (workload.f32_problem)
    in_f32_ = make_own_contender(*workload.f32_problem, workload.f32_output, isa_, threads);
  for (const auto& peer : peers) enter(peer->name(), peer->prepare(*workload.problem));
}

Work Match::least_work() const {
  const Shape& shape = workload_.shape;
  return {shape.flops() * shape.needed_share_of_flops() / saving_of(kernel()),
          shape.bytes() * shape.needed_share_of_bytes()};
}

Round Match::play_round() {
  Round round;
  const auto note = [&](const Reading& reading) {
    round.lost = std::max(round.lost, reading.lost);
    return reading.value;
  };
  const auto peak_of = [&](int64_t threads, double seconds) {
    let_workers_sleep();
    return note(measure_peak(isa_, arithmetic_of(kernel()), threads, seconds));
  };
  // This also outlasts the lower clock that a wider tier's turn leaves behind on some CPUs.
  const double early_peak = peak_of(threads_, kSliceSeconds);

  // The order rotates, so that no contender always follows the same one.
  std::vector<double> seconds(entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    const size_t next = (i + round_) % entries_.size();
    const Reading reading = time(entries_[next].second);
    seconds[next] = note(reading);
    if (next == 0) round.figures[kCpuSeconds] = reading.value * reading.busy;
  }
  ++round_;
  round.seconds = seconds[0];
  auto& figures = round.figures;
  for (size_t i = 1; i < entries_.size(); ++i)
    figures["versus " + entries_[i].first] = seconds[i] / round.seconds;
  for (const std::string& name : wrong_) figures["wrong " + name] = 1;
  if (in_f32_.run) figures["over_f32"] = note(time(in_f32_)) / round.seconds;

  round.peak = std::max(early_peak, peak_of(threads_, kSliceSeconds / 2));
  round.bandwidth = note(workload_.bandwidth.measure(kSliceSeconds / 4));
  if (threads_ > 1) {
    figures["peak_speedup"] = round.peak / peak_of(1, kSliceSeconds);
    figures["speedup"] = note(time(alone_)) / round.seconds;
  }
  return round;
}

// Or one library's idle threads would spin through the next one's slice.
void Match::let_workers_sleep() const {
  if (threads_ > 1) std::this_thread::sleep_for(std::chrono::milliseconds(3));
}

Reading Match::time(const Contender& contender) const {
  let_workers_sleep();
  return calmest([&] {
    const LossMeter meter(threads_ > 1);
    return meter.reading_of(time_slice(contender.run, kSliceSeconds));
  });
}

std::string Match::find_error(const Contender& way) const {
  way.run();
  if (!way.stand_in) return workload_.verdict.find_error(way.result(), way.leeway);
  return reference::Verdict(*way.stand_in, kCheckedOutputs).find_error(way.result(), way.leeway);
}

void Match::enter(const std::string& name, const std::vector<Contender>& ways) {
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
    const double seconds = time(way).value;
    if (seconds < best) fastest = &way;
    best = std::min(best, seconds);
  }
  if (fastest->may_be_wrong && !find_error(*fastest).empty()) wrong_.push_back(name);
  entries_.emplace_back(name, *fastest);
}

}  // namespace lanewise::bench
