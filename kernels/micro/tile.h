// The register tile behind matmul, dense and convolution: kRows rows of A, read in place, times
// kVectors vectors of B's columns.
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

// A tile's place in B as it walks down K.
template <int kVectors, BForm kForm>
class BCursor {
 public:
  LW_INLINE BCursor(const Block& block, Index column, Lookahead ahead)
      : row_stride_(kForm == BForm::kPanels ? kPanel : block.b_stride),
        panel_stride_(kForm == BForm::kPanels ? block.b_stride : kPanel),
        last_(block.columns - column - (kVectors - 1) * kLanes),
        start_(block.b + offset(column)),
        ahead_{ahead.address + offset(column) * sizeof(float), ahead.step} {}

  LW_INLINE void seek(Index k) { row_ = start_ + k * row_stride_; }

  LW_INLINE F32 load_vector(int j) const {
    const float* from = row_ + offset(j * kLanes);
    return kForm == BForm::kRaggedRows && j + 1 == kVectors ? load_first(from, last_) : load(from);
  }

  LW_INLINE void advance() {
    row_ = kForm == BForm::kPanels ? row_ + kPanel : opaque(row_ + row_stride_);
  }

  LW_INLINE void look_ahead() {
    if (ahead_.step == 0) return;
    const uintptr_t end = ahead_.address + ahead_.step;
    do {
      LW_UNROLL
      for (Index column = 0; column < kVectors * kLanes; column += kPanel) {
        prefetch(ahead_.address + offset(column) * sizeof(float));
      }
      ahead_.address += row_stride_ * sizeof(float);
    } while (ahead_.address < end);
    ahead_.address = end;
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
};

// One k: adds element kLane of each row's quad times B's row.
template <int kLane, int kRows, int kVectors, class Cursor>
LW_INLINE void accumulate(Sums<kRows, kVectors>& sums, const Quad (&a)[kRows], Cursor& b) {
  // Whichever operand takes fewer registers is held while the other streams past.
  if constexpr (kVectors <= kRows) {
    F32 weights[kVectors];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) weights[j] = b.load_vector(j);
    LW_FOR_TILE(i, j) add_lane_product<kLane>(sums.at[i][j], a[i], weights[j]);
  } else {
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const F32 weights = b.load_vector(j);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        add_lane_product<kLane>(sums.at[i][j], a[i], weights);
      }
    }
  }
  b.advance();
}

template <int kRows, int kVectors, BForm kForm>
LW_INLINE void run_tile(const Block& block, Index row, Index column, Lookahead ahead) {
  const Rows rows(block, row);
  // Narrower tiles write slowly enough for the hardware to keep up.
  if (kLanes == kPanel && block.prefetches_c) prefetch_outputs<kRows, kVectors>(rows, column);
  Sums<kRows, kVectors> sums;
  sums.start(block, rows, column, zero());
  BCursor<kVectors, kForm> b(block, column, ahead);
  const float* starts[kRows];
  rows.find_a(starts);

  const Segment* const segments_end = block.segments + block.segment_count;
  for (const Segment* segment = block.segments; segment != segments_end; ++segment) {
    b.seek(segment->b_row);
    Index k = segment->a_offset;
    const Index end = opaque(k + segment->depth);
    Quad a[kRows];
    for (; ((end - k) & 3) != 0; k = opaque(k + 1)) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = load_single(starts[i] + k);
      accumulate<0>(sums, a, b);
    }
    for (; k < end; k += 4) {
      b.look_ahead();
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = load_quad(starts[i] + k);
      accumulate<0>(sums, a, b);
      accumulate<1>(sums, a, b);
      accumulate<2>(sums, a, b);
      accumulate<3>(sums, a, b);
    }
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
