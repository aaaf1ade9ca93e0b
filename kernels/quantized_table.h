// The tables for weights in fewer bits than f32, and their contract.
//
// A tile leaves raw sums in scratch memory, in whole panels, and a second kernel turns those into
// outputs while they are in L1. So one ending serves every format. 8-bit tiles, whose sums are soon
// done, can also write the commonest outputs straight from their registers.
// Integer sums wrap, which leaves the result exact whenever it fits.
#pragma once

#include "kernels/table.h"

namespace lw {

// A panel is a run of lines. A line gives each of the kPanel columns 32 bits: a quad of bytes, two
// bf16, or eight nibbles (term t in the low half of byte t, term t + 4 in the high half). A line of
// f16 is two rows of kPanel instead.
constexpr Index kQuad = 4;

// Terms that share a scale of the input's, and the granule of those that share a weight's.
constexpr Index kBlockDepth = 32;

// kQuads is plain s8, which is never decoded.
enum class Code : int32_t { kF16, kBf16, kNibbles, kBytes, kQuads };

// Nibbles and bytes come in blocks: kPanel scales, kPanel zero points if there are any, then lines
// of unsigned codes. A weight is scale * (code - zero point); by default that is half the range.
struct Coding {
  Code code = Code::kF16;
  int32_t block_size = 0;
  int32_t scale_bytes = 0;       // Of one scale: 2 for f16, 4 for f32.
  int32_t zero_point_bytes = 0;  // Of one zero point: 0 or 1.
};

// kBlockDepth inputs, quantised.
struct InputBlock {
  int8_t values[kBlockDepth];
  float scale;
  int32_t negated_sum;
};

// Weights to prefetch. Each of the first `passes` rows of tiles takes the next `bytes` from each of
// the panels that start at `address`, `stride` apart.
struct Upcoming {
  uintptr_t address = 0;
  Index stride = 0;
  Index bytes = 0;
  Index passes = 0;

  constexpr void advance(Index passes_done) {
    address += passes_done * bytes;
    passes -= passes_done;
  }
};

// Each byte is clamp(round(sum * scale + bias) + offset, low, high) ^ flip. The arrays are by
// column, and neither may be null.
struct ByteOutput {
  StridedRows<uint8_t> rows;
  const float* scale;
  const float* bias;
  uint8_t offset, low, high, flip;
};

// Sums in scratch memory, in rows of whole panels: int32 or float.
struct SumRows {
  Index rows;
  Index columns;
  void* start;
  Index stride;
};

// Rows of A times whole panels of B. Strides of A and B are in bytes.
struct Strip {
  Index rows;
  Index columns;  // Rounded up, they make the panels.
  Index panels;
  Index depth;
  StridedRows<const uint8_t> a;
  // For a route that reads segments, the runs that make up the depth. Each is whole quads.
  const Segment* segments;
  Index segment_count;
  Index a_panel_stride;  // In the grouped route alone.
  const uint8_t* b;
  Index b_stride;
  Coding coding;
  Upcoming upcoming;

  // Sums are int32 or float. They start from `initial`, which may be `sums` or, at stride 0, a row.
  const void* initial;
  Index initial_stride;
  const int32_t* row_terms;  // From `widen`, to be subtracted; null once that has been done.
  void* sums;
  Index sums_stride;

