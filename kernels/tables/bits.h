// The constants that fix results' bits or saved bytes. Changing one changes what users get, so none
// may follow the tier, the caches or the threads. Those that affect only speed are in
// micro/tuning.h and ops/tuning.h.
#pragma once

#include <stdint.h>

namespace lw {

using Index = int64_t;

// Columns in a panel of packed weights (NR in the packed format), and virtual lanes in a sum across
// lanes.
constexpr Index kPanel = 16;

// Bytes that a dot-product instruction sums into one 32-bit lane: a dword of 8-bit terms (KR).
constexpr Index kDotDepth = 4;

// Terms that share a scale of the input's, and the granule of those that share a weight's.
constexpr Index kBlockDepth = 32;

// An integer sum is multiplied by its input's scale first, which must not overflow where the
// weights' scale would bring it back. So a row with a larger scale than this counts in larger
// units.
constexpr float kHugeInputScale = 0x1p96F;
constexpr float kHugeInputUnit = 0x1p32F;

// Attention rescales its softmax once for each block of this many keys.
constexpr Index kKeyBlock = 128;

// The most taps in one block of K. An average pool adds up its blocks' sums.
constexpr Index kMaxBlockTaps = 256;

// An f32 sum of more terms than this is a long sum. It goes in blocks, whose sums are added with
// about twice f32's precision. A lane adds kLongSumBlock terms of a block, so a block that is dealt
// out to the virtual lanes has kPanel times as many, and so has one whose terms come in exact
// groups.
constexpr Index kMostPlainTerms = 32768;
constexpr Index kLongSumBlock = 256;
constexpr Index kWideLongSumBlock = kPanel * kLongSumBlock;

// A weight's gradient sums blocks of up to so many pixels, as ops/gradient/pixel_blocks.h draws. A
// share of more blocks than kMostPlainBlocks is a long sum, which is carried after each so many.
constexpr Index kGradientBlock = 256;
constexpr Index kMostPlainBlocks = 128;
// There are as many shares as these allow: each must repay being stored, and all wait in memory.
constexpr Index kMostShares = 64;
constexpr Index kFewestShareBlocks = 4;
constexpr Index kMostShareFloats = Index{1} << 20;
// With fewer channels in a group, a weight's gradient reads the padding as zeros.
constexpr Index kFewestTapChannels = 32;
// A bias of up to so many channels sums each block in the virtual lanes.
constexpr Index kMostDottedChannels = 2;
// An input's gradient transforms the weights in every call, which a smaller image does not repay.
constexpr Index kFewestWinogradGradientPixels = 100;

// A norm corrects its mean where that is over this many standard deviations from zero.
constexpr float kFarMean = 32;

// The largest depthwise 8-bit window, in dwords, that is packed as one rather than as groups.
constexpr Index kMaxInt8DepthwiseWindow = 1024;

// 16-bit fixed point (int16.h). A block of terms shares a scale, and the error grows with the
// square root of its size.
constexpr Index kMostInt16Terms = 256;
// F(4x4)'s output transform multiplies that error by five.
constexpr Index kMostInt16WinogradTerms = 128;
// Blocks are padded with zeros to a multiple of this.
constexpr Index kInt16Granule = 8;
// The Euclidean norms of a block's codes, before rounding adds up to 8. By Cauchy-Schwarz no sum of
// their products reaches 2^31. An input's norm is the largest code, so that its largest value need
// not be found. Weights take what that leaves.
constexpr float kLargestInt16 = 32767;
constexpr float kInt16InputNorm = kLargestInt16;
constexpr float kInt16WeightNorm = 65500;
static_assert((kInt16InputNorm + 9.0) * (kInt16WeightNorm + 9.0) < 0x1p31);
// A tile's sum times B's scale must fit f32, so a column that may pass this is kept in larger
// units.
constexpr float kLargestPlainInt16Scale = 0x1p96F;
constexpr float kLargeInt16Unit = 0x1p32F;
// Attention's values are scaled key by key, so there the bound is the largest value's code times
// the sum of the weights' codes. These two leave the two sides about the same error.
constexpr float kInt16LargestValue = 8191;
constexpr float kInt16WeightTotal = 262000;
static_assert(kInt16LargestValue * (kInt16WeightTotal + double{kKeyBlock}) < 0x1p31);
// A convolution computes in f32 unless each tap has this many terms to repay the end of a block,
// and each input meets this many weights to repay its conversion.
constexpr Index kFewestInt16Inputs = 32;
constexpr Index kFewestInt16Uses = 32;

// F(4x4) interpolates at 0, these two, their negatives and infinity. Pairs of opposite sign halve
// the transforms' work, and these magnitudes give a quarter of the error of the textbook 1 and 2.
constexpr float kWinogradNear = 0.625F;
constexpr float kWinogradFar = 1.5F;

// The costs, in multiply-adds, by which a layer chooses Winograd or the direct method. Fetching a
// weight from beyond L2 takes as long as kFetchCost, however few rows use it, and the transforms
// take kTransformCost for each point and channel.
constexpr double kFetchCost = 12;
constexpr double kTransformCost = 32;
constexpr double kInt16TransformCost = 48;  // Its multiply-adds take half as long.
// Winograd must win clearly, as it costs accuracy and the direct method skips padded taps.
constexpr double kWinogradMargin = 0.8;
// A layer that was given no size keeps to Winograd unless an image makes that so much dearer.
constexpr double kSmallImageMargin = 1.5;

// A transposed convolution with up to so many outputs is packed by phases, if its stride is long,
// or if its outputs do not fill their panels and a stride's products repay a call of the epilogue.
constexpr Index kMostPhaseOutputs = 32;
constexpr Index kLongStride = 16;
constexpr Index kFewestPhaseProducts = 4096;

// A filter was made to count or sum if its weights repeat at most this many sizes, or are all whole
// multiples of 1 / kWeightGrid. Its users expect exact zeros, which Winograd does not give. A
// filter that died in training may look the same, but is smaller than kDeadWeight.
constexpr Index kFewWeightSizes = 9;
constexpr float kWeightGrid = 256;
constexpr float kDeadWeight = 0x1p-20F;

// Whether so few columns would leave enough of a tile's lanes idle to repay the sum across lanes
// that ends each dot product.
constexpr bool few_columns_suit_dots(Index n, Index k) {
  return n <= 4 ? k >= 64 : n <= 12 && k >= 40 * n;
}

// A one-shot product also takes dots where they save transposing a B that is stored by columns,
constexpr bool few_rows_suit_dots(Index m, Index k) { return m <= 16 && k >= 32 * m; }
// and transposes one that is stored by rows only if it is small and has rows enough to serve.
constexpr bool repays_transposing(Index m, Index n, Index k) {
  return m >= 16 && n * k <= Index{128} * 1024;
}

}  // namespace lw
