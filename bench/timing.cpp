#include "bench/timing.h"

namespace lanewise::bench {

LossMeter::LossMeter(bool has_workers)
    : has_workers_(has_workers),
      waits_(has_workers ? read_waits() : decltype(waits_)()),
      sleeps_(count_sleeps()) {}

Reading LossMeter::reading_of(double value) const {
  const double busy = busy_seconds() - busy_;
  const double duration = wall_seconds() - start_;
  // A caller that slept while its workers finished has lost nothing by that.
  double lost = count_sleeps() == sleeps_ || !has_workers_ ? duration - busy : 0;
  if (has_workers_) {
    for (const auto& [thread, wait] : read_waits()) {
      if (waits_.contains(thread)) lost = std::max(lost, wait - waits_.at(thread));
    }
  }
  return {value, lost / duration, duration, busy / duration};
}

}  // namespace lanewise::bench
