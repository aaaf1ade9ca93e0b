// Blocks of weights times blocks of 8-bit inputs.
//
// Each kBlockDepth inputs share a scale. For each run of terms that share both scales, an output
// takes the exact sum S of the inputs times the codes less their zero point:
//
//     total = (S * input scale) * scale + total
//
// With minima, the zero point is half the range, and I is the sum of the inputs:
//
//     total = (I * (zero point * scale + minimum) + S * scale) * input scale + total
//
// One row reads the weights as they are packed. More rows share a strip of them that has been
// unpacked into L1, as bytes and floats, so that all formats meet in a few tiles.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// kBlockDepth terms of an unpacked panel: a line for each dword, and two lines of floats.
constexpr Index kUnpackedBytes = (kBlockDepth / kDotDepth + 2) * kLineBytes;

// Some terms of whole panels, as they are packed.
struct PackedPanels {
  const uint8_t* start;  // Of the first panel's first block.
  Index stride;
  Index count;
  WeightLayout layout;
  Index first;   // These two count groups of kBlockDepth terms.
  Index groups;  // At least one.
};

// Floats in rows of whole panels.
struct BlockwiseSums {
  const float* initial;  // It may be `start`, or null for zeros.
  Index initial_stride;
  float* start;
  Index stride;
};

struct RowProduct {
  const uint8_t* a;  // From the first of B's groups on.
  PackedPanels b;
  BlockwiseSums sums;
  Index stream_lead;  // If not 0, tiles take one panel at a time, and fetch so many bytes ahead.
};

// A lies as [tile][group][row of the tile], with room for `tile_rows` rows in every tile.
struct StripProduct {
  Index rows;
  Index groups;
  const uint8_t* a;
  const uint8_t* strip;
  bool has_zero_points;
  BlockwiseSums sums;
  PrefetchPlan upcoming;  // All in one pass.
};

struct BlockKernels {
  Index tile_rows;
  // Of a quantised group of inputs. It starts with its f32 scale, and the rest is the tier's own.
  Index input_bytes;
  // Writes groups `stride` bytes apart. Returns the largest scale, which is NaN if any is.
  float (*quantize)(const float* input, Index count, uint8_t* output, Index stride);
  void (*multiply_row)(const RowProduct&);
  // Writes a strip as [group][panel], and repeats the last panel if there are too few.
  void (*unpack)(const PackedPanels&, uint8_t* strip);
  void (*multiply_strip)(const StripProduct&);
};

struct BlockwiseKernels {
  Index strip_panels;
  BlockKernels of[kWeightTypeCount];  // For each type that has blocks.
};

}  // namespace lw
