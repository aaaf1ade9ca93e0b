#include "kernels/tables/math.h"
#include "kernels/micro/tensor/functions.h"
#include "kernels/micro/tensor/row_loops.h"
#include "kernels/simd/integers.h"

LW_TIER_BEGIN

LW_INLINE F32 prelu(F32 x, F32 slope) { return leaky_relu(x, slope, zero()); }
LW_INLINE F32 equal(F32 a, F32 b) { return if_equal(a, b, splat(1), zero()); }
LW_INLINE F32 not_equal(F32 a, F32 b) { return if_equal(a, b, zero(), splat(1)); }
LW_INLINE F32 less(F32 a, F32 b) { return if_less(a, b, splat(1), zero()); }
LW_INLINE F32 less_equal(F32 a, F32 b) { return if_less(a, b, splat(1), equal(a, b)); }
LW_INLINE F32 choose(F32 a, F32 b, F32 c) { return if_equal(a, zero(), c, b); }
LW_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return mul_add(a, b, c); }
LW_INLINE F32 absolute(F32 x) { return magnitude(x); }
LW_INLINE F32 round_to_f16(F32 x) { return decode_f16(encode_f16(x)); }

template <auto kFunction>
struct Stepped {
  LW_INLINE F32 at(Index j, Index lanes) const {
    if constexpr (requires(F32 x) { kFunction(x); }) {
      return kFunction(a.at(j, lanes));
    } else if constexpr (requires(F32 x) { kFunction(x, x); }) {
      return kFunction(a.at(j, lanes), b.at(j, lanes));
    } else {
      return kFunction(a.at(j, lanes), b.at(j, lanes), c.at(j, lanes));
    }
  }

  Elements a, b, c;
};

template <auto kFunction>
void step(const float* a, const float* b, const float* c, float* output, Index count) {
  write_row(Stepped<kFunction>{{a}, {b}, {c}}, count, output);
}

// One copy of a long function serves whole vectors and the last alike.
template <auto kFunction>
void long_step(const float* a, const float* b, const float* c, float* output, Index count) {
  const Stepped<kFunction> values{{a}, {b}, {c}};
  for (Index j = 0; j < count; j += kLanes) {
    const Index lanes = smaller(kLanes, count - j);
    store_first(values.at(j, lanes), output + j, lanes);
  }
}

struct Shifted {
  LW_INLINE F32 at(Index j, Index lanes) const { return mul_add(x.at(j, lanes), scale, bias); }

  Elements x;
  F32 scale, bias;
};

void scale_shift(const float* a, const float* b, const float* c, float* output, Index count) {
  write_row(Shifted{{a}, splat(*b), splat(*c)}, count, output);
}

void copy_rows(const RowOperand& rows, const RowOutputs& where) {
  const RowOutputs outputs = where;  // A copy, which no store can change.
  for (Index i = 0; i < outputs.rows; ++i) {
    const float* from = rows.start + i * rows.stride;
    float* to = outputs.start + i * outputs.stride;
    if (rows.repeats) {
      write_row(Repeated{splat(*from)}, outputs.columns, to);
    } else {
      write_row(Elements{from}, outputs.columns, to);
    }
  }
}

void from_f16(const uint16_t* input, Index count, float* output) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(input);
  Index j = 0;
  for (; j + kLanes <= count; j += kLanes) store(load_f16(bytes + 2 * j), output + j);
  uint8_t last[2 * kLanes] = {};
  copy_few(bytes + 2 * j, 2 * (count - j), last);
  store_first(load_f16(last), output + j, count - j);
}

void to_f16(const float* input, Index count, uint16_t* output) {
  using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
  for (Index j = 0; j < count; j += kLanes) {
    const Index lanes = smaller(kLanes, count - j);
    const Halves halves = __builtin_convertvector(encode_f16(load_first(input + j, lanes)), Halves);
    if (lanes == kLanes) {
      write(halves, output + j);
    } else {
      copy_few(reinterpret_cast<const uint8_t*>(&halves), 2 * lanes,
               reinterpret_cast<uint8_t*>(output + j));
    }
  }
}

LW_TIER_END

namespace lw {

extern constinit const MathKernels LW_TIER_SYMBOL(math) = {
    .add = step<plus>,
    .subtract = step<minus>,
    .multiply = step<times>,
    .divide = step<over>,
    .multiply_add = step<multiply_add>,
    .minimum = step<minimum>,
    .maximum = step<maximum>,
    .power = long_step<power>,
    .prelu = step<prelu>,
    .equal = step<equal>,
    .not_equal = step<not_equal>,
    .less = step<less>,
    .less_equal = step<less_equal>,
    .select = step<choose>,
    .negate = step<negated>,
    .absolute = step<absolute>,
    .sqrt = step<square_root>,
    .exp = step<exponential>,
    .log = long_step<logarithm>,
    .log1p = long_step<logarithm_of_one_plus>,
    .erf = long_step<error_function>,
    .sin = long_step<sine<0>>,
    .cos = long_step<sine<1>>,
    .floor = step<whole_below>,
    .ceil = step<whole_above>,
    .round = step<nearest_whole>,
    .round_to_f16 = long_step<round_to_f16>,
    .scale_shift = scale_shift,
    .copy_rows = copy_rows,
    .from_f16 = from_f16,
    .to_f16 = to_f16,
};

}  // namespace lw
