// Arithmetic on rows, element by element.
#pragma once

#include "kernels/micro/tensor/row_loops.h"
#include "kernels/tables/rowwise.h"

LW_TIER_BEGIN

// A row to load from. One that repeats an element loads the same vector at every column.
class RowReader {
 public:
  LW_INLINE RowReader(const float* row, bool repeats)
      : start_(repeats ? repeated_ : row), column_mask_(repeats ? 0 : -1) {
    if (repeats) store(splat(*row), repeated_);
  }

  LW_INLINE F32 at(Index column, Index lanes) const {
    return load_first(start_ + (column & column_mask_), lanes);
  }

 private:
  float repeated_[kLanes];
  const float* start_;
  Index column_mask_;
};

template <class Values>
struct Clamped {
  LW_INLINE F32 at(Index j, Index lanes) const { return clamp(values.at(j, lanes), low, high); }

  const Values& values;
  F32 low, high;
};

template <class Values>
LW_INLINE void write_output(const Values& values, const RowOutputs& outputs, Index row) {
  write_row(Clamped<Values>{values, splat(outputs.low), splat(outputs.high)}, outputs.columns,
            outputs.start + row * outputs.stride);
}

template <F32 (*kOperation)(F32, F32), class Left, class Right>
struct Combined {
  LW_INLINE F32 at(Index j, Index lanes) const {
    return kOperation(a.at(j, lanes), b.at(j, lanes));
  }

  Left a;
  Right b;
};

template <F32 (*kOperation)(F32, F32)>
void combine(const RowOperand& a, const RowOperand& b, const RowOutputs& where) {
  const RowOutputs outputs = where;  // A copy, which no store can change.
  const float* left = a.start;
  const float* right = b.start;
  for (Index row = 0; row < outputs.rows; ++row, left += a.stride, right += b.stride) {
    if (a.repeats) {
      const RowReader other(right, b.repeats);
      write_output(Combined<kOperation, Repeated, const RowReader&>{{splat(*left)}, other}, outputs,
                   row);
    } else if (b.repeats) {
      write_output(Combined<kOperation, Elements, Repeated>{{left}, {splat(*right)}}, outputs, row);
    } else {
      write_output(Combined<kOperation, Elements, Elements>{{left}, {right}}, outputs, row);
    }
  }
}

// Knuth's two-sum. A total that is not finite has no error, and infinity must not turn into NaN.
void carry(float* sums, float* totals, Index count) {
  for (Index j = 0; j < count; j += kLanes) {
    const Index lanes = smaller(kLanes, count - j);
    const F32 sum = load_first(sums + j, lanes);
    const F32 before = load_first(totals + j, lanes);
    const F32 total = before + sum;
    const F32 added = total - before;
    const F32 error = (before - (total - added)) + (sum - added);
    store_first(total, totals + j, lanes);
    store_first(if_less(magnitude(error), splat(__builtin_inff()), error, zero()), sums + j, lanes);
  }
}

// A scale and a bias for each column. Without them it changes nothing, not even a zero's sign.
class Affine {
 public:
  LW_INLINE Affine(const float* scale, const float* bias)
      : scale_(scale == nullptr ? &kOne : scale, scale == nullptr),
        bias_(bias == nullptr ? &kMinusZero : bias, bias == nullptr) {}

  LW_INLINE F32 apply(F32 x, Index j, Index lanes) const {
    return mul_add(x, scale_.at(j, lanes), bias_.at(j, lanes));
  }

 private:
  static constexpr float kOne = 1;
  static constexpr float kMinusZero = -0.0F;

  RowReader scale_, bias_;
};

struct Shifted {
  LW_INLINE F32 at(Index j, Index lanes) const {
    return affine.apply(load_first(input + j, lanes), j, lanes);
  }

  const float* input;
  const Affine& affine;
};

void scale_shift(const float* input, Index stride, const float* scale, const float* bias,
                 const RowOutputs& outputs) {
  const Affine affine(scale, bias);
  for (Index row = 0; row < outputs.rows; ++row)
    write_output(Shifted{input + row * stride, affine}, outputs, row);
}

LW_TIER_END
