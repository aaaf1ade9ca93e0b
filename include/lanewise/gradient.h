/* Gradients for training, in f32. A dense layer's are two lw_matmul calls with LW_MATMUL_SAME_BITS.
 *
 * All have the same bits for any threads, strides and caches, on every tier with FMA. An image's
 * input gradient does not depend on the rest of the batch.
 */
#ifndef LANEWISE_GRADIENT_H
#define LANEWISE_GRADIENT_H

#include <lanewise/conv.h>
#include <lanewise/pool.h>

LW_C_BEGIN

/* The tensors of a backward pass. Images are channels-last, as in lw_run_desc. */
typedef struct lw_gradient_desc {
  size_t struct_size;
  int64_t batch;         /* With 0, the weights' and the bias's gradients are zeros. */
  int64_t input_size[3]; /* Outermost axis first, as many as the window's rank. */
  const float* input;    /* Read only for the weights' gradient, and by a max pool. */
  const float* output_gradient;
  /* The results, which are overwritten. Each that is null is not worked out. */
  float* input_gradient;
  float* weight_gradient; /* With the weights' shape and strides. */
  float* bias_gradient;   /* One for each output channel. */
  /* From one pixel to the next. Default: the number of channels. */
  int64_t input_stride, output_gradient_stride, input_gradient_stride;
  int64_t output_size[3]; /* Optional: the size of output_gradient, which is then checked. */
  /* Scratch memory that overlaps no tensor. Default: the call allocates what it needs. */
  void* workspace;
  size_t workspace_size; /* Bytes. */
} lw_gradient_desc;

/* The gradients of the convolution, or transposed convolution, that lw_conv_create would make of
 * `conv`. It must be f32, with no scale or activation. Its weights are read where they lie, and
 * only for the input's gradient. Its bias, size hint and memory are ignored. */
LW_API lw_status lw_conv_gradients(const lw_context* context, const lw_conv_desc* conv,
                                   const lw_gradient_desc* desc);

/* Checks both, ignoring their pointers, and gives the output's size and a workspace that serves all
 * three gradients, at this batch or a smaller one. The rest describes the input's gradient. */
LW_API lw_status lw_conv_gradients_plan(const lw_context* context, const lw_conv_desc* conv,
                                        const lw_gradient_desc* desc, lw_plan* plan);

/* The input's gradient for an f32 pool with no scale or activation. A window's maximum is its first
 * NaN, or else the first of its largest taps. It needs no workspace. */
LW_API lw_status lw_pool_gradient(const lw_context* context, const lw_pool_desc* pool,
                                  const lw_gradient_desc* desc);

/* input_gradient = output_gradient * the activation's slope at `input`, for `count` floats. At a
 * corner the slope is 0, but alpha for leaky ReLU and 1 for hard swish at 3. `input_gradient` may
 * equal either operand, but not overlap one otherwise. */
LW_API lw_status lw_activation_gradient(const lw_context* context, lw_activation activation,
                                        int64_t count, const float* input,
                                        const float* output_gradient, float* input_gradient);

LW_C_END

#endif
