// The f32 micro-kernel behind matmul, dense, convolution and attention. A is read in place.
#pragma once

#include "kernels/micro/gemm/prefetch.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

// Knowing one of B's two strides at compile time leaves most of its addresses as constants.
enum class BForm {
  kPanels,
  kFarPanels,  // In L2, so the tile prefetches each line a few steps ahead.
  kRows,
  kRaggedRows,  // The tile's last vector runs past the end of a row.
};

template <int kRows, int kVectors, BForm kForm>
class FloatTerms {
 public:
  using Inputs = Float4;
  static constexpr Index kDepth = 1;
  static constexpr bool kMayHoldWeights = true;
  static constexpr bool kIsPacked = kForm == BForm::kPanels || kForm == BForm::kFarPanels;

  LW_INLINE FloatTerms(const GemmBlock& block, Index row, Index column, Lookahead ahead)
      : row_stride_(kIsPacked ? kPanel : block.b_stride),
        panel_stride_(kIsPacked ? block.b_stride : kPanel),
        last_(smaller(kLanes, block.columns - column - (kVectors - 1) * kLanes)),
        start_(block.b + offset(column)),
        ahead_{ahead.address + offset(column) * sizeof(float), ahead.step} {
    find_rows(a_, block.a.rows, row);
  }

  LW_INLINE void aim(const float* first_row, Index stride) { space_out(a_, first_row, stride); }
  LW_INLINE void seek(Index k) { row_ = start_ + k * row_stride_; }

  LW_INLINE float at(int i, Index k) const { return a_[i][k]; }
  LW_INLINE Float4 one(int i, Index k) const { return load_single(a_[i] + k); }
  LW_INLINE Float4 four(int i, Index k) const { return load_float4(a_[i] + k); }

  template <int kStep>
  LW_INLINE F32 weights(int j) const {
    const float* from = row_ + offset(j * kLanes);
    if constexpr (kForm == BForm::kFarPanels) prefetch(address_of(from) + kFarPanelBytesAhead);
    return kForm == BForm::kRaggedRows && j + 1 == kVectors ? load_first(from, last_) : load(from);
  }

  template <int kStep>
  static LW_INLINE void add(F32& sum, Float4 a, F32 b) {
    add_lane_product<kStep>(sum, a, b);
  }

  template <int kStep, int kSteps>
  LW_INLINE void advance() {
    row_ = kIsPacked ? row_ + kPanel : opaque(row_ + row_stride_);
  }

  LW_INLINE void look_ahead() {
    constexpr Index kBytes = sizeof(float);
    ahead_.fetch<(kVectors + kPanelVectors - 1) / kPanelVectors>(panel_stride_ * kBytes,
                                                                 row_stride_ * kBytes);
  }

  // Keeps the prefetching abreast of a line that is not in any group.
  LW_INLINE void look_past_line() {
    Lookahead line{ahead_.address, ahead_.step >> 2};
    line.fetch<(kVectors + kPanelVectors - 1) / kPanelVectors>(panel_stride_ *
                                                               Index{sizeof(float)});
    ahead_.address = line.address;
  }

 protected:
  const float* a_[kRows];

 private:
  // Tiles start a panel or stay within one.
  LW_INLINE Index offset(Index column) const {
    return kIsPacked ? (column >> 4) * panel_stride_ + (column & (kPanel - 1)) : column;
  }

  Index row_stride_;
  Index panel_stride_;
  Index last_;
  const float* start_;
  Lookahead ahead_;
  const float* row_ = nullptr;
};

template <int kRows, int kVectors, BForm kForm>
LW_INLINE void run_tile(const GemmBlock& block, Index row, Index column, Lookahead ahead) {
  // Narrower tiles write slowly enough for the hardware to keep up.
  if (kLanes == kPanel && block.prefetches.c)
    prefetch_outputs(block.c, row, kRows, column, kVectors * kLanes);
  Sums<kRows, kVectors> sums;
  sums.start(block.partial, row, column, zero());
  FloatTerms<kRows, kVectors, kForm> terms(block, row, column, ahead);
  const Segment* const segments_end = block.a.segments + block.a.segment_count;
  for (const Segment* segment = block.a.segments; segment != segments_end; ++segment) {
    terms.seek(segment->b_row);
    sum_down_k(sums.at, terms, segment->a_offset, opaque(segment->a_offset + segment->depth));
  }
  sums.end(block, row, column);
}

// Tiles down the rows from `row` to `end`.
template <int kRows, int kVectors, BForm kForm>
void tile(const GemmBlock& block, Index row, Index end, Index column, Lookahead ahead) {
  do {
    run_tile<kRows, kVectors, kForm>(block, opaque(row), column, ahead);
    row += kRows;
  } while (row != end);
}

LW_TIER_END
