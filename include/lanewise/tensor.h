/* Strided f32 tensors, for the calls that take any shape.
 *
 * Such a call works out its output's sizes, so it takes only `output` and `output_stride`, whose
 * default is that of a tensor's strides. The output must not overlap itself. Where it "may be" an
 * input, both have the same address and strides; otherwise it overlaps none, though column ranges
 * of one wider tensor do not overlap.
 */
#ifndef LANEWISE_TENSOR_H
#define LANEWISE_TENSOR_H

#include <lanewise/base.h>

LW_C_BEGIN

enum { LW_MAX_RANK = 8 };

/* Tensors broadcast as in NumPy: their last axes line up, and an axis of size 1 stretches. */
typedef struct lw_tensor {
  const float* data;           /* Null leaves an optional tensor out. */
  int64_t rank;                /* 0 is a single number. */
  int64_t size[LW_MAX_RANK];   /* Outermost axis first. */
  int64_t stride[LW_MAX_RANK]; /* If all are 0: row-major without gaps. */
} lw_tensor;

LW_C_END

#endif
