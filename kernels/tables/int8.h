// Exact products of 8-bit inputs and s8 weights. Integer sums may be grouped in any way, so each
// tier takes whichever suits its instructions.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// A faster kernel for many rows, which first repacks each block of B into a form of its own.
struct RepackedKernels {
  MacroKernel kernel;
  Index fewest_rows;
  // A repacked panel takes this many times the bytes, and one more line.
  Index growth;
  // Takes the packed depth, and pads it to the kernel's step.
  void (*repack)(const uint8_t* panel, Index columns, Index depth, uint8_t* target);
};

// Depthwise convolution along a row of pixels. A line of B gives each channel a dword of weights,
// which meets that channel's own dword of inputs.
struct Int8DepthwiseRow {
  SumRows sums;             // A row is a pixel, and a column a channel.
  const ByteOutput* bytes;  // If set, it takes the sums' place.
  // Pixel i's dwords for line t start at inputs + i * input_stride + offsets[t].
  const uint8_t* inputs;
  Index input_stride;
  const Index* offsets;
  Index lines;
  const uint8_t* b;
  Index b_stride;
  const int32_t* initial;
};

struct Int8Kernels {
  MacroKernel gemm;             // It reads segments.
  RepackedKernels few_columns;  // Within one panel. It sums across lanes, which integers allow.
  bool takes_signed_inputs;     // Else A is u8. B is always s8.
  // Null where the CPU multiplies bytes. Elsewhere it turns rows of bytes, in place, into 16-bit
  // even and odd terms, which start a_stride / 2 apart, a multiple of kLineBytes.
  void (*widen)(uint8_t* a, Index a_stride, Index rows, Index depth, int32_t* row_terms);
  // Each panel is a group, whose inputs start a_panel_stride further on. It reads segments. Its
  // `multiply` is null where one panel already makes a wide enough tile.
  MacroKernel grouped;
  void (*depthwise)(const Int8DepthwiseRow&);
  bool depthwise_writes_bytes;
  void (*sum_columns)(const uint8_t* panel, Index depth, int32_t* sums);
};

}  // namespace lw
