// What a tier provides, and the contract that its kernels keep.
//
// A kernel is a pure function of one block of outputs: it never allocates, fails or touches a byte
// outside that block's operands. Each output's sum lives in one lane, starts at +0 and takes its
// terms in the order of the segments, one multiply-add each. Tile shapes are therefore free to
// differ between tiers without changing a bit.
#pragma once

#include <stdint.h>

namespace lw {

using Index = int64_t;

// Columns in a panel of packed weights, and virtual lanes in a sum across lanes.
constexpr Index kPanel = 16;
constexpr Index kLineBytes = kPanel * sizeof(float);

using ActivateFn = void (*)(const float* input, float* output, Index count, float alpha,
                            float beta);

// Turns finished sums into outputs: activate(clamp(sum * scale + bias + beta * residual)). Scale
// and bias are read in whole vectors, so a panel's worth of padding must follow them.
struct Epilogue {
  const float* scale = nullptr;     // Per column. If null, `alpha` scales every column.
  const float* bias = nullptr;      // Per column, or null.
  const float* residual = nullptr;  // Indexed like the output, or null.
  Index residual_stride = 0;
  ActivateFn activate = nullptr;
  float alpha = 1;
  float beta = 1;
  float parameters[2] = {};  // The bounds if `clamps`, else the arguments of `activate`.
  bool clamps = false;
};

// A run of terms: A's elements from a_offset on meet B's rows from b_row on.
struct Segment {
  Index a_offset;
  Index b_row;
  Index depth;
};

// Row i starts at start + stride * (table ? table[i] : i). A convolution's table lists pixels.
template <class T>
struct StridedRows {
  T* start;
  Index stride;
  const Index* table = nullptr;
};

// Where finished sums go. The table applies to the residual too.
struct Output {
  StridedRows<float> rows;
  Epilogue epilogue;
};

struct Matrix {
  const float* start = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
};

// One block of outputs. For matrices a row is a row; for windows it is a pixel.
struct Block {
  Index rows;
  Index columns;

  // Row i starts at a + a_stride * (a_rows ? a_rows[i] : i).
  const float* a;
  Index a_stride;
  const Index* a_rows = nullptr;
  bool prefetches_a = false;  // It is unlikely to be in the cache.
  const Segment* segments;
  Index segment_count = 1;

  // Element (k, j) is b[j / kPanel * b_stride + k * kPanel + j % kPanel], in whole panels, or else
  // b[k * b_stride + j].
  const float* b;
  Index b_stride;
  bool b_is_packed = true;
  // Only ever prefetched. Set `b_next` if B has to come from beyond L2: for a packed B it is the
  // next block's, laid out alike; dots take it as a flag. `upcoming` is any matrix that the caller
  // will read next.
  const float* b_next = nullptr;
  Matrix upcoming;

  // Sums wait here between blocks of K, in rows of whole panels, clear of output and residual.
  float* partial;
  Index partial_stride;
  bool resumes = false;  // Start from `partial` rather than from zero.
  bool finishes = true;  // End in the epilogue rather than in `partial`.

  // Row i starts at c + c_stride * (c_rows ? c_rows[i] : i).
  float* c;
  Index c_stride;
  const Index* c_rows = nullptr;
  bool prefetches_c = false;  // It is unlikely to be in the cache.
  Epilogue epilogue;

  float divisor;     // Of an average.
  Index multiplier;  // Columns for each element of A, in `spread`.
};

using BlockFn = void (*)(const Block&);

// Copies `rows` x `columns` elements of `source` into `target`.
using CopyFn = void (*)(const float* source, Index source_stride, Index rows, Index columns,
                        float* target, Index target_stride);

struct ProductKernels {
  Index lanes;
  Index tile_rows;     // The shape of the main register tile;
  Index tile_columns;  // blocks do best as multiples of it.
  BlockFn multiply;
  // Sums across lanes, for few rows or columns. Element (k, j) is b[k + j * b_stride], and the
  // whole of K comes in one block. `dot` keeps kPanel virtual lanes, term k of a segment going to
  // lane k % kPanel. `dot_native` keeps the tier's own lanes, so its bits differ between tiers.
  BlockFn dot;
  BlockFn dot_native;
  // Into panels `target_stride` apart, padded with zeros: the source's columns, or its rows.
  CopyFn pack;
  CopyFn pack_transposed;
  CopyFn transpose;
};

// The block is a row of output pixels and each segment a row of taps. The first pixel's first tap
// is input pixel `first` of `width`. Up to half of the taps may lie outside, and are left out.
using SlideFn = void (*)(const Block&, Index first, Index width);

// In these a column is a channel and a segment is a tap, of which output (i, j) takes element j.
struct WindowKernels {
  BlockFn max_pool;
  // Unlike other sums, a block's sum starts at zero and is then added to `partial`: a mean over
  // millions of pixels would otherwise stall. Callers cut its blocks at fixed places.
  BlockFn average_pool;
  // Groups of 1, 2, 4 or 8 channels in and out: element j ^ d meets the tap's row d of B.
  BlockFn lane_groups[4];
  // Depthwise with a channel multiplier: element j / multiplier meets the tap's row of B.
  BlockFn spread;
  // The same bits as lane_groups[0], loading each input once: [3, 5 or 7 taps][stride 1 or 2].
  SlideFn slide[3][2];
  Index slide_granule;  // They take only multiples of this many columns.
};

// The transforms of one tile of F(n x n, 3 x 3), whose (n + 2)^2 points lie `point_stride` apart in
// rows of whole panels. Pixels are listed row by row.
struct WinogradTransforms {
  void (*input)(const float* const* pixels, Index channels, float* points, Index point_stride);
  void (*output)(const float* points, Index point_stride, Index channels, float* const* pixels,
                 const float* const* residuals, const Epilogue& epilogue);
};

// F(4x4) interpolates at 0, these two, their negatives and infinity. Pairs of opposite sign halve
// the transforms' work, and these magnitudes give a quarter of the error of the textbook 1 and 2.
constexpr float kWinogradNear = 0.625F;
constexpr float kWinogradFar = 1.5F;

struct WinogradKernels {
  WinogradTransforms two;
  WinogradTransforms four;
};

// `output` may equal `input`.
struct ElementwiseKernels {
  ActivateFn clamp;
  ActivateFn leaky_relu;
  ActivateFn hard_sigmoid;
  ActivateFn hard_swish;
  ActivateFn sigmoid;
  ActivateFn tanh;
  ActivateFn silu;
  ActivateFn gelu;
  ActivateFn gelu_tanh;
};

// This is in row_table.h, and the rest in quantized_table.h.
struct RowKernels;
struct ConvertKernels;
struct DecodingKernels;
struct IntegerKernels;
struct BlockKernels;
struct BulkKernels;

// A tier is a row of tables, one for each family of kernels. Tiers may share tables.
struct Kernels {
  const ProductKernels* product;
  const WindowKernels* window;
  const WinogradKernels* winograd;
  const ElementwiseKernels* elementwise;
  const RowKernels* rowwise;
  const ConvertKernels* convert;
  const DecodingKernels* decoding;
  const IntegerKernels* integer;
  const BlockKernels* blocks;
  const BulkKernels* bulk;  // May be null.
};

}  // namespace lw