  // For a route that writes them, either of these takes the place of `sums`.
  const ByteOutput* bytes;
  const Output* floats;
  const float* row_scales;  // Multiply the sums that go to `floats`; may be null.
};

struct Route {
  void (*multiply)(const Strip&);
  Index tile_rows;
  Index depth_step;  // A strip's depth is a multiple of this, and its rows of A are that long.
  bool writes_bytes = false;
  bool writes_floats = false;
};

// A faster route for many rows, which first rewrites each block of B into a form of its own.
struct BulkKernels {
  Route route;
  Index fewest_rows;
  // A rewritten panel takes this many times the bytes, and one more line.
  Index growth;
  // Takes the packed depth, and pads it to the route's step.
  void (*rewrite)(const uint8_t* panel, Index columns, Index depth, uint8_t* target);
};

// Depthwise convolution along a row of pixels. A line of B gives each channel a quad of weights,
// which meets that channel's own quad of inputs.
struct DepthwiseQuads {
  SumRows sums;             // A row is a pixel, and a column a channel.
  const ByteOutput* bytes;  // If set, it takes the sums' place.
  // Pixel i's quads for line t start at inputs + i * input_stride + offsets[t].
  const uint8_t* inputs;
  Index input_stride;
  const Index* offsets;
  Index lines;
  const uint8_t* b;
  Index b_stride;
  const int32_t* initial;
};

struct IntegerKernels {
  Route route;               // It reads segments.
  BulkKernels few_columns;   // Within one panel. It sums across lanes, which integers allow.
  bool takes_signed_inputs;  // Else A is u8. B is always s8.
  // Null where the CPU multiplies bytes. Elsewhere it turns rows of bytes, in place, into 16-bit
  // even and odd terms, which start a_stride / 2 apart, a multiple of kLineBytes.
  void (*widen)(uint8_t* a, Index a_stride, Index rows, Index depth, int32_t* row_terms);
  // Each panel is a group, whose inputs start a_panel_stride further on. It reads segments. Its
  // `multiply` is null where one panel already makes a wide enough tile.
  Route grouped;
  void (*depthwise)(const DepthwiseQuads&);
  bool depthwise_writes_bytes;
  void (*sum_columns)(const uint8_t* panel, Index depth, int32_t* sums);
};

// A is InputBlocks. Each adds its exact sum, times both scales, to a float.
struct BlockKernels {
  Route nibbles;
  Route bytes;
};

// A is f32, and the bits are those of ProductKernels::multiply on the decoded weights.
struct DecodingKernels {
  Route routes[4];  // By Code, for few rows.
  // Writes one panel of floats.
  void (*decode[4])(const uint8_t* panel, const Coding& coding, Index depth, float* target);
};

// Rounds to even within [low, high], and adds the zero point.
struct Rounding {
  float low;
  float high;
  int32_t zero_point;
  bool is_signed;
};

// `flip` is xor-ed into each byte: 0x80 turns s8 into u8 and back.
struct ConvertKernels {
  void (*quantize)(const float* input, Index count, float scale, const Rounding&, uint8_t* output);
  void (*dequantize)(const uint8_t* input, Index count, float scale, const Rounding&,
                     float* output);
  // Each row to s8 within [-127, 127]. Its scale is NaN if any of its inputs is not finite.
  void (*quantize_rows)(const float* input, Index input_stride, Index rows, Index columns,
                        uint8_t flip, uint8_t* output, Index output_stride, float* scales);
  void (*quantize_blocks)(const float* input, Index count, InputBlock* output);

  void (*copy_bytes)(const uint8_t* source, Index source_stride, Index rows, Index columns,
                     uint8_t flip, uint8_t* target, Index target_stride);
  // Makes a quad from byte j of four rows, for each j below `columns`, and may write a further
  // kLineBytes quads. A null row is all `filler`, which is not flipped. It does so for `count`
  // runs, which lie `stride` apart in the rows and follow each other in the target.
  void (*interleave)(const uint8_t* const* rows, Index count, Index stride, Index columns,
                     uint8_t flip, uint8_t filler, uint8_t* target);

  // The output may be the sums' own memory.
  void (*finish_floats)(const SumRows&, const Output&);
  // The scales may be null.
  void (*finish_integers)(const SumRows&, const float* row_scales, const Output&);
  void (*requantize)(const SumRows&, const ByteOutput&);
  // sums[j] -= row_sum * zero_points[j], in whole panels.
  void (*correct)(int32_t* sums, Index columns, int32_t row_sum, const int32_t* zero_points);
};

}  // namespace lw
