// What lies between 8-bit layers: tables, arithmetic, pools and resizing, from bytes to bytes.
#pragma once

#include "kernels/tables/axis.h"
#include "kernels/tables/convert.h"

namespace lw {

// Rows of bytes. Each stands for scale * (byte - zero point), in steps of the output.
struct ByteOperand {
  const uint8_t* start;
  Index stride;
  bool repeats;  // Each row is one byte.
  Rounding rounding;
  float scale;
};

struct ByteResults {
  Index rows, columns;
  StridedRows<uint8_t> at;
  Rounding rounding;
};

using ByteBinaryFn = void (*)(const ByteOperand& a, const ByteOperand& b, const ByteResults&);

// Each output pixel takes the same box of taps, from its own first one on.
struct BytePool {
  StridedRows<const uint8_t> inputs;
  Index counts[3], steps[3];  // Outermost first.
  Rounding rounding;          // The input's.
  float scale;                // Of an average: from the sum, to steps of the output.
  ByteResults outputs;
};

// A Blend whose inputs or outputs are bytes, or both. Its offsets count elements.
struct ByteBlend {
  const void* input;
  const Taps* taps;
  Index tap_count;
  Index rows, columns;
  void* output;
  Index output_stride;
  const Rounding* from;  // Null for floats, as is `to`.
  const Rounding* to;
  float scale;
};

struct ByteKernels {
  // An output may be its own input, here and in the next two.
  void (*lookup)(const uint8_t* table, StridedRows<const uint8_t> inputs, const ByteResults&);
  ByteBinaryFn add;
  ByteBinaryFn multiply;  // It uses only a's scale.
  // The outputs keep the input's encoding. Without taps they are its lowest value.
  void (*max_pool)(const BytePool&);
  void (*average_pool)(const BytePool&);
  void (*blend)(const ByteBlend&);
};

}  // namespace lw
