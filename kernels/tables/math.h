// The steps of a formula, over flat arrays of floats, and the moves that bring operands into that
// form. An output may be an operand.
#pragma once

#include "kernels/tables/rowwise.h"

namespace lw {

// It reads as many of a, b and c as it has operands.
using StepFn = void (*)(const float* a, const float* b, const float* c, float* output, Index count);

struct MathKernels {
  StepFn add, subtract, multiply, divide, multiply_add, minimum, maximum, power, prelu;
  StepFn equal, not_equal, less, less_equal, select;
  StepFn negate, absolute, sqrt, exp, log, log1p, erf, sin, cos;
  StepFn floor, ceil, round, round_to_f16;
  // multiply_add, where b and c are each one number. Reading them would slow a stream from L3.
  StepFn scale_shift;
  // It ignores the outputs' bounds.
  void (*copy_rows)(const RowOperand& rows, const RowOutputs& outputs);
  void (*from_f16)(const uint16_t* input, Index count, float* output);
  void (*to_f16)(const float* input, Index count, uint16_t* output);
};

}  // namespace lw
