// Loops that write a row or fold it, from any source of vectors, and the operations that they take.
#pragma once

#include "kernels/micro/elements.h"

LW_TIER_BEGIN

LW_INLINE F32 minus(F32 a, F32 b) { return a - b; }
LW_INLINE F32 times(F32 a, F32 b) { return a * b; }
LW_INLINE F32 over(F32 a, F32 b) { return a / b; }
// NaN in either passes through.
LW_INLINE F32 minimum(F32 a, F32 b) { return keep_nan(b, at_most(a, b)); }
LW_INLINE F32 maximum(F32 a, F32 b) { return keep_nan(b, at_least(a, b)); }

struct Repeated {
  LW_INLINE F32 at(Index /*j*/, Index /*lanes*/) const { return value; }

  F32 value;
};

// Stores values.at(column, lanes) along a row.
template <class Values>
LW_INLINE void write_row(const Values& values, Index columns, float* row) {
  Index j = 0;
  for (; j + 2 * kLanes <= columns; j += 2 * kLanes) {
    store(values.at(j, kLanes), row + j);
    store(values.at(j + kLanes, kLanes), row + j + kLanes);
  }
  for (; j < columns; j += kLanes) {
    const Index lanes = smaller(kLanes, columns - j);
    store_first(values.at(j, lanes), row + j, lanes);
  }
}

// `x` in the first `lanes` lanes, and `filler` in the others.
LW_INLINE F32 fill_after(F32 x, Index lanes, F32 filler) {
  static constexpr float kPlaces[kPanel] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return if_less(load(kPlaces), splat(static_cast<float>(lanes)), x, filler);
}

// Folds terms.at(column, lanes) from `first` to `end`, in kPanel virtual lanes and then the fixed
// tree.
template <F32 (*kOperation)(F32, F32), class Terms>
LW_INLINE float fold_row(const Terms& terms, Index first, Index end, float initial) {
  F32 totals[kPanelVectors];
  LW_UNROLL
  for (F32& total : totals) total = splat(initial);
  Index j = first;
  for (; j + kPanel <= end; j += kPanel) {
    LW_UNROLL
    for (int i = 0; i < kPanelVectors; ++i)
      totals[i] = kOperation(totals[i], terms.at(j + i * kLanes, kLanes));
  }
  LW_UNROLL
  for (int i = 0; i < kPanelVectors; ++i, j += kLanes) {
    if (j >= end) break;
    const Index lanes = smaller(kLanes, end - j);
    totals[i] = fill_after(kOperation(totals[i], terms.at(j, lanes)), lanes, totals[i]);
  }
  return fold<kOperation>(totals);
}

LW_TIER_END
