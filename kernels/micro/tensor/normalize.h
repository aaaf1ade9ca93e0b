// Softmax and the norms, which sum along a row.
#pragma once

#include "kernels/micro/tensor/activations.h"
#include "kernels/micro/tensor/arithmetic.h"

LW_TIER_BEGIN

// `x` in the first `lanes` lanes, and `filler` in the others.
LW_INLINE F32 fill_after(F32 x, Index lanes, F32 filler) {
  static constexpr float kPlaces[kPanel] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return if_less(load(kPlaces), splat(static_cast<float>(lanes)), x, filler);
}

// Folds terms.at(column, lanes) over a row, in kPanel virtual lanes and then the fixed tree.
template <F32 (*kOperation)(F32, F32), class Terms>
LW_INLINE float fold_row(const Terms& terms, Index columns, float initial) {
  F32 totals[kPanelVectors];
  LW_UNROLL
  for (F32& total : totals) total = splat(initial);
  Index j = 0;
  for (; j + kPanel <= columns; j += kPanel) {
    LW_UNROLL
    for (int i = 0; i < kPanelVectors; ++i)
      totals[i] = kOperation(totals[i], terms.at(j + i * kLanes, kLanes));
  }
  LW_UNROLL
  for (int i = 0; i < kPanelVectors; ++i, j += kLanes) {
    if (j >= columns) break;
    const Index lanes = smaller(kLanes, columns - j);
    totals[i] = fill_after(kOperation(totals[i], terms.at(j, lanes)), lanes, totals[i]);
  }
  return fold<kOperation>(totals);
}

// Scales and masks the scores, and keeps them in a row.
struct Masked {
  LW_INLINE F32 at(Index j, Index lanes) const {
    const F32 x = mul_add(load_first(values + j, lanes), scale, mask.at(j, lanes));
    store_first(x, row + j, lanes);
    return x;
  }

  const float* values;
  const RowReader& mask;
  float* row;
  F32 scale;
};

template <class V>
LW_INLINE V weight_below(V x, F32 peak, F32 /*beta*/) {
  return exp_of_negative(x - peak);
}

float weigh(const Scores& scores, RunningSoftmax& softmax, float* weights) {
  static constexpr float kNoMask = 0;
  const RowReader mask(scores.mask == nullptr ? &kNoMask : scores.mask, scores.mask == nullptr);
  // The peak ignores NaN, which reaches the total through its weight.
  const float peak = fold_row<at_least>(Masked{scores.values, mask, weights, splat(scores.scale)},
                                        scores.count, softmax.peak);
  apply<weight_below<F32>, weight_below<VectorGroup>>(weights, weights, scores.count, peak, 0);
  const float total = fold_row<plus>(RowReader(weights, false), scores.count, 0);
  const float shrink = first_lane(exp_of_negative(splat(softmax.peak - peak)));
  softmax = {peak, softmax.total * shrink + total};
  return shrink;
}

struct Deviations {
  LW_INLINE F32 at(Index j, Index lanes) const { return load_first(values + j, lanes) - mean; }

  const float* values;
  F32 mean;
};

struct Squares {
  LW_INLINE F32 at(Index j, Index lanes) const {
    const F32 x = deviations.at(j, lanes);
    return x * x;
  }

  const Deviations& deviations;
};

struct Normalized {
  LW_INLINE F32 at(Index j, Index lanes) const {
    return affine.apply(deviations.at(j, lanes) * factor, j, lanes);
  }

  const Deviations& deviations;
  const Affine& affine;
  F32 factor;
};

// The variance comes from a pass of its own, since E[x^2] - E[x]^2 cancels when the mean is large.
void normalize(const NormRow& row) {
  Deviations deviations{row.input, zero()};
  if (row.residual != nullptr) {
    combine<plus>({row.input, 0}, {row.residual, 0}, {1, row.columns, row.sum, 0});
    deviations.values = row.sum;
  }
  const auto count = static_cast<float>(row.columns);
  if (row.centres) deviations.mean = splat(fold_row<plus>(deviations, row.columns, 0) / count);
  const float variance = fold_row<plus>(Squares{deviations}, row.columns, 0) / count;
  const Affine affine(row.scale, row.bias);
  write_row(Normalized{deviations, affine, splat(1 / __builtin_sqrtf(variance + row.epsilon))},
            row.columns, row.output);
}

LW_TIER_END
