#include "kernels/tables/axis.h"
#include "kernels/micro/tensor/row_loops.h"

LW_TIER_BEGIN

template <F32 (*kOperation)(F32, F32), bool kSquares>
struct Reducer {
  // kOperation(initial, x) is x.
  static constexpr float kInitial = kOperation == plus      ? 0
                                    : kOperation == times   ? 1
                                    : kOperation == minimum ? __builtin_inff()
                                                            : -__builtin_inff();

  static LW_INLINE F32 term(F32 x, F32 centre) {
    const F32 deviation = x - centre;
    return kSquares ? deviation * deviation : deviation;
  }

  struct Terms {
    LW_INLINE F32 at(Index j, Index lanes) const {
      return term(load_first(values + j, lanes), centre);
    }

    const float* values;
    F32 centre;
  };

  static void along_rows(const Reduction& block) {
    for (Index i = 0; i < block.count; ++i) {
      const Terms terms{block.input + i * block.stride, splat(block.centres[i])};
      block.outputs[i] = fold_row<kOperation>(terms, 0, block.terms, kInitial);
    }
  }

  // Each virtual lane is a row of totals, and the tree joins rows.
  static void down_columns(const Reduction& where) {
    const Reduction block = where;  // A copy, which no store can change.
    float totals[kPanel][kMostReducedColumns];
    const Index used = smaller(kPanel, block.terms);
    for (Index j = 0; j < block.terms; ++j) {
      const float* row = block.input + j * block.term_stride;
      for (Index i = 0; i < block.count; i += kLanes) {
        const Index lanes = smaller(kLanes, block.count - i);
        float* total = totals[j & (kPanel - 1)] + i;
        const F32 x = term(load_first(row + i, lanes), load_first(block.centres + i, lanes));
        store(kOperation(j < kPanel ? splat(kInitial) : load(total), x), total);
      }
    }
    for (Index i = 0; i < block.count; i += kLanes) {
      for (Index half = kPanel / 2; half > 0; half /= 2) {
        for (Index j = 0; j < half && j + half < used; ++j)
          store(kOperation(load(totals[j] + i), load(totals[j + half] + i)), totals[j] + i);
      }
      store_first(used == 0 ? splat(kInitial) : load(totals[0] + i), block.outputs + i,
                  smaller(kLanes, block.count - i));
    }
  }

  static void reduce(const Reduction& block) {
    block.term_stride == 1 ? along_rows(block) : down_columns(block);
  }
};

template <int kTaps>
struct Blended {
  LW_INLINE F32 at(Index j, Index lanes) const {
    F32 sum = load_first(input + taps.offsets[0] + j, lanes);
    if constexpr (kTaps > 1) sum = sum * splat(taps.weights[0]);
    LW_UNROLL
    for (int i = 1; i < kTaps; ++i)
      sum = mul_add(load_first(input + taps.offsets[i] + j, lanes), splat(taps.weights[i]), sum);
    return sum;
  }

  const float* input;
  Taps taps;
};

template <int kTaps>
void blend(const Blend& where) {
  const Blend block = where;
  for (Index i = 0; i < block.rows; ++i) {
    const Blended<kTaps> values{block.input, block.taps[i]};
    float* output = block.output + i * block.output_stride;
    if (block.columns == 1) {
      *output = first_lane(values.at(0, 1));
    } else {
      write_row(values, block.columns, output);
    }
  }
}

LW_TIER_END

namespace lw {

extern constinit const AxisKernels LW_TIER_SYMBOL(axis) = {
    .sum = Reducer<plus, false>::reduce,
    .sum_of_squares = Reducer<plus, true>::reduce,
    .product = Reducer<times, false>::reduce,
    .minimum = Reducer<minimum, false>::reduce,
    .maximum = Reducer<maximum, false>::reduce,
    .nearest = blend<1>,
    .linear = blend<2>,
    .cubic = blend<4>,
};

}  // namespace lw
