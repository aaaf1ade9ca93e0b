// How the terms of a 16-bit product are cut into blocks, and where tables/int16.h finds each.
// A convolution cuts each tap's inputs alike, and its K counts blocks and, within each, taps.
#pragma once

#include "kernels/ops/sizes.h"
#include "kernels/tables/int16.h"

namespace lw {

// The dwords of so many codes, after which their scale lies.
constexpr Index int16_pairs(Index terms) { return round_up(terms, kInt16Granule) / 2; }

class Int16Blocks {
 public:
  // As few as can be, and even, since smaller blocks are more accurate.
  constexpr explicit Int16Blocks(Index terms, Index taps = 1, Index most = kMostInt16Terms)
      : terms_(terms), taps_(taps), size_(even_piece(terms, most, 2 * kPanel)) {}

  constexpr Index size() const { return size_; }
  constexpr Index count() const { return divide_up(terms_, size_); }
  constexpr Range terms_of(Range blocks) const {
    return {blocks.first * size_, std::min(blocks.count * size_, terms_ - blocks.first * size_)};
  }

  // Of a row of A that holds so many blocks, in dwords. Each block starts a cache line.
  constexpr Index row_stride(Index blocks) const { return blocks * (size_ / 2 + kPanel); }
  // Of a panel of B.
  constexpr Index lines() const { return product(taps_, int16_pairs(terms_) + count()); }

  // A's rows start with block `first`.
  constexpr Segment segment(Index block, Index first = 0, Index tap = 0) const {
    const Index pairs = int16_pairs(terms_of({block, 1}).count);
    return {row_stride(block - first), block * taps_ * (size_ / 2 + 1) + tap * (pairs + 1), pairs};
  }
  constexpr void list(Range blocks, Segment* segments) const {
    for (Index i = 0; i < blocks.count; ++i) segments[i] = segment(blocks.first + i, blocks.first);
  }

 private:
  Index terms_;
  Index taps_;
  Index size_;
};

}  // namespace lw
