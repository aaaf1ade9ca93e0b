/* Element types, and strided tensors for the calls that take any shape.
 *
 * A call that can work out its output's sizes takes only `output` and `output_stride`, whose
 * default is that of a tensor's strides. The others take an lw_output. The output must not overlap
 * itself. Where it "may be" an input, both have the same address and strides; otherwise it overlaps
 * none, though column ranges of one wider tensor do not overlap. Their bits are the same on any
 * threads, and on every tier with FMA.
 */
#ifndef LANEWISE_TENSOR_H
#define LANEWISE_TENSOR_H

#include <lanewise/base.h>

LW_C_BEGIN

enum {
  LW_TYPE_F32 = 0,
  LW_TYPE_U8 = 1,
  LW_TYPE_S8 = 2,
  LW_TYPE_S32 = 3,
  LW_TYPE_F16 = 4, /* These three are for tensors only, not for an lw_encoding. */
  LW_TYPE_S64 = 5,
  LW_TYPE_BOOL = 6 /* A byte, of which all but 0 are true. */
};

enum { LW_MAX_RANK = 8 };

/* Tensors broadcast as in NumPy: their last axes line up, and an axis of size 1 stretches. */
typedef struct lw_tensor {
  const void* data;          /* To leave an optional tensor out, leave all of it at zero. */
  int32_t rank;              /* 0 is a single number. */
  int32_t type;              /* LW_TYPE_F32, unless the call says otherwise. */
  int64_t size[LW_MAX_RANK]; /* Outermost axis first. */
  /* If all are 0: row-major without gaps. Otherwise a 0 repeats its axis, so set them all. To
   * repeat one number along every axis, give it sizes of 1. */
  int64_t stride[LW_MAX_RANK];
} lw_tensor;

/* A tensor to write, with the same fields. */
typedef struct lw_output {
  void* data;
  int32_t rank;
  int32_t type;
  int64_t size[LW_MAX_RANK];
  int64_t stride[LW_MAX_RANK];
} lw_output;

LW_C_END

#endif
