/* One-shot matrix products. For weights that are used again, a dense layer is faster. */
#ifndef LANEWISE_MATMUL_H
#define LANEWISE_MATMUL_H

#include <lanewise/quantize.h>

LW_C_BEGIN

enum {
  /* A layer's promise: an output's bits follow from its row of A and its column of B alone, on
   * every tier with FMA. Each is one sum in the order of k, which is slower for few rows or
   * columns. */
  LW_MATMUL_SAME_BITS = 1
};

/* C = alpha * A * B + beta * C, where A is m x k, B is k x n, and storage is row-major.
 * C must not overlap A, B or itself; column ranges of one wider matrix do not overlap. */
typedef struct lw_matmul_desc {
  size_t struct_size;
  int64_t m, n, k;
  const void* a;
  const void* b;
  void* c;
  /* From one stored row to the next. Default: the stored row's length. */
  int64_t a_stride, b_stride, c_stride;
  int32_t transpose_a; /* Non-zero: A is stored k x m. */
  int32_t transpose_b; /* Non-zero: B is stored n x k. */
  const float* alpha;  /* Default: 1. If it points to 0, A and B are not read. */
  float beta;          /* If 0, C is not read. */
  int32_t batch_rank;  /* How many entries of the arrays below count: 0, 1 or 2. */
  int64_t batch[2];    /* Outermost first. An entry of 0 runs nothing. */
  /* From one matrix to the next. For A and B, 0 broadcasts. For C, all 0 means one after another.
   */
  int64_t a_batch_stride[2], b_batch_stride[2], c_batch_stride[2];
  /* Default: all f32. Otherwise A and B are each u8 or s8, C is of any type, and alpha and beta
   * are left out. The sums are exact, and k is limited as LW_MAX_INT8_DEPTH says. */
  lw_encoding a_encoding, b_encoding, c_encoding;
  const float*
      b_scales; /* Optional, for a u8 or s8 B: n further scales, by column, for all the batch. */
  /* Scratch memory that overlaps no operand. Default: the call allocates what it needs. */
  void* workspace;
  size_t workspace_size; /* Bytes. */
  uint64_t flags;        /* LW_MATMUL_* bits. */
} lw_matmul_desc;

/* Even without LW_MATMUL_SAME_BITS, the bits do not depend on the threads or on alignment. */
LW_API lw_status lw_matmul(const lw_context* context, const lw_matmul_desc* desc);

/* Checks `desc`, ignoring a, b, c and the workspace, and says how it would run. */
LW_API lw_status lw_matmul_plan(const lw_context* context, const lw_matmul_desc* desc,
                                lw_plan* plan);

LW_C_END

#endif
