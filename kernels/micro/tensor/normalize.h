// Softmax and the norms, which sum along a row.
#pragma once

#include "kernels/micro/tensor/activations.h"
#include "kernels/micro/tensor/arithmetic.h"

LW_TIER_BEGIN

template <class Terms>
__attribute__((noinline)) float sum_long_row(const Terms terms, Index columns) {
  double total = 0;
  for (Index j = 0; j < columns; j += kWideLongSumBlock)
    total += fold_row<plus>(terms, j, smaller(j + kWideLongSumBlock, columns), 0);
  return static_cast<float>(total);
}

template <class Terms>
LW_INLINE float sum_row(const Terms& terms, Index columns) {
  return __builtin_expect(columns > kMostPlainTerms, 0) ? sum_long_row(terms, columns)
                                                        : fold_row<plus>(terms, 0, columns, 0);
}

// Scales and masks the scores, and keeps them in a row.
template <bool kHasMask>
struct Masked {
  LW_INLINE F32 at(Index j, Index lanes) const {
    const F32 x = mul_add(load_first(values + j, lanes), scale,
                          kHasMask ? load_first(mask + j, lanes) : zero());
    store_first(x, row + j, lanes);
    return x;
  }

  const float* values;
  const float* mask;
  float* row;
  F32 scale;
};

// Replaces scores with their weights, and returns the weights' total.
template <bool kHasFactors>
LW_INLINE float exponentiate(float* row, Index count, F32 peak, const float* factors) {
  F32 totals[kPanelVectors];
  LW_UNROLL
  for (F32& total : totals) total = zero();
  Index j = 0;
  for (; j + VectorGroup::kVectors * kLanes <= count; j += VectorGroup::kVectors * kLanes) {
    const VectorGroup weights = exp_of_negative(load_group(row + j) - peak);
    LW_UNROLL
    for (int i = 0; i < VectorGroup::kVectors; ++i)
      totals[i % kPanelVectors] = totals[i % kPanelVectors] + weights.at[i];
    store(kHasFactors ? weights * load_group(factors + j) : weights, row + j);
  }
  while (j < count) {
    LW_UNROLL
    for (int i = 0; i < kPanelVectors; ++i, j += kLanes) {
      if (j >= count) break;
      const Index lanes = smaller(kLanes, count - j);
      const F32 weights = exp_of_negative(load_first(row + j, lanes) - peak);
      totals[i] = totals[i] + fill_after(weights, lanes, zero());
      store_first(kHasFactors ? weights * load_first(factors + j, lanes) : weights, row + j, lanes);
    }
  }
  return fold<plus>(totals);
}

// Each step takes all the rows, so that none waits for the fold that ends the step before.
void weigh(const Scores& scores, ScoreRow* rows, float* shrinks) {
  const F32 scale = splat(scores.scale);
  for (Index i = 0; i < scores.rows; ++i) {
    ScoreRow& row = rows[i];
    const float* values = scores.values.start + i * scores.values.stride;
    float* weights = scores.weights + i * scores.weight_stride;
    // The peak ignores NaN, which reaches the total through its weight.
    const float peak = row.mask == nullptr
                           ? fold_row<at_least>(Masked<false>{values, nullptr, weights, scale}, 0,
                                                row.count, row.softmax.peak)
                           : fold_row<at_least>(Masked<true>{values, row.mask, weights, scale}, 0,
                                                row.count, row.softmax.peak);
    shrinks[i] = row.softmax.peak - peak;
    row.softmax.peak = peak;
  }
  for (Index i = 0; i < scores.rows; i += kLanes) {
    const Index lanes = smaller(kLanes, scores.rows - i);
    store_first(exp_of_negative(load_first(shrinks + i, lanes)), shrinks + i, lanes);
  }
  for (Index i = 0; i < scores.rows; ++i) {
    ScoreRow& row = rows[i];
    float* weights = scores.weights + i * scores.weight_stride;
    const F32 peak = splat(row.softmax.peak);
    float total = scores.factors == nullptr
                      ? exponentiate<false>(weights, row.count, peak, nullptr)
                      : exponentiate<true>(weights, row.count, peak, scores.factors);
    if (row.count > kMostPlainTerms) total = sum_long_row(Elements{weights}, row.count);
    row.softmax.total = row.softmax.total * shrinks[i] + total;
  }
}

