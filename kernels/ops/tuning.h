// Cache blocks, and the costs by which work is shared among threads. They affect only speed, so
// they may follow the CPU. They were measured on AMD Zen 5, unless a heading says otherwise.
#pragma once

#include <algorithm>

#include "kernels/tables/common.h"

namespace lw {

// ---- Threads

// Less work than this does not repay waking a thread.
constexpr double kCyclesPerThread = 20e3;
// Several units for each thread, so that a slow core cannot set the pace.
constexpr Index kUnitsPerThread = 4;
// Long enough to bridge the gap between two layers, short enough to cost an idle process nothing.
constexpr Index kSpinMicroseconds = 200;
// Memory is saturated long before this, and the threads' queues still fit on the stack.
constexpr Index kMostStreamingThreads = 128;

// Rough costs: two vector multiply-adds a cycle, and operands that come from beyond L2.
constexpr Index kVectorsPerCycle = 2;
constexpr double kElementsMovedPerCycle = 16;
constexpr double kInt8Cost = 0.5;  // Of a multiply-add, over f32's.
constexpr double kInt16Cost = 0.6;
constexpr Index kSoftmaxCost = 32;  // Of a score's share of attention's softmax, likewise.
// Cycles for each element of a tensor.
constexpr double kStreamingCost = 0.25;
constexpr double kStridedCost = 2;
constexpr double kNormCost = 1;
constexpr double kExponentialCost = 2;

// ---- Products

// The block of B (KC x NC) takes a quarter of L2, which leaves room for the next block, which is
// being prefetched, and for A and C.
constexpr Index block_budget(Index l2_bytes) { return l2_bytes / 4; }
// Weights beyond this do not stay in L2 from one call to the next.
constexpr bool needs_prefetching(Index bytes, Index l2_bytes) { return bytes > l2_bytes / 2; }
constexpr Index kMostWarmWeightBytes = Index{8} << 20;  // And these may well stay in L3.

constexpr Index kColumnStep = 64;     // A whole number of tiles on every tier,
constexpr Index kDotColumnStep = 24;  // and of every width of dot tile.
// MC: this many rows of A stay in the cache while the blocks of B pass.
constexpr Index kMostUnitRows = 512;
// For a unit that takes whole rows. Measured on Intel Skylake.
constexpr Index kFewestOwnRows = 64;

// A B that is packed in the call. Deep blocks spare the partial sums of many rows; wide ones are
// quicker to pack.
constexpr Index packed_block_columns(Index m, bool b_is_by_rows) {
  return m < 256 && b_is_by_rows ? 512 : kColumnStep;
}
// Many rows prefetch no next block, so theirs may fill half of a small L2. Measured on AMD Zen 3.
constexpr Index packed_block_budget(Index m, Index l2_bytes) {
  return std::max(block_budget(l2_bytes), m < 256 ? 0 : std::min<Index>(l2_bytes / 2, 256 << 10));
}
constexpr Index kInPlaceBlockColumns = 128;
// Up to this many rows always read B in place, and stream a large one in these blocks.
constexpr Index kMostStreamedRows = 8;
// The hardware may prefetch best for up to these.
constexpr Index kMostUnaidedRows = 4;
// A narrow B is one stream, so its block may be deep. The depth divides kLongSumBlock.
constexpr Index kMostNarrowColumns = 256;
constexpr Index streamed_block_depth(Index m, Index n, bool is_unaided) {
  if (n <= kColumnStep) return kLongSumBlock;
  if (n <= kMostNarrowColumns && is_unaided) return 64;
  return m > 2 || is_unaided ? 16 : 8;
}
constexpr Index kStreamedBlockColumns = 4096;
constexpr Index kStreamedColumnsAhead = 256;
// On Intel, more rows read a large B in strips. Rows of B that lie far apart fall in few sets of
// L2, so their strips are shallow. Measured on Emerald Rapids.
constexpr Index most_strip_rows(Index lanes) { return lanes >= 8 ? 192 : 96; }
constexpr Index strip_depth(Index stride_bytes, Index l2_bytes) {
  return std::clamp<Index>(l2_bytes / 2 / stride_bytes, 64, 256);
}
// Zen 3 gains only with fewer rows, and where B's own do not collide in the cache.
constexpr Index kMostZen3StripRows = 48;
constexpr Index kMostStripSums = 131072;  // Of a unit, which wait in L2 between blocks.
// Beyond these rows, packing repays its pass over B. It does so sooner if B's rows lie a multiple
// of kCollidingStride bytes apart, and so fall in the same few sets of L1.
constexpr Index kCollidingStride = 2048;
constexpr Index most_in_place_rows(bool collides) { return collides ? 32 : 96; }
constexpr Index most_in_place_rows_of_narrow_tile(Index lanes) { return 8 * lanes; }
// One transposed block of A, this deep, serves this many columns.
constexpr Index kTransposedBlockDepth = 512;
constexpr Index kTransposedUnitColumns = 1024;

constexpr Index kFewestFarTerms = 96;
constexpr bool prefetches_inputs(Index block_depth, Index bytes, Index l2_bytes) {
  return block_depth >= 256 && bytes > 2 * l2_bytes;
}
// Short sums are finished faster than main memory takes them.
constexpr bool prefetches_outputs(Index k, Index bytes, Index l2_bytes) {
  return k <= 32 && bytes > 12 * std::min(l2_bytes, Index{1} << 20);
}

// ---- Products over weights of fewer bits

constexpr Index kMaxBlockColumns = 512;
// A unit has enough rows to repay a pass over B, and more while they stay in L2.
constexpr Index kFewestQuantizedUnitRows = 208;
// The sums that are finished together take half of the smallest L1.
constexpr Index kBandSums = 4096;
constexpr Index kWeightBytesAhead = 1024;
// Beyond this many rows, it pays to decode a block of weights once for all of them.
constexpr Index kMaxRowsDecodedInTile = 4;
// Each column ends in a sum across lanes, which its depth must repay.
constexpr bool few_columns_suit_byte_dots(Index n, Index k) {
  return n <= 10 && k >= 16 * n * n && k >= kLineBytes;
}

// ---- Blocks of codes

// An unpacked strip leaves room in L1 for the inputs and sums that pass through. The fewest groups
// divide a long sum's block.
constexpr Index kFewestStripGroups = 16;
constexpr Index strip_groups(Index l1_bytes, Index group_bytes) {
  return std::clamp<Index>(l1_bytes * 5 / 8 / group_bytes, kFewestStripGroups, 64);
}
constexpr Index kMostStripRows = 264;
// The rest were measured on AMD Zen 3. Unpacking costs as much as so many more rows, and quantising
// as so many more columns.
constexpr Index kUnpackingRows = 6;
constexpr Index kQuantizingColumns = 48;
constexpr double kStragglerShare = 0.15;  // Of a unit, for which threads wait at the end.
constexpr double kCyclesPerBlockwiseUnit = 200e3;
// Bytes by which a single row's prefetching leads.
constexpr Index kZen3StreamLead = 1792;
constexpr Index kZen4StreamLead = 4096;  // On Zen 5.

// ---- 16-bit products, measured on AMD Zen 4

// Blocks of inputs that are converted together.
constexpr Index kMostInt16Blocks = 64;
// A unit has enough rows to repay a pass over B.
constexpr Index kFewestInt16Rows = 48;
// Fewer will do, where that gives each thread rows of its own.
constexpr Index kFewestInt16OwnRows = 32;
// Units that differ only in their columns all convert the same inputs, which this many repay.
constexpr Index kFewestInt16Columns = 1536;

// ---- Convolution

// Enough pixels to repay fetching the weights, and few enough for their sums to stay in L2.
constexpr Index kFewestBoxPixels = 48;
constexpr Index kFewestSharedPixels = 7;  // Where threads would otherwise be idle.
constexpr Index kMostBoxPixels = 1024;
constexpr Index kMostFoldedBoxPixels = 4096;  // Where a vector holds several.
constexpr Index kMostGatheredTerms = 16384;
constexpr Index kFewestGroupTerms = 32;  // To repay a call of the macro-kernel for each group.
constexpr Index kMostPhaseSums = 65536;
constexpr Index kMostSliceGroups = 32;
// A depthwise layer that ran on one thread would fetch its input from the others' caches.
constexpr double kDepthwiseMoves = 6;
// Each row of a depthwise unit is a stream of inputs and one of outputs. Measured on Intel Skylake.
constexpr Index kDepthwiseUnitRows = 8;
// A depthwise unit's inputs, once they are repeated for a multiplier.
constexpr Index kMostSpreadFloats = 32768;
// Every Winograd unit reads all its weights, so it needs enough tiles to hide that.
constexpr Index kFewestWinogradTiles = 48;
// 8-bit Winograd, measured on AMD Zen 4. Transforming the weights costs as much as multiplying them
// by so many tiles with VNNI. A channel's share of a tile's own transforms is as so many pairs of
// terms.
constexpr double kInt8WeightTransformCost = 7.5;
constexpr double kInt8TransformCost = 8;
// On Intel Ice Lake it costs a quarter more than that, so a near tie goes to the direct method.
constexpr double kMostInt8WinogradShare = 0.9;
constexpr Index kMostInt8WinogradTiles = 60;
constexpr Index kInt8WinogradColumnsPerTile = 8;
// An 8-bit depthwise strip's interleaved inputs take half of the smallest L1. A block's outputs and
// inputs stay in L2 from strip to strip. Measured on AMD Zen 4.
constexpr Index kStagedStripBytes = 16384;
constexpr Index kDepthwiseBlockBytes = 131072;
constexpr Index kFewestDepthwiseRows = 14;
constexpr Index kMostDepthwiseRows = 32;
constexpr Index kDepthwiseChannelsPerPixel = 8;
// Cycles for each byte in or out. One thread alone must fetch them from the others' caches.
constexpr double kInt8DepthwiseCost = 0.5;

// ---- Weights' gradients

// A block's channels of either image take a quarter of L2.
constexpr Index gradient_slice(Index l2_bytes) {
  const Index channels = block_budget(l2_bytes) / kGradientBlock / Index{sizeof(float)};
  return std::clamp<Index>(channels / kColumnStep, 1, 4) * kColumnStep;
}
// One transposed block serves so many columns, over all the taps.
constexpr Index kMostGradientColumns = 1024;
// A part is not cut below this merely to even out the threads.
constexpr Index kFewestGradientChannels = 128;
// Pixels that lie no further apart than this are nearly one stream, and need no packing. Nor do
// those that serve only so many rows.
constexpr Index kMostInPlaceStride = 64;
constexpr Index kMostInPlaceGradientRows = 128;
// Rows of tiles that fetch one block's worth of memory between them.
constexpr Index kFetchingPasses = 4;
constexpr Index kMostDepthwiseGradientChannels = 256;
// A patch of the fine image: the rows of A that it serves, its size, and each plane's rows of
// pixels.
constexpr Index kMostPatchRows = 256;
constexpr Index kMostPatchFloats = 32768;
constexpr Index kMostPatchLines = 1024;

// ---- Chains, measured on Intel Skylake

// The tensors between the layers leave room for the weights, the input and the output.
constexpr Index band_budget(Index l2_bytes) { return l2_bytes * 2 / 5; }
// To repay weights that do not stay in L2.
constexpr Index kFewestChainPixels = 96;
// Of the threads' time, the share that is neither idle nor spent on another unit's rows: enough to
// look no further, and the least that beats the layers one by one.
constexpr double kEvenChainShare = 0.96;
constexpr double kLeastChainShare = 0.8;

// ---- Tensors and attention

// Small enough for input and output to share L1 or L2, large enough to hide the call.
constexpr Index kUnitFloats = 4096;
constexpr Index kUnitBytes = 16384;
constexpr Index kTransposeSide = 64;
// Shorter rows do not repay a call of memcpy.
constexpr Index kFewestMemcpyFloats = 256;
// A formula's values share half of the smallest L1, and any number of them fits.
constexpr Index kFormulaSlotBytes = 16384;
constexpr Index kMostTileElements = 1024;
constexpr Index kMostDirectElements = 8192;  // Of a tile that needs no slots.
// Enough to repay working out the taps, which lie on the stack.
constexpr Index kResizeUnitFloats = 65536;
constexpr Index kMostResizeRows = 64;
constexpr Index kSoftmaxBandRows = 16;
// Enough queries to repay packing the keys, and few enough for their sums to stay in L2.
constexpr Index kMostAttentionRows = 192;
// Queries go through a block of keys this many at a time, so that their scores stay in L1.
constexpr Index kAttentionBandRows = 24;
// Up to this many queries read the values where they lie.
constexpr Index kFewAttentionRows = 8;
// Keys that one unit scores, where there are too few queries and heads to go round the threads.
constexpr Index kScoredKeys = 2 * kKeyBlock;

// ---- Shares of the 4 MB of workspace that a thread may use

constexpr Index kMaxScratchBytes = 4'000'000 - 2 * kLineBytes;
constexpr Index kMaxPartialFloats = Index{512} * 1024;
constexpr Index kMaxStagedBytes = Index{2} << 20;
constexpr Index kMaxUnpackedBytes = Index{1} << 20;
constexpr Index kMostInt8DirectTaps = 2048;  // Each has its weights' sums.
constexpr Index kMaxScoreFloats = Index{768} * 1024;
constexpr Index kMaxWinogradBytes = Index{3} << 20;

}  // namespace lw
