// Reductions and interpolation along one axis. They keep the contract of rowwise.h.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

constexpr Index kMostReducedColumns = 192;

// Output i folds input[i * stride + j * term_stride] - centres[i] over the terms j. One of the two
// strides is 1, unless there is just one output. Term j goes to virtual lane j % kPanel whichever
// it is, so the bits do not depend on the layout.
struct Reduction {
  const float* input;
  Index count;  // At most kMostReducedColumns.
  Index stride;
  Index terms;
  Index term_stride;
  const float* centres;
  float* outputs;
};

using ReduceFn = void (*)(const Reduction&);

constexpr int kMostTaps = 4;

// Where one output's inputs lie along the axis, in floats.
struct Taps {
  Index offsets[kMostTaps];
  float weights[kMostTaps];
};

// Output row i is a sum of input rows, by taps[i].
struct Blend {
  const float* input;
  const Taps* taps;
  Index rows;
  Index columns;
  float* output;
  Index output_stride;
};

using BlendFn = void (*)(const Blend&);

struct AxisKernels {
  ReduceFn sum, sum_of_squares, product, minimum, maximum;
  BlendFn nearest, linear, cubic;  // With 1, 2 and 4 taps. The first has no weight.
};

}  // namespace lw
