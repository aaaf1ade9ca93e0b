// The f32 micro-kernel for short sums, where asking what each tile has to do would be a tenth of
// its time. It takes only blocks that are plain, and asks once for a whole stack of tiles.
#pragma once

#include "kernels/micro/gemm/micro_kernel.h"
#include "kernels/micro/spacing.h"

LW_TIER_BEGIN

// At most a bias and a clamp follow the sums.
LW_INLINE bool is_plain(const GemmBlock& block) {
  const Epilogue& epilogue = block.c.epilogue;
  return block.a.segment_count == 1 && block.a.segments->depth <= kMostPlainDepth &&
         block.a.rows.table == nullptr && block.c.rows.table == nullptr && block.partial.finishes &&
         !block.partial.resumes && epilogue.scale == nullptr && epilogue.alpha == 1 &&
         epilogue.residual == nullptr && !block.prefetches.c && block.prefetches.next_b == nullptr;
}

// A tile of one vector uses each input once. AVX-512 then broadcasts it within the multiplication,
// which Intel keeps as one instruction only if the address has no index: so each row's moves on.
template <int kRows, BForm kForm>
class SingleVectorTerms : public FloatTerms<kRows, 1, kForm> {
 public:
  using Inputs = const float*;

  LW_INLINE SingleVectorTerms(const FloatTerms<kRows, 1, kForm>& terms)
      : FloatTerms<kRows, 1, kForm>(terms) {}

  LW_INLINE Inputs one(int i, Index /*k*/) { return take(i, 1); }
  LW_INLINE Inputs four(int i, Index /*k*/) { return take(i, 4); }

  template <int kStep>
  static LW_INLINE void add(F32& sum, Inputs a, F32 b) {
    add_scalar_product(sum, a + kStep - kTaken, b);
  }

 private:
  static constexpr int kTaken = 4;

  LW_INLINE Inputs take(int i, int count) {
    this->a_[i] = opaque(this->a_[i] + count);
    return bytes_on(this->a_[i], (kTaken - count) * Spacing::kBytes);
  }
};

// `kGeneral` takes a tile whose last vector is not whole.
template <int kRows, int kVectors, BForm kForm, auto kGeneral>
void plain_tile(const GemmBlock& block, Index row, Index end, Index column, Lookahead ahead) {
  if (column + kVectors * kLanes > block.columns) return kGeneral(block, row, end, column, ahead);
  const Segment segment = *block.a.segments;
  const Epilogue& epilogue = block.c.epilogue;
  const float* const bias = epilogue.bias == nullptr ? nullptr : epilogue.bias + column;
  const float* const bounds = epilogue.clamps ? epilogue.parameters : nullptr;
  const Index a_stride = block.a.rows.stride;
  const float* a = block.a.rows.start + row * a_stride + segment.a_offset;
  const Index c_stride = block.c.rows.stride;
  float* c = block.c.rows.start + row * c_stride + column;
  FloatTerms<kRows, kVectors, kForm> start(block, row, column, {});
  start.seek(segment.b_row);
  for (Index left = end - row; left > 0; left -= kRows) {
    Sums<kRows, kVectors> sums;
    sums.fill(zero());
    FloatTerms<kRows, kVectors, kForm> terms = start;
    terms.aim(a, a_stride);
    a = bytes_on(a, kRows * a_stride * Spacing::kBytes);
    if constexpr (kVectorIsPanel && kVectors == 1) {
      SingleVectorTerms<kRows, kForm> single(terms);
      sum_down_k(sums.at, single, 0, segment.depth);
    } else {
      sum_down_k(sums.at, terms, 0, segment.depth);
    }
    if (bias != nullptr) sums.add_bias(bias);
    if (bounds != nullptr) sums.clamp_to(bounds);
    LW_UNROLL
    for (int i = 0; i < kRows; ++i, c = opaque(bytes_on(c, c_stride * Spacing::kBytes))) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) store(sums.at[i][j], c + j * kLanes);
    }
  }
}

LW_TIER_END
