// The register tile that f32, 8-bit and block products share: kRows rows of A times kVectors
// vectors of B's columns, summed down K. A format says only how to load and multiply, through a
// `Terms` type:
//
//   weights<kStep>(j)          vector j of B, for step kStep of a group of four
//   add<kStep>(sum, a, b)      adds that step of a row's inputs, times such a vector
//   kMayHoldWeights            false if they must be taken one at a time, as they come
//
// and, for `sum_down_k`:
//
//   Inputs, kDepth             a row's inputs for a group, and how far k moves in a step
//   one(i, k), four(i, k)      row i's inputs for a single step, or for a group
//   advance<kStep, kSteps>()   moves B on, after that step of so many
//   look_ahead()               prefetches, once in each group
#pragma once

#include "kernels/micro/rows.h"

LW_TIER_BEGIN

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated.
#define LW_FOR_TILE(i, j)                   \
  LW_UNROLL for (int i = 0; i < kRows; ++i) \
  LW_UNROLL for (int j = 0; j < kVectors; ++j)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// Whichever operand takes fewer registers is held while the other streams past.
template <int kStep, class Sum, int kRows, int kVectors, class Inputs, class Terms>
LW_INLINE void add_step(Sum (&sums)[kRows][kVectors], const Inputs (&a)[kRows], Terms& terms) {
  using Weights = decltype(terms.template weights<kStep>(0));
  if constexpr (Terms::kMayHoldWeights && kVectors <= kRows) {
    Weights held[kVectors];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) held[j] = terms.template weights<kStep>(j);
    LW_FOR_TILE(i, j) Terms::template add<kStep>(sums[i][j], a[i], held[j]);
  } else {
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const Weights passing = terms.template weights<kStep>(j);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) Terms::template add<kStep>(sums[i][j], a[i], passing);
    }
  }
}

template <int kSteps, int kStep = 0, class Sum, int kRows, int kVectors, class Inputs, class Terms>
LW_INLINE void add_steps(Sum (&sums)[kRows][kVectors], const Inputs (&a)[kRows], Terms& terms) {
  add_step<kStep>(sums, a, terms);
  terms.template advance<kStep, kSteps>();
  if constexpr (kStep + 1 < kSteps) add_steps<kSteps, kStep + 1>(sums, a, terms);
}

// Single steps come first, so that groups end exactly at `end`. A step may come in kParts, each of
// which then counts as one in kStep. A compact tier takes only single steps.
template <int kParts = 1, class Sum, int kRows, int kVectors, class Terms>
LW_INLINE void sum_down_k(Sum (&sums)[kRows][kVectors], Terms& terms, Index k, Index end) {
  typename Terms::Inputs a[kRows];
  constexpr Index kSingles = kIsCompact ? -1 : 4 * Terms::kDepth - 1;
  for (; ((end - k) & kSingles) != 0; k = opaque(k + Terms::kDepth)) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = terms.one(i, k);
    add_steps<kParts>(sums, a, terms);
  }
  for (; !kIsCompact && k < end; k += 4 * Terms::kDepth) {
    terms.look_ahead();
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = terms.four(i, k);
    add_steps<4 * kParts>(sums, a, terms);
  }
}

// A tile's share of the prefetching, in memory that is laid out like B.
struct Lookahead {
  // Takes the next `step` bytes of each panel, a line in every `line_stride`.
  template <int kPanels, bool kIntoL2 = false>
  LW_INLINE void fetch(const Index& panel_stride, Index line_stride = kLineBytes) {
    if (step == 0) return;
    const uintptr_t end = address + step;
    do {
      LW_UNROLL
      for (int panel = 0; panel < kPanels; ++panel)
        prefetch<kIntoL2>(address + panel * panel_stride);
      address += line_stride;
    } while (address < end);
    address = end;
  }

  uintptr_t address;
  Index step;
};

// The compiled shapes of a tile. `Shapes` gives kMaxWidth; has(rows, width), which must hold for a
// width of 1 at any height that it holds for; and kFunction<rows, width>, of the type Function.
template <class Shapes>
struct TileTable {
  static constexpr int kMaxWidth = Shapes::kMaxWidth;

  typename Shapes::Function at[kMaxTileRows + 1][kMaxWidth + 1] = {};
  // The largest that there is within so many rows, and beside them within so great a width.
  uint8_t height[kMaxTileRows + 1] = {};
  uint8_t width[kMaxTileRows + 1][kMaxWidth + 1] = {};
  uint8_t tallest[kMaxWidth + 1] = {};  // Of each width.

  constexpr TileTable() { add<1, 1>(); }
  constexpr Index widest(Index rows) const { return width[rows][kMaxWidth]; }

 private:
  template <int kRows, int kWidth>
  constexpr void add() {
    constexpr bool kExists = Shapes::has(kRows, kWidth);
    if constexpr (kExists) at[kRows][kWidth] = Shapes::template kFunction<kRows, kWidth>;
    if (kExists) tallest[kWidth] = kRows;
    if (kWidth == 1) height[kRows] = tallest[1];
    width[kRows][kWidth] = kExists ? kWidth : width[kRows][kWidth - 1];
    if constexpr (kWidth < kMaxWidth) {
      add<kRows, kWidth + 1>();
    } else if constexpr (kRows < kMaxTileRows) {
      add<kRows + 1, 1>();
    }
  }
};

template <class Shapes>
constexpr TileTable<Shapes> kTiles;

LW_TIER_END
