// What the products over weights of fewer bits than f32 share, above all int8.h and decoding.h.
//
// A tile leaves raw sums in scratch memory, in whole panels, and a second kernel turns those into
// outputs while they are in L1. So one ending serves every format. 8-bit tiles, whose sums are soon
// done, can also write the commonest outputs straight from their registers.
// Integer sums wrap, which leaves the result exact whenever it fits.
#pragma once

#include "kernels/tables/weight_types.h"

namespace lw {

// Weights to prefetch. Each of the first `passes` rows of tiles takes the next `bytes` from each of
// the panels that start at `address`, `stride` apart.
struct PrefetchPlan {
  uintptr_t address = 0;
  Index stride = 0;
  Index bytes = 0;
  Index passes = 0;
};

// A rounded number x becomes the byte clamp(x + offset, low, high) ^ flip.
struct ByteRange {
  uint8_t offset, low, high, flip;
};

// Of round(sum * scale + bias). The arrays are by column, and neither may be null.
struct ByteOutput : ByteRange {
  StridedRows<uint8_t> rows;
  const float* scale;
  const float* bias;
  // Every bias is 0, and no scale can take a sum beyond int32, which saves two steps of seven.
  bool only_scales;
};

// Sums in scratch memory, in rows of whole panels: int32 or float.
struct SumRows {
  Index rows;
  Index columns;
  void* start;
  Index stride;
};

// What only int8.h's kernels read.
struct Int8Extras {
  // For a kernel that reads segments, the runs that make up the depth. Each is whole dwords.
  const Segment* segments;
  Index segment_count;
  Index a_panel_stride;      // In the grouped kernel alone.
  const int32_t* row_terms;  // From `widen`, to be subtracted; null once that has been done.
  // For a kernel that writes them, either of these takes the place of `sums`.
  const ByteOutput* bytes;
  const Output* floats;
  const float* row_scales;  // Multiply the sums that go to `floats`; may be null.
};

// Rows of A times whole panels of B. Strides of A and B are in bytes.
struct QuantizedBlock {
  Index rows;
  Index columns;  // Rounded up, they make the panels.
  Index panels;
  Index depth;
  StridedRows<const uint8_t> a;
  const uint8_t* b;
  Index b_stride;
  WeightLayout layout;
  PrefetchPlan upcoming;
  bool is_one_stream;  // Tiles take one panel at a time.
  // Sums are int32 or float. They start from `initial`, which may be `sums` or, at stride 0, a row.
  const void* initial;
  Index initial_stride;
  void* sums;
  Index sums_stride;
  Int8Extras int8;
};

// Covers a block with micro-kernels.
struct MacroKernel {
  void (*multiply)(const QuantizedBlock&);
  Index tile_rows;
  Index depth_step;  // A block's depth is a multiple of this, and its rows of A are that long.
  bool writes_bytes = false;
  bool writes_floats = false;
};

}  // namespace lw
