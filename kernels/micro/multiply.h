// Covers a block with register tiles, row by row, so that A's rows stay in L1 and C is written in
// order while B streams from L2.
#pragma once

#include "kernels/micro/tile.h"

LW_TIER_BEGIN

// The most vectors that fit the registers beside a tile of each height. Wider tiles for few rows
// keep enough sums in flight, and give memory several streams.
constexpr int widest_tile(int rows) {
  if (kLanes == 16) return rows <= 6 ? 4 : 3;
  if (rows == 1) return 8;
  if (kMultipliesByLane) return rows <= 4 ? 4 : 2;
  return rows <= 3 ? 4 : rows <= 6 ? 2 : 1;
}

// Without FMA a broadcast competes with the arithmetic, so few rows and many columns do best.
constexpr int kTileRows = kMultipliesByLane ? 4 : kHasFma ? 6 : 2;
constexpr int kMaxTileVectors = widest_tile(1);

using TileFn = void (*)(const Block&, const Rows&, Index, Lookahead);

struct TileTable {
  TileFn at[kMaxTileRows + 1][kMaxTileVectors + 1] = {};
  // For the end of a ragged B. Without cheap masks, only its last vector takes the slow loads.
  TileFn ragged[kMaxTileRows + 1][kMaxTileVectors + 1] = {};
  int widest[kMaxTileRows + 1] = {};
  int tallest[kMaxTileVectors + 1] = {};

  constexpr TileTable() { add<1, 1>(); }

  template <int kRows, int kVectors>
  constexpr void add() {
    at[kRows][kVectors] = tile<kRows, kVectors, false>;
    if constexpr (kHasMasks || kVectors == 1) ragged[kRows][kVectors] = tile<kRows, kVectors, true>;
    widest[kRows] = kVectors;
    tallest[kVectors] = kRows;
    if constexpr (kVectors < widest_tile(kRows)) {
      add<kRows, kVectors + 1>();
    } else if constexpr (kRows < kMaxTileRows) {
      add<kRows + 1, 1>();
    }
  }
};

constexpr TileTable kTiles;

// The last three tiles share the rows evenly, since a sliver would wait on latency.
LW_INLINE Index next_height(Index rows_left, Index height) {
  if (rows_left <= height) return rows_left;
  if (rows_left <= 2 * height) return (rows_left + 1) >> 1;
  return rows_left <= 3 * height ? (rows_left + 2) / 3 : height;
}

// Likewise for columns, where each vector is a whole panel.
LW_INLINE Index next_width(Index vectors_left, Index width) {
  return kLanes == kPanel ? next_height(vectors_left, width) : smaller(vectors_left, width);
}

// Each row of tiles prefetches its share of the next block's B, so memory works steadily behind the
// arithmetic. A single row of tiles has no second pass to gain from that, and runs ahead of itself.
LW_INLINE Lookahead plan_lookahead(const Block& block, Index height) {
  constexpr Index kRowsAhead = 16;
  const Index row_bytes = block.b_row_stride * Index{sizeof(float)};
  if (block.b_next == nullptr) return {address_of(block.b), 0};
  if (block.rows <= height) return {address_of(block.b) + kRowsAhead * row_bytes, row_bytes};
  const auto passes = static_cast<uint32_t>((block.rows + height - 1) / height);
  return {address_of(block.b_next), (static_cast<uint32_t>(row_bytes) + passes - 1) / passes};
}

void multiply(const Block& block) {
  const Index vectors = (block.columns + kLanes - 1) / kLanes;
  const Index height = vectors < widest_tile(kTileRows) ? kTiles.tallest[vectors] : kTileRows;
  const bool ragged = block.b_is_ragged && block.columns % kLanes != 0;
  Lookahead ahead = plan_lookahead(block, height);
  Index depth = 0;
  for (Index i = 0; i < block.segment_count; ++i) depth += block.segments[i].depth;

  Rows rows;
  for (Index row = 0; row < block.rows;) {
    const Index count = next_height(block.rows - row, height);
    locate_rows(block, row, count, rows);
    for (Index vector = 0; vector < vectors;) {
      Index width = next_width(vectors - vector, kTiles.widest[count]);
      if (!kHasMasks && ragged && width > 1 && vector + width == vectors) --width;
      const auto& tiles = ragged && vector + width == vectors ? kTiles.ragged : kTiles.at;
      tiles[count][width](block, rows, vector * kLanes, ahead);
      vector += width;
    }
    activate_rows(block, rows, count);
    ahead.address += ahead.step * depth;
    row += count;
  }
}

LW_TIER_END
