// Arithmetic on sizes, none of which is negative.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/tables/common.h"

namespace lw {

constexpr Index kCacheLine = 64;
constexpr Index kFloatBytes = sizeof(float);

// No address space holds more elements than this, and sums of a few such sizes cannot overflow.
constexpr Index kMaxElements = Index{1} << 56;

constexpr Index divide_up(Index size, Index step) { return (size + step - 1) / step; }
constexpr Index round_up(Index size, Index step) { return divide_up(size, step) * step; }

// The largest multiple of `step` within `size`, but at least one step.
constexpr Index whole_steps(Index size, Index step) { return std::max(step, size / step * step); }

// The size, a multiple of `step`, that cuts `total` evenly into as few pieces as `limit` would.
constexpr Index even_piece(Index total, Index limit, Index step = 1) {
  if (total <= limit) return round_up(std::max<Index>(total, 1), step);
  return round_up(divide_up(total, divide_up(total, whole_steps(limit, step))), step);
}

// An odd number of cache lines, so that rows this far apart fall in different cache sets. Both
// sizes are in floats, or both in bytes.
constexpr Index staggered(Index size, Index line = kPanel) {
  return (divide_up(size, line) | 1) * line;
}

// Saturates just above kMaxElements, so that one comparison checks a whole expression.
constexpr Index product(Index a, Index b) {
  Index result = 0;
  return __builtin_mul_overflow(a, b, &result) || result > kMaxElements ? kMaxElements + 1 : result;
}

template <class... Rest>
constexpr Index product(Index a, Index b, Rest... rest) {
  return product(product(a, b), rest...);
}

template <class T>
constexpr T* offset_or_null(T* start, Index offset) {
  return start == nullptr ? nullptr : start + offset;
}

// [first, first + count).
struct Range {
  Index first = 0;
  Index count = 0;

  constexpr Index end() const { return first + count; }
};

// Piece `index` of `total`, cut every `size`.
constexpr Range piece(Index index, Index size, Index total) {
  return {index * size, std::min(size, total - index * size)};
}

}  // namespace lw
