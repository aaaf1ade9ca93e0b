#include "api/extent.h"

#include <numeric>

namespace lw {

bool Extent::overlaps_itself() const {
  if (span_ == 0) return false;
  // Each axis must step past all that the shorter steps cover.
  for (const Repeat& axis : repeats()) {
    if (axis.count == 1) continue;
    Index covered = width_;
    for (const Repeat& other : repeats()) {
      if (&other != &axis && other.stride <= axis.stride)
        covered += (other.count - 1) * other.stride;
    }
    if (axis.stride < covered) return true;
  }
  return false;
}

bool Extent::interleaves_with(const Extent& other) const {
  if (element_bytes_ != other.element_bytes_) return false;
  // Seen as rows of one period each, a tensor covers a range of columns.
  const auto columns = [](const Extent& extent, Index period) {
    Index count = extent.width_;
    for (const Repeat& repeat : extent.repeats())
      count += (repeat.count - 1) * (repeat.stride % period);
    return count;
  };
  const auto distance = static_cast<Index>(other.start_ - start_) / element_bytes_;
  const auto is_apart_within = [&](Index period) {
    if (period == 0) return false;
    const Index offset = (distance % period + period) % period;
    return offset >= columns(*this, period) && offset + columns(other, period) <= period;
  };
  Index common = 0;
  for (const Extent* extent : {this, &other}) {
    for (const Repeat& repeat : extent->repeats()) {
      if (is_apart_within(repeat.stride)) return true;
      if (repeat.count > 1 && repeat.stride > 1) common = std::gcd(common, repeat.stride);
    }
  }
  return is_apart_within(common);
}

}  // namespace lw
