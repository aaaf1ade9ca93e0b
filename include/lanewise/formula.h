/* Any run of element-wise steps, in one pass over memory. It does not allocate.
 *
 * A formula's values are numbered: its inputs from 0, and then the result of each step. The last is
 * the output, so a formula without steps copies or converts its last input.
 *
 * A value is a float or an integer. F32 and F16 inputs are floats, and so is BOOL, as 0 or 1. The
 * other types are 64-bit integers, whose arithmetic wraps. A step's operands are all floats, or
 * all integers if it is marked (i) below.
 */
#ifndef LANEWISE_FORMULA_H
#define LANEWISE_FORMULA_H

#include <lanewise/activation.h>
#include <lanewise/tensor.h>

LW_C_BEGIN

enum { LW_MAX_INPUTS = 8, LW_MAX_STEPS = 32 };

/* The operands are a, b and c. */
enum {
  LW_STEP_CONSTANT = 0,     /* The float `constant`. */
  LW_STEP_ACTIVATE = 1,     /* activation(a) */
  LW_STEP_ADD = 2,          /* (i) */
  LW_STEP_SUBTRACT = 3,     /* (i) */
  LW_STEP_MULTIPLY = 4,     /* (i) */
  LW_STEP_DIVIDE = 5,       /* (i) Integers round towards zero, and give 0 where b is 0. */
  LW_STEP_MULTIPLY_ADD = 6, /* a * b + c, rounded once on a tier with FMA. */
  LW_STEP_MINIMUM = 7,      /* (i) NaN if either is. */
  LW_STEP_MAXIMUM = 8,      /* (i) Likewise. */
  LW_STEP_POWER = 9,        /* With the special cases of C's pow. */
  LW_STEP_PRELU = 10,       /* a < 0 ? a * b : a */
  LW_STEP_EQUAL = 11,       /* (i) The comparisons give the float 1 or 0. */
  LW_STEP_NOT_EQUAL = 12,   /* (i) */
  LW_STEP_LESS = 13,        /* (i) */
  LW_STEP_LESS_EQUAL = 14,  /* (i) */
  LW_STEP_SELECT = 15,      /* (i) a != 0 ? b : c, where a is always a float. */
  LW_STEP_NEGATE = 16,      /* (i) */
  LW_STEP_ABSOLUTE = 17,    /* (i) */
  LW_STEP_SQRT = 18,
  LW_STEP_EXP = 19,
  LW_STEP_LOG = 20,
  LW_STEP_LOG1P = 21, /* log(1 + a) */
  LW_STEP_ERF = 22,
  LW_STEP_SIN = 23,
  LW_STEP_COS = 24,
  LW_STEP_FLOOR = 25,
  LW_STEP_CEIL = 26,
  LW_STEP_ROUND = 27,        /* Ties go to even. */
  LW_STEP_ROUND_TO_F16 = 28, /* The result is still a float. */
  LW_STEP_TO_FLOAT = 29,     /* (i) */
  LW_STEP_TO_INTEGER = 30    /* (i) It rounds towards zero and saturates. NaN gives 0. */
};

typedef struct lw_step {
  int32_t kind;        /* LW_STEP_* */
  int32_t operands[3]; /* Earlier values. */
  float constant;
  lw_activation activation;
} lw_step;

/* Any strides will do, but it is fast only if the axis along which the output has stride 1 has
 * stride 1 or 0 in the inputs. */
typedef struct lw_formula_desc {
  size_t struct_size;
  const lw_tensor* inputs; /* Of any types. Each broadcasts to the output. */
  int64_t input_count;     /* Up to LW_MAX_INPUTS. */
  const lw_step* steps;
  int64_t step_count; /* Up to LW_MAX_STEPS. */
  /* Of any type. BOOL takes 1 for all but zero. An integer type takes a float as
   * LW_STEP_TO_INTEGER does, and keeps the low bits. It may be an input of the same type. */
  lw_output output;
} lw_formula_desc;

LW_API lw_status lw_evaluate(const lw_context* context, const lw_formula_desc* desc);

LW_C_END

#endif
