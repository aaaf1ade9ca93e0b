// Covers a strip with register tiles, for any format of weights.
//
// A format gives kHeight, the rows of its main tile; has_tile(rows, panels); kTermsPerFetch, how
// often it looks ahead; and run(tile), which sums one tile.
#pragma once

#include "kernels/micro/sums.h"
#include "kernels/simd/integers.h"

LW_TIER_BEGIN

// A tile's place in its operands as it walks down K.
template <int kTileRows, int kPanels>
class StripTile {
 public:
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = kPanels * kPanelVectors;

  LW_INLINE StripTile(const Strip& whole, Index row, Index panel, Lookahead ahead)
      : strip(whole),
        first_row(row),
        column_(panel * kPanel),
        b_(whole.b + panel * whole.b_stride),
        b_stride_(whole.b_stride),
        ahead_{ahead.address + panel * whole.upcoming.stride, ahead.step} {
    space_out(a, whole.a + row * whole.a_stride, whole.a_stride);
  }

  // Where vector j's columns start, if each takes `width` bytes from `offset` on.
  LW_INLINE const uint8_t* b(int j, Index offset = 0, Index width = 4) const {
    return b_ + j / kPanelVectors * b_stride_ + offset + j % kPanelVectors * kLanes * width;
  }
  LW_INLINE U32 line(int j, int index) const { return read<U32>(b(j, index * kLineBytes)); }
  LW_INLINE void skip(Index bytes) { b_ = opaque(b_ + bytes); }

  LW_INLINE void look_ahead() { ahead_.template fetch<kPanels>(strip.upcoming.stride); }

  LW_INLINE void find_initial(const uint32_t* (&rows)[kRows]) const {
    const auto* start = static_cast<const uint32_t*>(strip.initial);
    space_out(rows, start + first_row * strip.initial_stride + column_, strip.initial_stride);
  }
  LW_INLINE void find_sums(uint32_t* (&rows)[kRows]) const {
    auto* start = static_cast<uint32_t*>(strip.sums);
    space_out(rows, start + first_row * strip.sums_stride + column_, strip.sums_stride);
  }

  LW_INLINE void start(U32 (&sums)[kRows][kVectors]) const {
    const uint32_t* rows[kRows];
    find_initial(rows);
    LW_FOR_TILE(i, j) sums[i][j] = read<U32>(rows[i] + j * kLanes);
  }
  LW_INLINE void end(const U32 (&sums)[kRows][kVectors]) const {
    uint32_t* rows[kRows];
    find_sums(rows);
    LW_FOR_TILE(i, j) write(sums[i][j], rows[i] + j * kLanes);
  }

  const Strip& strip;
  const Index first_row;
  const uint8_t* a[kRows];

 private:
  Index column_;
  const uint8_t* b_;
  Index b_stride_;
  Lookahead ahead_;
};

// Tiles down the rows from `row` to `end`.
template <class Format, int kRows, int kPanels>
void strip_tile(const Strip& strip, Index row, Index end, Index panel, Lookahead ahead) {
  do {
    StripTile<kRows, kPanels> tile(strip, opaque(row), panel, ahead);
    Format::template run<kRows, kPanels * kPanelVectors>(tile);
    row += kRows;
  } while (kRows >= Format::kHeight && row != end);
}

constexpr int kMaxTilePanels = 4;

template <class Format>
struct StripShapes {
  using Function = void (*)(const Strip&, Index, Index, Index, Lookahead);
  static constexpr int kMaxWidth = kMaxTilePanels;
  static constexpr bool has(int rows, int panels) { return Format::has_tile(rows, panels); }

  template <int kRows, int kPanels>
  static constexpr Function kFunction = strip_tile<Format, kRows, kPanels>;
};

template <class Format>
void cover(const Strip& strip) {
  constexpr const auto& kShapes = kTiles<StripShapes<Format>>;
  constexpr Index kTallest = kShapes.height[kMaxTileRows];
  const Index height = strip.panels <= kShapes.widest(kTallest) ? kTallest : Format::kHeight;
  const Upcoming& upcoming = strip.upcoming;
  Lookahead ahead{upcoming.address, 0};
  if (upcoming.passes > 0) {
    const Index steps = (strip.depth + Format::kTermsPerFetch - 1) / Format::kTermsPerFetch;
    ahead.step = (upcoming.bytes + steps - 1) / steps;
  }
  for (Index row = 0, pass = 0; row < strip.rows; ++pass, ahead.address += upcoming.bytes) {
    if (pass == upcoming.passes) ahead.step = 0;
    const Index left = strip.rows - row;
    // Sharing out the last rows evenly helps only if there is a tile for each share.
    const Index share = even_share(left, height);
    const Index count =
        kShapes.height[kShapes.height[share] == share ? share : smaller(left, height)];
    // Shallow tiles would feel the cost of a call each.
    const bool stacks = count == height && ahead.step == 0 && strip.depth <= 256;
    const Index end = row + count * (stacks ? stack_size(left, height) : 1);
    for (Index panel = 0; panel < strip.panels;) {
      const Index width = kShapes.width[count][smaller(strip.panels - panel, kMaxTilePanels)];
      kShapes.at[count][width](strip, row, end, panel, ahead);
      panel += width;
    }
    row = end;
  }
}

template <class Format>
constexpr Route route_of(Index depth_step) {
  return {cover<Format>, Format::kHeight, depth_step};
}

LW_TIER_END
