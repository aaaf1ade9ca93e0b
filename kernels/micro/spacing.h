// Addressing neighbouring pixels with few registers and few additions.
#pragma once

#include "kernels/micro/rows.h"

LW_TIER_BEGIN

template <class T>
LW_INLINE T* bytes_on(T* pointer, Index bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may pass the buffer's end, and is then not used.
  return reinterpret_cast<T*>(address_of(pointer) + bytes);
}

// Evenly spaced pixels. An address is the sum of two registers, so three of them share a base.
class Spacing {
 public:
  // Left to itself, GCC would add to the base for each.
  LW_INLINE explicit Spacing(Index floats)
      : one_(opaque(floats * kBytes)), two_(opaque(2 * one_)), three_(opaque(3 * one_)) {}

  // To be called for pixels 0, 1, 2 and so on.
  template <class T>
  LW_INLINE T* walk(T*& base, int pixel) const {
    if (pixel % 3 != 0) return bytes_on(base, pixel % 3 == 1 ? one_ : two_);
    return base = pixel == 0 ? base : opaque(bytes_on(base, three_));
  }

  static constexpr Index kBytes = sizeof(float);

 private:
  Index one_, two_, three_;
};

// Where a tile's outputs go, for Sums::finish. It ignores the output's table.
class NeighbouringOutputs {
 public:
  LW_INLINE explicit NeighbouringOutputs(const Output& output)
      : output_(output), spacing_(output.rows.stride) {}

  LW_INLINE void aim(Index pixel) {
    pixel_ = pixel;
    first_ = output_.rows.start + pixel * output_.rows.stride;
  }

  template <int kRows>
  LW_INLINE void find_c(float* (&rows)[kRows], Index column) const {
    float* base = first_ + column;
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = spacing_.walk(base, i);
  }
  template <int kRows>
  LW_INLINE void find_residuals(const float* (&rows)[kRows], Index column) const {
    find_rows(rows, {output_.epilogue.residual, output_.epilogue.residual_stride}, pixel_, column);
  }

 private:
  const Output& output_;
  Spacing spacing_;
  Index pixel_ = 0;
  float* first_ = nullptr;
};

LW_TIER_END
