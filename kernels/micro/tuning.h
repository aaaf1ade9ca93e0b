// The micro-kernels' shapes and prefetch distances. They affect only speed, so they may follow the
// tier. Shapes follow from the registers; distances were measured on AMD Zen 5.
//
// A set of shapes gives kHeight, which is MR of its main tile, and has_tile(rows, width).
#pragma once

#include "kernels/simd/integers.h"

LW_TIER_BEGIN

constexpr bool kIsCompact = LW_COMPACT;

// x86-64 has no general registers for more row pointers than this.
constexpr int kMaxTileRows = 8;
constexpr int kMaxTilePanels = 4;
constexpr bool kVectorIsPanel = kLanes == kPanel;

// Short tiles would feel the cost of a call each, so one call takes a stack of them: unless their
// outputs would scatter over too much memory, or they are deep enough not to need it.
constexpr Index kMostStackedTiles = 16;
constexpr Index kMostStackedColumns = 256;
constexpr Index kMostStackedDepth = 256;

// ---- f32 products

// The most vectors that fit the registers beside a tile of each height. Wider tiles for few rows
// keep enough sums in flight, and give memory several streams.
constexpr int widest_tile(int rows) {
  if (kIsCompact) return rows <= 2 ? 4 : 1;
  if (kLanes == 16) return rows <= 6 ? 4 : 3;
  if (rows == 1) return 8;
  if (kMultipliesByLane) return rows <= 4 ? 4 : 2;
  if (!kHasFma) return rows <= 2 ? 4 : rows <= 4 ? 2 : 1;
  return rows <= 3 ? 4 : rows == 4 ? 3 : rows <= 6 ? 2 : 1;
}

// Without FMA a broadcast competes with the arithmetic, so few rows and many columns do best.
constexpr int kTileRows = kMultipliesByLane ? 4 : kHasFma ? 6 : 2;

// Sums up to this deep have leaner tiles, in the shapes that cover most of a block.
constexpr Index kMostPlainDepth = 128;
constexpr bool has_plain_tile(int rows, int vectors) {
  if (kIsCompact) return false;
  if (kVectorIsPanel)
    return rows == 8 || (vectors == 4 && (rows == 1 || rows >= 4)) || (vectors == 3 && rows >= 6) ||
           (vectors == 1 && rows == 4);
  return vectors == widest_tile(rows) &&
         (rows == kTileRows || rows == 1 || rows == 8 || (kTileRows == 6 && rows == 4));
}

// A sweep reads so many rows of B side by side. Measured on AMD Zen 3.
constexpr int kSweptTerms = 8;
constexpr Index kFewestSweptColumns = 256;

// Three tiles of three rows keep more sums in flight than two of four or five.
constexpr Index kShortRows = 3;
constexpr Index kMostShortRows = 3 * kShortRows;

// Each column is a stream of memory, and more than four only repay themselves on narrow vectors.
constexpr int widest_dot(int rows) {
  if (rows == 1) return kLanes == 4 ? 6 : 4;
  if (rows > 4) return 1;
  return kRegisters == 32 || rows == 2 ? 4 : rows == 3 ? 3 : 2;
}

// A narrow tile reads fewer streams, so each must reach further for memory to stay busy.
constexpr Index weight_rows_ahead(Index tile_columns) {
  return tile_columns >= 48 ? 16 : tile_columns >= 32 ? 64 : 128;
}
// The tiles that read B faster than an Intel core's hardware fetches it from L2. Measured on
// Skylake.
constexpr bool outruns_l2(int rows, int vectors) {
  return kVectorIsPanel && rows >= 5 && vectors >= 2 && rows * vectors >= 14;
}
constexpr Index kFarPanelBytesAhead = 8 * kLineBytes;
constexpr Index kDotFloatsAhead = 512;
constexpr Index kPackFloatsAhead = 512;
// The start of each row of A, after which the hardware follows.
constexpr Index kInputBytesAhead = 8 * kLineBytes;

// ---- 16-bit products

// Without a dot instruction, a product needs a register of its own.
constexpr int widest_int16_tile(int rows) {
  return kLanes == 8 && !kHasDots && (rows == 3 || rows == 4) ? 2 : widest_tile(rows);
}

// Inputs are read twice, and a block of this many rows stays in L1 in between.
constexpr Index kConvertedRows = 8;

// ---- Windows

// Sums in flight, as pixels or as channels.
constexpr int kChannelwiseSums = kIsCompact ? 4 : 8;
// Seven sums and seven weights are what sixteen registers hold.
constexpr int kDepthwisePixels = kIsCompact ? 4 : 7;
// AVX-512 broadcasts within a multiplication, which saves an instruction but takes a load each
// time. So one pixel in so many is broadcast into a register, and the loads keep up.
constexpr int kStemPixels = kVectorIsPanel ? 14 : kTileRows;
constexpr int kStemBroadcastPeriod = 3;
constexpr Index kStemPixelsAhead = Index{2} * kStemPixels;  // Of outputs that no cache holds.

