// Between floats and bytes, on the way into a quantised product and out of it.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// Rounds to even within [low, high], and adds the zero point.
struct Rounding {
  float low;
  float high;
  int32_t zero_point;
  bool is_signed;
};

// The bits of the largest magnitudes below 0 and above it. NaN's are larger than infinity's.
struct FloatRange {
  uint32_t below, above;
};

// `flip` is xor-ed into each byte: 0x80 turns s8 into u8 and back.
// Each row of the target is joined from short pieces, such as the lines of a window with few
// channels. It reads and writes less than kPieceStep bytes beyond a piece.
constexpr Index kPieceStep = 16;
struct BytePieces {
  const uint8_t* source;
  Index source_stride;
  Index rows;
  Index piece_stride;
  Index pieces;
  Index columns;  // Of a piece: at most 2 * kPieceStep.
  uint8_t flip;
  uint8_t* target;
  Index target_stride;
};

struct ConvertKernels {
  void (*quantize)(const float* input, Index count, float scale, const Rounding&, uint8_t* output);
  void (*dequantize)(const uint8_t* input, Index count, float scale, const Rounding&,
                     float* output);
  FloatRange (*find_range)(const float* input, Index count);
  // Each row to s8 within [-127, 127]. Its scale is NaN if any of its inputs is not finite.
  void (*quantize_rows)(const float* input, Index input_stride, Index rows, Index columns,
                        uint8_t flip, uint8_t* output, Index output_stride, float* scales);

  void (*copy_bytes)(const uint8_t* source, Index source_stride, Index rows, Index columns,
                     uint8_t flip, uint8_t* target, Index target_stride);
  void (*join_pieces)(const BytePieces&);
  // Makes a dword from byte j of four rows, for each j below `columns`, and may write a further
  // kLineBytes dwords. A null row is all `filler`, which is not flipped. It does so for `count`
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
  // A layer's two rows of initial sums differ by 128 times each column's weights. From them come
  // those for an input whose zero point is `step` below the first row's. Both take whole panels.
  void (*move_zero_point)(const int32_t* as_unsigned, const int32_t* as_signed, Index columns,
                          int32_t step, int32_t* sums);
  void (*rescale)(const float* scale, Index columns, float factor, float* result);  // It saturates.
};

}  // namespace lw
