// The f32 macro-kernel. It covers a block with tiles from the top down, so that A is read and C
// written in order while B comes from L2.
#pragma once

#include "kernels/micro/gemm/micro_kernel.h"
#include "kernels/micro/gemm/prefetch.h"

LW_TIER_BEGIN

template <BForm kForm>
struct FloatShapes {
  using Function = void (*)(const GemmBlock&, Index, Index, Index, Lookahead);
  static constexpr int kMaxWidth = widest_tile(1);

  // Without cheap masks, only the last vector of a ragged B takes the slow loads.
  static constexpr bool has(int rows, int vectors) {
    return vectors <= (kForm == BForm::kRaggedRows && !kHasMasks ? 1 : widest_tile(rows));
  }

  template <int kRows, int kVectors>
  static constexpr Function kFunction = tile<kRows, kVectors, kForm>;
};

constexpr const auto& kPacked = kTiles<FloatShapes<BForm::kPanels>>;
constexpr const auto& kByRows = kTiles<FloatShapes<BForm::kRows>>;
constexpr const auto& kRagged = kTiles<FloatShapes<BForm::kRaggedRows>>;

// A tile that is wider than a panel must start one.
LW_INLINE Index next_width(Index vectors_left, Index widest) {
  if (kLanes == kPanel) return even_share(vectors_left, widest);
  return vectors_left <= widest ? vectors_left : widest & -2;
}

// Another shape than the main one, where that would leave slivers.
LW_INLINE Index choose_height(Index rows, Index vectors) {
  constexpr Index kMainSums = kTileRows * widest_tile(kTileRows);
  if (vectors <= 3 &&
      (vectors < widest_tile(kTileRows) || kPacked.tallest[vectors] * vectors >= kMainSums))
    return kPacked.tallest[vectors];
  return kTileRows == 6 && kRegisters == 16 && rows > kTileRows && rows <= kMostShortRows
             ? kShortRows
             : kTileRows;
}

__attribute__((noinline)) void multiply_by_tiles(const GemmBlock& block, Index vectors,
                                                 bool is_ragged) {
  const Index height = choose_height(block.rows, vectors);
  const auto& whole = block.b_is_packed ? kPacked.at : kByRows.at;
  // A stack of tiles leaves no chance to pace the prefetching.
  const bool stacks = block.prefetches.next_b == nullptr && !block.prefetches.a &&
                      block.columns <= kMostStackedColumns;
  WeightPrefetcher weights(block, height, height == kShortRows ? kMostShortRows : 2 * height,
                           kPacked.widest(smaller(block.rows, height)) * kLanes);
  SourcePrefetcher source(block.prefetches.upcoming, block.rows * vectors);

  for (Index row = 0; row < block.rows;) {
    const Index count = even_share(block.rows - row, height);
    const Index end = row + count * (stacks ? stack_size(block.rows - row, height) : 1);
    if (block.prefetches.a) prefetch_inputs(block, row + count, height);
    const Lookahead ahead = weights.next_pass();
    for (Index vector = 0; vector < vectors;) {
      Index width = next_width(vectors - vector, kPacked.widest(count));
      if (!kHasMasks && is_ragged && width > 1 && vector + width == vectors) --width;
      const auto& tiles = is_ragged && vector + width == vectors ? kRagged.at : whole;
      source.keep_pace(count * width);
      tiles[count][width](block, row, end, vector * kLanes, ahead);
      vector += width;
    }
    activate_if_finished(block, row, end - row);
    row = end;
  }
}

void multiply(const GemmBlock& block) {
  const Index vectors = (block.columns + kLanes - 1) / kLanes;
  const bool is_ragged = !block.b_is_packed && (block.columns & (kLanes - 1)) != 0;
  // A tiny product is one column of tiles, and would spend longer in the loops than in them.
  if (vectors == 1 && !block.b_is_packed && block.c.epilogue.activate == nullptr &&
      block.prefetches.upcoming.rows == 0) {
    const auto& tiles = is_ragged ? kRagged.at : kByRows.at;
    const Index whole = (block.rows - 1) & -kMaxTileRows;
    if (block.rows - whole == kMaxTileRows)
      return tiles[kMaxTileRows][1](block, 0, block.rows, 0, {});
    if (whole > 0) tiles[kMaxTileRows][1](block, 0, whole, 0, {});
    return tiles[block.rows - whole][1](block, whole, block.rows, 0, {});
  }
  multiply_by_tiles(block, vectors, is_ragged);
}

LW_TIER_END
