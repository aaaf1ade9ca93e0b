// Elements of any type: their sizes, and moving them as they are.
#pragma once

#include <lanewise/tensor.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "kernels/ops/sizes.h"

namespace lw {

constexpr Index type_bytes(int32_t type) { return std::array{4, 1, 1, 4, 2, 8, 1}[type]; }

// Returns visit(x), where x is of an unsigned type of that many bytes.
template <class Visit>
auto with_word(Index bytes, Visit visit) {
  if (bytes == 4) return visit(uint32_t{});
  if (bytes == 8) return visit(uint64_t{});
  return bytes == 2 ? visit(uint16_t{}) : visit(uint8_t{});
}

// Strides are in elements of `bytes`.
inline void move_row(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
                     Index count, Index bytes) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * bytes);
    return;
  }
  with_word(bytes, [&](auto word) {
    for (Index j = 0; j < count; ++j) {
      std::memcpy(&word, from + j * from_stride * sizeof word, sizeof word);
      std::memcpy(to + j * to_stride * sizeof word, &word, sizeof word);
    }
  });
}

}  // namespace lw
