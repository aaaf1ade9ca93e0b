// Exact products of 8-bit inputs and s8 weights. Integer sums may be grouped in any way, so each
// tier takes whichever suits its instructions.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

// A faster kernel for many rows, which first repacks each block of B into a form of its own.
struct RepackedKernels {
  const char* name;
  MacroKernel kernel;
  Index fewest_rows;
  // A repacked panel takes at most this many times the bytes, one more for each term, and a line.
  Index growth;
  // Takes the packed depth, and pads it to the kernel's step.
  void (*repack)(const uint8_t* panel, Index columns, Index depth, uint8_t* target);
  // If set, the kernel takes A as bytes, where the tier's others widen it. It is always right, but
  // fast only for some weights, which this tells from a sample. Others may suit `otherwise`.
  bool (*suits)(const uint8_t* b, Index b_stride, Index panels, Index depth) = nullptr;
  const RepackedKernels* otherwise = nullptr;
};

// A block of a depthwise convolution: rows of output pixels, which lie `width` pixels apart. A line
// of B gives each channel a column of four rows of the window.
struct Int8Depthwise {
  Index rows, pixels, channels;
  Index width;
  ByteOutput bytes;  // If its rows are null, `sums` takes each row's pixels in turn.
  SumRows sums;

  // For each output row, or each pair if there is a `shift`: the input rows of its bands. Null ones
  // are padding.
  const uint8_t* const* inputs;
  Index input_stride;
  Index first_channel;
  // Those under the windows: some padding, the image's from `first` on, and then more padding.
  struct {
    Index count, before, inside, first;
  } columns;
  Index stride;
  uint8_t flip, filler;  // The filler has been flipped.

  Index window_rows, taps;  // A tap is a column of the window.
  Index bands;
  Index shift;       // How many rows further down a pair's second window starts.
  bool bands_slide;  // Each row's or pair's bands are those before, from the second on, and one
                     // more.
  // By band and tap: band * columns.count, and the tap's column. Sliding rotates the bands' places.
  Index* offsets;
  const uint8_t* b;
  Index b_stride;
  const int32_t* initial;
  uint8_t* scratch;  // Four vectors for each band's columns, and eight for each of its taps.
};

struct Int8Kernels {
  MacroKernel gemm;             // It reads segments.
  RepackedKernels few_columns;  // Within one panel. It sums across lanes, which integers allow.
  bool takes_signed_inputs;     // Else A is u8. B is always s8.
  // Null where the CPU multiplies bytes. Elsewhere it turns rows of bytes, in place, into 16-bit
  // even and odd terms, which start a_stride / 2 apart, a multiple of kLineBytes. `row_terms` may
  // be null.
  void (*widen)(uint8_t* a, Index a_stride, Index rows, Index depth, int32_t* row_terms);
  // Each panel is a group, whose inputs start a_panel_stride further on. It reads segments. Its
  // `multiply` is null where one panel already makes a wide enough tile.
  MacroKernel grouped;
  void (*depthwise)(const Int8Depthwise&);
  Index band_rows;  // How many rows of the window it multiplies at once.
  void (*sum_columns)(const uint8_t* panel, Index depth, int32_t* sums);
};

}  // namespace lw
