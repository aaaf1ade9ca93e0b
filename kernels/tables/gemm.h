// f32 matrix products, which dense layers, convolutions and attention share.
//
// A is read in place. B is read in place too, or packed in panels of kPanel columns:
//
//     panel 0            panel 1              Element (k, j) is at
//     k=0  b0 .. b15     k=0  b16 .. b31      j / kPanel * b_stride + k * kPanel + j % kPanel,
//     k=1  b0 .. b15     k=1  b16 .. b31      and the last panel is padded with zeros.
//     ...                ...
//
// A micro-kernel holds MR x NR sums in registers, and for each k adds MR broadcast inputs times NR
// weights. The macro-kernel, `multiply`, covers a block of C with such tiles.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

struct Matrix {
  const float* start = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
};

// What is unlikely to be in the cache. None of it is ever read, only prefetched.
struct Prefetches {
  bool a = false;
  bool b = false;  // It is packed, and too large for L1.
  bool c = false;
  const float* next_b = nullptr;  // For a packed B it is the next block's, laid out alike.
  Matrix upcoming;                // Any matrix that the caller will read next.
};

struct GemmBlock {
  Index rows;
  Index columns;
  SegmentedRows a;
  const float* b;
  Index b_stride;
  bool b_is_packed = true;  // Else element (k, j) is b[k * b_stride + j].
  PartialSums partial;
  Output c;
  Prefetches prefetches;
};

// A product that sums across lanes, for few rows or columns. The whole of K comes in one block.
struct DotBlock {
  Index rows;
  Index columns;
  SegmentedRows a;
  const float* b;  // Element (k, j) is b[k + j * b_stride].
  Index b_stride;
  bool streams_b;  // It has to come from beyond L2.
  bool is_long;    // See kMostPlainTerms.
  Output c;
};

using DotFn = void (*)(const DotBlock&);

// Copies `rows` x `columns` elements of `source` into `target`.
using CopyFn = void (*)(const float* source, Index source_stride, Index rows, Index columns,
                        float* target, Index target_stride);

struct GemmKernels {
  Index lanes;
  Index tile_rows;     // MR and NR of the main micro-kernel;
  Index tile_columns;  // blocks do best as multiples of them.
  void (*multiply)(const GemmBlock&);
  // `dot` keeps kPanel virtual lanes, term k of a segment going to lane k % kPanel. `dot_native`
  // keeps the tier's own lanes, so its bits differ between tiers.
  DotFn dot;
  DotFn dot_native;
  // Into panels `target_stride` apart, padded with zeros: the source's columns, or its rows.
  CopyFn pack;
  CopyFn pack_transposed;
  CopyFn transpose;
};

}  // namespace lw