// The rows become lanes. Each takes the same steps as in `weigh`, and so gets the same bits.
void short_softmax(const Scores& scores, Index columns) {
  float tile[kMostShortColumns][kLanes] = {};
  for (Index first = 0; first < scores.rows; first += kLanes) {
    const Index rows = smaller(kLanes, scores.rows - first);
    for (Index j = 0; j < columns; ++j) {
      const float* from = scores.values.start + first * scores.values.stride + j;
      for (Index i = 0; i < rows; ++i) tile[j][i] = from[i * scores.values.stride];
    }
    F32 peak = splat(-__FLT_MAX__);
    for (Index j = 0; j < columns; ++j) {
      const F32 x = mul_add(load(tile[j]), splat(scores.scale), zero());
      store(x, tile[j]);
      peak = at_least(peak, x);
    }
    F32 totals[kMostShortColumns];
    LW_UNROLL
    for (Index j = 0; j < kMostShortColumns; ++j) {
      totals[j] = j < columns ? exp_of_negative(load(tile[j]) - peak) : zero();
      store(totals[j], tile[j]);
    }
    const F32 total = fold_vectors<plus>(totals);
    const F32 factor = if_equal(total, zero(), zero(), splat(1) / total);
    for (Index j = 0; j < columns; ++j) {
      store(load(tile[j]) * factor, tile[j]);
      float* to = scores.weights + first * scores.weight_stride + j;
      for (Index i = 0; i < rows; ++i) to[i * scores.weight_stride] = tile[j][i];
    }
  }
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

  Deviations deviations;
};

struct Normalized {
  LW_INLINE F32 at(Index j, Index lanes) const {
    return affine.apply(deviations.at(j, lanes) * factor, j, lanes);
  }

  const Deviations& deviations;
  const Affine& affine;
  F32 factor;
};

LW_INLINE float mean_of(const float* values, Index columns) {
  return sum_row(Elements{values}, columns) / static_cast<float>(columns);
}

LW_INLINE float mean_square(const Deviations& deviations, Index columns) {
  return sum_row(Squares{deviations}, columns) / static_cast<float>(columns);
}

LW_INLINE void write_normalized(const NormRow& row, const Deviations& deviations, float variance) {
  const Affine affine(row.scale, row.bias);
  write_row(Normalized{deviations, affine, splat(1 / __builtin_sqrtf(variance))}, row.columns,
            row.output);
}

// For a row whose mean's rounding error would show, or whose sums overflow. It works in the output.
__attribute__((noinline)) void normalize_with_care(const NormRow& row, const float* values,
                                                   bool overflows) {
  const RowOutputs outputs{1, row.columns, row.output, 0};
  const float unit = overflows ? 0x1p-80F : 1;
  combine<times>({values, 0}, {&unit, 0, true}, outputs);
  if (row.centres) {
    // Less one of its own elements, a row is near zero, and a constant row is exactly that.
    const float pivot = row.output[0];
    combine<minus>({row.output, 0}, {&pivot, 0, true}, outputs);
  }
  const Deviations deviations{row.output,
                              splat(row.centres ? mean_of(row.output, row.columns) : 0)};
  const float variance = mean_square(deviations, row.columns);
  // Scaled down, epsilon may vanish, and zeros must stay zeros.
  write_normalized(row, deviations,
                   variance == 0 ? row.epsilon : variance + row.epsilon * unit * unit);
}

// The variance comes from a pass of its own, since E[x^2] - E[x]^2 cancels when the mean is large.
void normalize(const NormRow& row) {
  const float* values = row.input;
  if (row.residual != nullptr) {
    combine<plus>({row.input, 0}, {row.residual, 0}, {1, row.columns, row.sum, 0});
    values = row.sum;
  }
  const float mean = row.centres ? mean_of(values, row.columns) : 0;
  const Deviations deviations{values, splat(mean)};
  const float variance = mean_square(deviations, row.columns);
  const bool overflows = !(variance + row.epsilon <= __FLT_MAX__);
  const float distance = mean / kFarMean;
  if (__builtin_expect(overflows || distance * distance > variance, 0))
    return normalize_with_care(row, values, overflows);
  write_normalized(row, deviations, variance + row.epsilon);
}

LW_TIER_END
