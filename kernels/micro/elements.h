// A row of floats, for loops that take any source of vectors through at(column, lanes).
#pragma once

#include "kernels/simd/vector.h"
#include "kernels/tables/common.h"

LW_TIER_BEGIN

struct Elements {
  LW_INLINE F32 at(Index j, Index lanes) const { return load_first(values + j, lanes); }

  const float* values;
};

LW_TIER_END
