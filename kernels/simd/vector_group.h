// Several vectors that go through each operation together. A long chain of dependent operations
// overruns a core's window, and compilers do not interleave such chains by themselves.
#pragma once

#include "kernels/simd/vector.h"

LW_TIER_BEGIN

struct VectorGroup {
  static constexpr int kVectors = 4;

  // An implicit one would miss Highway's target attribute on AArch64.
  LW_INLINE VectorGroup() {}
  LW_INLINE VectorGroup(F32 x) {
    LW_UNROLL
    for (F32& each : at) each = x;
  }

  F32 at[kVectors];
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define LW_ON_GROUP(declaration, expression)                                   \
  LW_INLINE VectorGroup declaration {                                          \
    VectorGroup result;                                                        \
    LW_UNROLL                                                                  \
    for (int i = 0; i < VectorGroup::kVectors; ++i) result.at[i] = expression; \
    return result;                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

using Each = const VectorGroup&;

LW_ON_GROUP(load_group(const float* from), load(from + i * kLanes))
LW_ON_GROUP(operator+(Each a, Each b), a.at[i] + b.at[i])
LW_ON_GROUP(operator-(Each a, Each b), a.at[i] - b.at[i])
LW_ON_GROUP(operator*(Each a, Each b), a.at[i] * b.at[i])
LW_ON_GROUP(operator/(Each a, Each b), a.at[i] / b.at[i])
LW_ON_GROUP(mul_add(Each a, Each b, Each c), mul_add(a.at[i], b.at[i], c.at[i]))
LW_ON_GROUP(at_least(Each x, F32 low), at_least(x.at[i], low))
LW_ON_GROUP(at_most(Each x, F32 high), at_most(x.at[i], high))
LW_ON_GROUP(clamp(Each x, F32 low, F32 high), clamp(x.at[i], low, high))
LW_ON_GROUP(magnitude(Each x), magnitude(x.at[i]))
LW_ON_GROUP(copy_sign(Each value, Each sign), copy_sign(value.at[i], sign.at[i]))
LW_ON_GROUP(low_bits_to_exponent(Each x), low_bits_to_exponent(x.at[i]))
LW_ON_GROUP(if_less(Each a, F32 b, Each then, Each otherwise),
            if_less(a.at[i], b, then.at[i], otherwise.at[i]))

#undef LW_ON_GROUP

LW_INLINE void store(Each x, float* to) {
  LW_UNROLL
  for (int i = 0; i < VectorGroup::kVectors; ++i) store(x.at[i], to + i * kLanes);
}

LW_TIER_END
