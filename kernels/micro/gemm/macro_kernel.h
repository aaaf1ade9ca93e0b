// The macro-kernel of f32 and 16-bit products. It covers a block with tiles from the top down, so
// that A is read and C written in order while B comes from L2.
#pragma once

#include "kernels/micro/gemm/prefetch.h"

LW_TIER_BEGIN

using TileFn = void (*)(const GemmBlock&, Index row, Index end, Index column, Lookahead);
// By height and width.
using Tiles = const TileFn (*)[widest_tile(1) + 1];

// A tile that is wider than a panel must start one.
LW_INLINE Index next_width(Index vectors_left, Index widest) {
  if (kLanes == kPanel) return even_share(vectors_left, widest);
  return vectors_left <= widest ? vectors_left : widest & -2;
}

// Another shape than the main one, where that would leave slivers.
template <class Shapes>
LW_INLINE Index choose_height(Index rows, Index vectors) {
  constexpr const auto& kShapes = kTiles<Shapes>;
  constexpr Index kMainWidth = kShapes.widest(kTileRows);
  if (vectors <= 3 &&
      (vectors < kMainWidth || kShapes.tallest[vectors] * vectors >= kTileRows * kMainWidth))
    return kShapes.tallest[vectors];
  // These would be cut into tiles of three vectors or fewer anyway.
  if (kMainWidth == 4 && kShapes.tallest[3] > kTileRows &&
      (vectors == 5 || vectors == 6 || vectors == 9))
    return kShapes.tallest[3];
  return kTileRows == 6 && kShapes.widest(kShortRows) > kMainWidth && rows > kTileRows &&
                 rows <= kMostShortRows
             ? kShortRows
             : kTileRows;
}

// `ragged` is null unless the last vector needs tiles of its own.
template <class Shapes>
LW_INLINE void cover_with_tiles(const GemmBlock& block, Tiles whole, Tiles ragged) {
  constexpr const auto& kShapes = kTiles<Shapes>;
  const Index vectors = (block.columns + kLanes - 1) / kLanes;
  const Index height = choose_height<Shapes>(block.rows, vectors);
  // A stack of tiles leaves no chance to pace the prefetching.
  const bool stacks = block.prefetches.next_b == nullptr && !block.prefetches.a &&
                      block.columns <= kMostStackedColumns;
  WeightPrefetcher weights(block, height, height == kShortRows ? kMostShortRows : 2 * height,
                           kShapes.widest(smaller(block.rows, height)) * kLanes);
  SourcePrefetcher source(block.prefetches.upcoming, block.rows * vectors);

  for (Index row = 0; row < block.rows;) {
    const Index count = even_share(block.rows - row, height);
    const Index end = row + count * (stacks ? stack_size(block.rows - row, height) : 1);
    if (block.prefetches.a) prefetch_inputs(block, row + count, height);
    const Lookahead ahead = weights.next_pass();
    for (Index vector = 0; vector < vectors;) {
      Index width = next_width(vectors - vector, kShapes.widest(count));
      if (!kHasMasks && ragged != nullptr && width > 1 && vector + width == vectors) --width;
      const Tiles tiles = ragged != nullptr && vector + width == vectors ? ragged : whole;
      source.keep_pace(count * width);
      tiles[count][width](block, row, end, vector * kLanes, ahead);
      vector += width;
    }
    activate_if_finished(block, row, end - row);
    row = end;
  }
}

LW_TIER_END
