// Pools of bytes. A lane is a channel.
#pragma once

#include "kernels/micro/quantized/write_bytes.h"
#include "kernels/micro/rows.h"
#include "kernels/tables/bytes.h"

LW_TIER_BEGIN

class Largest {
 public:
  static constexpr Index kMostTaps = INT64_MAX;

  LW_INLINE explicit Largest(const BytePool& /*pool*/) {}

  LW_INLINE void add(U32 bytes) {
    // In just this form, GCC sees one instruction.
    const U8 a = view<U8>(bytes);
    const U8 b = largest_;
    largest_ = a < b ? b : a;
  }
  LW_INLINE void end_run() {}
  LW_INLINE U32 result(const BytePool& pool) const {
    return view<U32>(largest_) ^ splat_bytes(flip_of(pool.rounding));
  }

 private:
  U8 largest_ = {};
};

// Sums run in 16 bits, and then in 32: one vector for each byte of a dword, so no lane moves.
class Mean {
 public:
  static constexpr Index kMostTaps = 256;

  LW_INLINE explicit Mean(const BytePool& pool) {
    const Index taps = pool.counts[0] * pool.counts[1] * pool.counts[2];
    LW_UNROLL
    for (U32& total : totals_)
      total = splat_bits(static_cast<uint32_t>(-taps * offset_of(pool.rounding)));
  }

  LW_INLINE void add(U32 bytes) {
    const Pairs pairs = split_unsigned(bytes);
    run_.even += pairs.even;
    run_.odd += pairs.odd;
  }

  LW_INLINE void end_run() {
    totals_[0] += run_.even & 0xFFFF;
    totals_[1] += run_.odd & 0xFFFF;
    totals_[2] += run_.even >> 16;
    totals_[3] += run_.odd >> 16;
    run_.even = run_.odd = U32{};
  }

  LW_INLINE U32 result(const BytePool& pool) const {
    const Rounding& rounding = pool.outputs.rounding;
    U32 bytes{};
    LW_UNROLL
    for (int i = 0; i < 4; ++i) {
      const F32 mean = to_float(totals_[i]) * splat(pool.scale);
      const U32 steps = round_to_integer(clamp(mean, splat(rounding.low), splat(rounding.high)));
      bytes |= (steps + static_cast<uint32_t>(offset_of(rounding))) << 8 * i;
    }
    return bytes ^ splat_bytes(flip_of(rounding));
  }

 private:
  Pairs run_ = {};
  U32 totals_[4];
};

template <class Fold>
LW_INLINE void pool_vector(const BytePool& pool, const uint8_t* first, Index count,
                           uint8_t* output) {
  const U32 flips = splat_bytes(flip_of(pool.rounding));
  Fold fold(pool);
  for (Index z = 0; z < pool.counts[0]; ++z) {
    for (Index y = 0; y < pool.counts[1]; ++y) {
      Index tap = z * pool.steps[0] + y * pool.steps[1];
      for (Index left = pool.counts[2]; left > 0; left -= Fold::kMostTaps) {
        for (Index x = smaller(left, Fold::kMostTaps); x > 0; --x, tap += pool.steps[2])
          fold.add(load_first_bytes(first + tap, count) ^ flips);
        fold.end_run();
      }
    }
  }
  store_bytes(fold.result(pool), output, count);
}

template <class Fold>
void pool_bytes(const BytePool& given) {
  const BytePool pool = given;  // A copy, which no store can change.
  const Index columns = pool.outputs.columns;
  for (Index i = 0; i < pool.outputs.rows; ++i) {
    const uint8_t* input[1];
    uint8_t* output[1];
    find_rows(input, pool.inputs, i);
    find_rows(output, pool.outputs.at, i);
    Index j = 0;
    for (; j + kVectorBytes <= columns; j += kVectorBytes)
      pool_vector<Fold>(pool, input[0] + j, kVectorBytes, output[0] + j);
    if (j < columns) pool_vector<Fold>(pool, input[0] + j, columns - j, output[0] + j);
  }
}

LW_TIER_END
