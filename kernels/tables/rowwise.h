// The kernels that pass along rows without weights: arithmetic, softmax and norms. They keep the
// contract of common.h, but no operand is padded. A sum along a row gives element j to virtual lane
// j % kPanel, and ends in one fixed tree.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

struct RowOperand {
  const float* start;
  Index stride;          // From one row to the next.
  bool repeats = false;  // A row is one element, which serves every column.
};

// Outputs that are clamped to [low, high]. They may be an operand, with the same stride.
struct RowOutputs {
  Index rows;
  Index columns;
  float* start;
  Index stride;
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

using BinaryFn = void (*)(const RowOperand& a, const RowOperand& b, const RowOutputs& outputs);

// A softmax over the scores seen so far.
struct RunningSoftmax {
  float peak = -__FLT_MAX__;  // Finite, so that a score of minus infinity weighs nothing.
  float total = 0;
};

struct ScoreRow {
  const float* mask;  // Added after the scale; may be null.
  Index count;
  RunningSoftmax softmax;
};

struct Scores {
  Index rows;
  RowOperand values;
  float scale;
  const float* factors;  // By column, for the weights but not their total. May be null.
  float* weights;        // May be the values.
  Index weight_stride;
};

constexpr int kMostShortColumns = 8;

struct NormRow {
  Index columns;
  const float* input;
  const float* residual;  // These three may be null.
  const float* scale;
  const float* bias;
  float* sum;  // Takes input + residual, if there is a residual. It may be the output.
  float* output;
  float epsilon;
  bool centres;  // Subtracts the mean.
};

struct RowKernels {
  BinaryFn add;
  BinaryFn subtract;
  BinaryFn multiply;
  BinaryFn divide;
  // input * scale + bias, each by column. Either may be null.
  void (*scale_shift)(const float* input, Index stride, const float* scale, const float* bias,
                      const RowOutputs& outputs);
  // Adds each sum to its total, and leaves in its place what rounding took from that addition.
  void (*carry)(float* sums, float* totals, Index count);
  // Writes e^(score - peak) for each score, and for each row the factor by which its earlier
  // weights must shrink under the new peak. A long sum takes no factors.
  void (*weigh)(const Scores& scores, ScoreRow* rows, float* shrinks);
  // A whole softmax of rows of up to kMostShortColumns, without a mask or factors.
  void (*short_softmax)(const Scores& scores, Index columns);
  void (*normalize)(const NormRow& row);
};

}  // namespace lw
