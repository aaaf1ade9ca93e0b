#include "bench/probes.h"

#include <atomic>
#include <lanewise/lanewise.hpp>
#include <thread>

#include "bench/timing.h"

namespace lanewise::bench {
namespace {

// The sum of rate(i) over threads that start together.
Reading rate_of_all(int64_t threads, const std::function<double(int64_t)>& rate) {
  std::vector<Reading> readings(threads);
  std::atomic<int64_t> absent = threads;
  std::atomic<double> start = 0;
  const auto work = [&](int64_t i) {
    if (--absent == 0) start = wall_seconds();
    while (start == 0) std::this_thread::yield();
    const double busy = busy_seconds();
    const double value = rate(i);
    // From the common start, so that a thread that begins late has lost that time.
    const double duration = wall_seconds() - start;
    readings[i] = {value, 1 - (busy_seconds() - busy) / duration, duration};
  };
  std::vector<std::thread> others;
  for (int64_t i = 1; i < threads; ++i) others.emplace_back(work, i);
  work(0);
  for (std::thread& other : others) other.join();
  Reading total = std::ranges::max(readings, {}, &Reading::lost);
  total.value = 0;
  for (const Reading& each : readings) total.value += each.value;
  return total;
}

Reading total_rate(int64_t threads, const std::function<double(int64_t)>& rate) {
  return calmest([&] { return rate_of_all(threads, rate); });
}

}  // namespace

Reading measure_peak(const std::string& isa, int32_t compute, int64_t threads, double seconds) {
  const lw::ProbeKernels& kernels = lw::probes_for(isa);
  const auto probe = compute == LW_COMPUTE_INT8    ? kernels.compute_bytes
                     : compute == LW_COMPUTE_INT16 ? kernels.compute_int16
                                                   : kernels.compute;
  return total_rate(threads, [&](int64_t /*thread*/) {
    int64_t operations = 0;
    const auto call = [&] {
      float value = 1;
      operations = probe(4096, &value);
    };
    const double time = time_slice(call, seconds);
    return static_cast<double>(operations) / time;
  });
}

BandwidthProbe::BandwidthProbe(double bytes, int64_t threads)
    : kernels_(lw::probes_for(available_isas().back())), threads_(threads) {
  constexpr double kBeyondAnyCache = 1 << 29;
  const auto floats = static_cast<int64_t>(std::min(bytes, kBeyondAnyCache)) / 4;
  const int64_t granule = threads * lw::kProbeGranule;
  data_.assign(std::max<int64_t>(floats / granule, 2) * granule, 1.0F);
  double best = 0;
  for (const int64_t streams : {1, 2, 4, 8, 1, 2, 4, 8}) {
    const double rate = measure(2e-4, streams).value;
    if (rate > best) streams_ = streams;
    best = std::max(best, rate);
  }
}

Reading BandwidthProbe::measure(double seconds, int64_t streams) const {
  const int64_t share = std::ssize(data_) / threads_;
  return total_rate(threads_, [&](int64_t thread) {
    float sum = 0;
    const auto call = [&] { kernels_.read(data_.data() + thread * share, share, streams, &sum); };
    return static_cast<double>(share) * sizeof(float) / time_slice(call, seconds);
  });
}

}  // namespace lanewise::bench
