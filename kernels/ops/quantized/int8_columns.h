// What an 8-bit product needs for each column, whether it is packed once or in every call.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/ops/quantized/encoding.h"

namespace lw {

// The sum of (a - a0)(w - w0) is that of a w, less w0 times the sum of a, less this. The tiles
// start from its negation, and the second term is left for the rare weights that have zero points.
constexpr uint32_t zero_point_excess(int32_t input_zero_point, int32_t weight_sum, Index depth,
                                     int32_t weight_zero_point) {
  return static_cast<uint32_t>(input_zero_point * (weight_sum - depth * weight_zero_point));
}

// Finite numbers stay finite, so that a sum of 0 cannot become NaN.
inline float to_factor(double x) {
  const bool overflows = std::abs(x) > FLT_MAX && std::abs(x) <= DBL_MAX;
  return overflows ? (x > 0 ? FLT_MAX : -FLT_MAX) : static_cast<float>(x);
}

}  // namespace lw
