#include "dispatch/extent.h"

#include <array>
#include <numeric>

namespace lw {

bool Extent::overlaps_itself() const {
  if (span_ == 0) return false;
  auto repeats = std::to_array(repeats_);
  std::ranges::sort(repeats, {}, &Repeat::stride);
  Index covered = width_;
  for (const Repeat& repeat : repeats) {
    if (repeat.count > 1 && repeat.stride < covered) return true;
    covered += (repeat.count - 1) * repeat.stride;
  }
  return false;
}

bool Extent::interleaves_with(const Extent& other) const {
  // Every row of each tensor starts at the same offset within a period that divides all strides.
  Index period = 0;
  for (const Extent* extent : {this, &other}) {
    for (const Repeat& repeat : extent->repeats_) {
      if (repeat.count > 1) period = std::gcd(period, repeat.stride);
    }
  }
  if (period == 0) return false;
  const auto distance = static_cast<Index>(other.start_ - start_) / kFloatBytes;
  const Index offset = (distance % period + period) % period;
  return offset >= width_ && offset + other.width_ <= period;
}

}  // namespace lw
