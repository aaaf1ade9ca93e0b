// One row for each kind of step in a formula.
#pragma once

#include <lanewise/formula.h>

#include "kernels/tables/math.h"

namespace lw {

// A step with integers among its operands or as its result. Its arrays are of either kind.
using IntegerStepFn = void (*)(const void* a, const void* b, const void* c, void* output,
                               Index count);

struct StepKind {
  enum class Result { kLikeOperands, kFloat, kInteger };

  const char* name;
  int operands;
  StepFn MathKernels::*on_floats;  // Null for those that a FormulaJob takes on itself.
  IntegerStepFn on_integers = nullptr;
  Result result = Result::kLikeOperands;
  double cycles = 0.1;  // For each float.
};

constexpr int32_t kLastStepKind = LW_STEP_TO_INTEGER;

const StepKind& kind_of(const lw_step& step);

// The operand that shows whether a step works on integers. Only a selection's first may differ.
inline int32_t telling_operand(const lw_step& step) {
  return step.operands[step.kind == LW_STEP_SELECT ? 1 : 0];
}

inline bool is_integer_type(int32_t type) {
  return type != LW_TYPE_F32 && type != LW_TYPE_F16 && type != LW_TYPE_BOOL;
}

inline bool gives_integers(const StepKind& kind, bool takes_integers) {
  return kind.result == StepKind::Result::kLikeOperands ? takes_integers
                                                        : kind.result == StepKind::Result::kInteger;
}

inline int64_t to_integer(float x) {
  if (x >= -0x1p63F && x < 0x1p63F) return static_cast<int64_t>(x);
  return x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}

void truncate_floats(const void* a, const void* b, const void* c, void* output, Index count);

}  // namespace lw
