// What every family of kernels shares, and the contract that they all keep.
//
// A kernel is a pure function of one block of outputs: it never allocates, fails or touches a byte
// outside that block's operands. Each output's sum lives in one lane, starts at +0 and takes its
// terms in the order of the segments, one multiply-add each. Tile shapes are therefore free to
// differ between tiers without changing a bit.
#pragma once

#include "kernels/tables/bits.h"

namespace lw {

// One row of a panel, which is also a cache line.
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

// The left operand of a sum: the same segments of each row.
struct SegmentedRows {
  StridedRows<const float> rows;
  const Segment* segments;
  Index segment_count = 1;
};

// Sums wait here between blocks of K, in rows of whole panels, clear of output and residual.
struct PartialSums {
  float* start;
  Index stride;
  bool resumes = false;  // Start from these rather than from zero.
  bool finishes = true;  // End in the output rather than here.
};

}  // namespace lw
