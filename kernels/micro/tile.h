// The f32 tile behind matmul, dense, convolution and attention. A is read in place.
#pragma once

#include "kernels/micro/prefetch.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

// Knowing one of B's two strides at compile time leaves most of its addresses as constants.
enum class BForm {
  kPanels,
  kRows,
  kRaggedRows,  // The tile's last vector runs past the end of a row.
};

template <int kRows, int kVectors, BForm kForm>
class FloatTerms {
 public:
  using Inputs = Quad;
  static constexpr Index kDepth = 1;
  static constexpr bool kMayHoldWeights = true;

  LW_INLINE FloatTerms(const Block& block, const Rows& rows, Index column, Lookahead ahead)
      : row_stride_(kForm == BForm::kPanels ? kPanel : block.b_stride),
        panel_stride_(kForm == BForm::kPanels ? block.b_stride : kPanel),
        last_(block.columns - column - (kVectors - 1) * kLanes),
        start_(block.b + offset(column)),
        ahead_{ahead.address + offset(column) * sizeof(float), ahead.step} {
    rows.find_a(a_);
  }

  LW_INLINE void seek(Index k) { row_ = start_ + k * row_stride_; }

  LW_INLINE Quad one(int i, Index k) const { return load_single(a_[i] + k); }
  LW_INLINE Quad four(int i, Index k) const { return load_quad(a_[i] + k); }

  template <int kStep>
  LW_INLINE F32 weights(int j) const {
    const float* from = row_ + offset(j * kLanes);
    return kForm == BForm::kRaggedRows && j + 1 == kVectors ? load_first(from, last_) : load(from);
  }

  template <int kStep>
  static LW_INLINE void add(F32& sum, Quad a, F32 b) {
    add_lane_product<kStep>(sum, a, b);
  }

  template <int kStep, int kSteps>
  LW_INLINE void advance() {
    row_ = kForm == BForm::kPanels ? row_ + kPanel : opaque(row_ + row_stride_);
  }

  LW_INLINE void look_ahead() {
    constexpr Index kBytes = sizeof(float);
    ahead_.fetch<(kVectors + kPanelVectors - 1) / kPanelVectors>(panel_stride_ * kBytes,
                                                                 row_stride_ * kBytes);
  }

 private:
  // Tiles start a panel or stay within one.
  LW_INLINE Index offset(Index column) const {
    return kForm == BForm::kPanels ? (column >> 4) * panel_stride_ + (column & (kPanel - 1))
                                   : column;
  }

  Index row_stride_;
  Index panel_stride_;
  Index last_;
  const float* start_;
  Lookahead ahead_;
  const float* row_ = nullptr;
  const float* a_[kRows];
};

template <int kRows, int kVectors, BForm kForm>
LW_INLINE void run_tile(const Block& block, Index row, Index column, Lookahead ahead) {
  const Rows rows(block, row);
  // Narrower tiles write slowly enough for the hardware to keep up.
  if (kLanes == kPanel && block.prefetches_c) prefetch_outputs<kRows, kVectors>(rows, column);
  Sums<kRows, kVectors> sums;
  sums.start(block, rows, column, zero());
  FloatTerms<kRows, kVectors, kForm> terms(block, rows, column, ahead);
  const Segment* const segments_end = block.segments + block.segment_count;
  for (const Segment* segment = block.segments; segment != segments_end; ++segment) {
    terms.seek(segment->b_row);
    sum_down_k(sums.at, terms, segment->a_offset, opaque(segment->a_offset + segment->depth));
  }
  sums.end(block, rows, column);
}

// Tiles down the rows from `row` to `end`.
template <int kRows, int kVectors, BForm kForm>
void tile(const Block& block, Index row, Index end, Index column, Lookahead ahead) {
  do {
    run_tile<kRows, kVectors, kForm>(block, opaque(row), column, ahead);
    row += kRows;
  } while (row != end);
}

LW_TIER_END