// ---- Weights of fewer bits. Here a width counts panels.

constexpr Index kPanelBytesAhead = 16 * kLineBytes;

struct Int8Shapes {
  static constexpr int kHeight = kHasDots ? 6 : kLanes == 4 ? 2 : 4;

  static constexpr bool has_tile(int rows, int panels) {
    if (kVectorIsPanel && kHasDots) return rows <= kHeight || (rows == 8 && panels <= 2);
    if (kVectorIsPanel) return rows <= kHeight && (panels == 1 || panels == 4);
    return rows <= kHeight && (panels == 1 || rows * panels * kPanelVectors == 8);
  }
};

struct Int8GroupedShapes {
  static constexpr int kHeight = 6;

  static constexpr bool has_tile(int rows, int panels) {
    return rows <= kHeight && (panels == 1 || panels == 4);
  }
};

// kFewestRows are those that repay repacking B.
struct InnerProductShapes {
  static constexpr int kHeight = kLanes == 4 ? 2 : 4;
  static constexpr Index kFewestRows = 9;

  static constexpr bool has_tile(int rows, int panels) {
    return rows <= kHeight && (panels == 1 || (kVectorIsPanel && rows * panels >= 12));
  }
};

// Measured on AMD Zen 3 and 4. Each of a step's lines takes registers for weights, an input and a
// product, and a vector of ones takes another.
template <int kLines>
struct BytePairShapes {
  static constexpr int kHeight = kVectorIsPanel ? 8 - 2 * kLines : kLanes == 4 ? 2 : 6 - kLines;
  static constexpr Index kFewestRows = 4;
  // Beyond this share of steps with extra lines, pairs beat quads, and the inner product pairs.
  static constexpr Index kMostExtraPercent = kLines == 1 ? 30 : 25;
  static constexpr Index kSamples = 64;

  static constexpr bool has_tile(int rows, int panels) {
    return rows <= kHeight && (panels == 1 || (kVectorIsPanel && rows >= 4 && panels != 3));
  }
};

// Winograd's products of 16-bit pairs.
struct PairShapes {
  static constexpr int kHeight = kMultipliesByLane ? 3 : kLanes == 4 ? 2 : 6;
  static constexpr double kCost = kHasDots ? 1 : kMultipliesByLane ? 0.8 : 0.6;

  static constexpr bool has_tile(int rows, int panels) {
    return rows <= kHeight && (panels == 1 || (kVectorIsPanel && rows >= 4 && panels != 3));
  }
};

struct MmlaShapes {
  static constexpr int kHeight = 6;
  static constexpr Index kFewestRows = 8;

  static constexpr bool has_tile(int rows, int panels) { return rows <= kHeight && panels == 1; }
};

constexpr Index kFewestInt8DotRows = 8;

// Of a tile in a strip of so many vectors. Each pixel of a narrow one takes a general register.
constexpr int depthwise_sums(int vectors) {
  return vectors == 4 && kRegisters * sizeof(U32) / sizeof(DotSum) == 32 ? 16 : 8;
}

// Where sweeps take the tiles' place. Measured on AMD Zen 3. Each term takes a general register.
constexpr bool kSweepsDepthwise = !kHasDots && kRegisters == 16;
constexpr int kMostSweptTerms = 8;
constexpr Index kMostSweptPixels = 32;

// A tile of a strip takes so many rows of sums, of which split inputs need two for each of theirs.
struct BlockwiseShapes {
  static constexpr int kStripPanels = kVectorIsPanel ? 2 : 1;
  static constexpr int kSumRows = kLanes == 4 ? (kHasDots ? 4 : 2) : 6;
  static constexpr int kRowPanels = kLanes / 4;  // Of the tile for a single row.
  static constexpr Index kBytesAhead = 16 * kLineBytes;

  static constexpr bool has_tile(int rows) { return rows <= 2 || rows % 2 == 0; }
};

template <bool kHasBlocks>
struct DecodingShapes {
  static constexpr int kHeight = kIsCompact ? 1 : kLanes == 4 && kRegisters == 16 ? 2 : 4;

  // Scales and zero points take two more registers for each vector.
  static constexpr bool has_tile(int rows, int panels) {
    const int vectors = kHasBlocks ? 4 : 8;
    const int widest = kVectorIsPanel ? (rows == 1 || !kHasBlocks ? 4 : 2)
                       : rows == 1    ? vectors / kPanelVectors
                                      : 1;
    return rows <= kHeight && (panels == 1 || panels == widest);
  }
};

LW_TIER_END
