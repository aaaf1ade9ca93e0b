// Several vectors that go through each operation together. A long chain of dependent operations
// overruns a core's window, and compilers do not interleave such chains by themselves.
#pragma once

#include "kernels/simd/vector.h"

LW_TIER_BEGIN

struct Several {
  static constexpr int kVectors = 4;

  // An implicit one would miss Highway's target attribute on AArch64.
  LW_INLINE Several() {}
  LW_INLINE Several(F32 x) {
    LW_UNROLL
    for (F32& each : at) each = x;
  }

  F32 at[kVectors];
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define LW_ON_SEVERAL(declaration, expression)                             \
  LW_INLINE Several declaration {                                          \
    Several result;                                                        \
    LW_UNROLL                                                              \
    for (int i = 0; i < Several::kVectors; ++i) result.at[i] = expression; \
    return result;                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

using Each = const Several&;

LW_ON_SEVERAL(load_several(const float* from), load(from + i * kLanes))
LW_ON_SEVERAL(operator+(Each a, Each b), a.at[i] + b.at[i])
LW_ON_SEVERAL(operator-(Each a, Each b), a.at[i] - b.at[i])
LW_ON_SEVERAL(operator*(Each a, Each b), a.at[i] * b.at[i])
LW_ON_SEVERAL(operator/(Each a, Each b), a.at[i] / b.at[i])
LW_ON_SEVERAL(mul_add(Each a, Each b, Each c), mul_add(a.at[i], b.at[i], c.at[i]))
LW_ON_SEVERAL(at_least(Each x, F32 low), at_least(x.at[i], low))
LW_ON_SEVERAL(at_most(Each x, F32 high), at_most(x.at[i], high))
LW_ON_SEVERAL(clamp(Each x, F32 low, F32 high), clamp(x.at[i], low, high))
LW_ON_SEVERAL(magnitude(Each x), magnitude(x.at[i]))
LW_ON_SEVERAL(copy_sign(Each value, Each sign), copy_sign(value.at[i], sign.at[i]))
LW_ON_SEVERAL(low_bits_to_exponent(Each x), low_bits_to_exponent(x.at[i]))
LW_ON_SEVERAL(if_less(Each a, F32 b, Each then, Each otherwise),
              if_less(a.at[i], b, then.at[i], otherwise.at[i]))

#undef LW_ON_SEVERAL

LW_INLINE void store(Each x, float* to) {
  LW_UNROLL
  for (int i = 0; i < Several::kVectors; ++i) store(x.at[i], to + i * kLanes);
}

LW_TIER_END
