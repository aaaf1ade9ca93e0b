// Where a window's taps fall, one axis at a time.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

// An axis for one run: SAME padding and a global window have become plain numbers.
struct Axis : WindowAxis {
  Index input = 1;
  Index output = 1;  // Below 1 if the window does not fit.
};

Axis resolve_axis(const Layer& layer, int axis, Index input_size);

// One run of a layer, with every default filled in.
struct LayerRun {
  const Layer& layer;
  Index batch = 0;
  std::array<Axis, kAxes> axes = {};
  const void* input = nullptr;
  Index input_stride = 0;
  void* output = nullptr;
  Index output_stride = 0;
  const void* residual = nullptr;
  Epilogue epilogue = {};  // It has the residual too, if that is f32.
  bool has_cold_weights = false;
  lw_encoding input_encoding = layer.input;
  bool is_recoded = false;   // The run has given its own input_encoding.
  bool goes_direct = false;  // It takes the layer's direct form, as its whole image is small.

  const float* input_floats() const { return static_cast<const float*>(input); }
  float* output_floats() const { return static_cast<float*>(output); }
  Index input_pixels() const { return product(batch, axes[0].input, axes[1].input, axes[2].input); }
  Index output_pixels() const {
    return product(batch, axes[0].output, axes[1].output, axes[2].output);
  }
};

// How far apart things are within any span of an axis. A transposed convolution is an ordinary one
// for each phase of its stride, with a subset of the taps: so it multiplies no inserted zero.
struct Steps {
  Index output;            // From one output of a span to the next,
  Index input_per_output;  // and how far its inputs move.
  Index tap;               // From one tap of a span to the next,
  Index input_per_tap;     // and how far its input moves.
};

Steps steps_of(const Axis& axis, bool is_transposed);

// Outputs that have the same taps inside the input.
struct Span {
  Range outputs;
  Range taps;
  Index input;        // Of the first output's first tap; 0 if there are no taps.
  Index padded_taps;  // Those inside the input or its pads.
};

// Cuts `outputs` into spans, at most one for each output, and returns how many.
Index find_spans(const Axis& axis, bool is_transposed, Range outputs, Span* spans);

inline float average_divisor(const Layer& pool, const Span& z, const Span& y, const Span& x) {
  const Index taps = pool.counts_padding ? z.padded_taps * y.padded_taps * x.padded_taps
                                         : z.taps.count * y.taps.count * x.taps.count;
  return static_cast<float>(std::max<Index>(taps, 1));
}

}  // namespace lw
