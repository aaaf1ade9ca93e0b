/* Running a layer: dense, convolution or pool.
 *
 * A layer is immutable, belongs to no context, and may run on many threads at once. Each output is
 *     activation(sum * scale + bias + residual),
 * which a layer with a u8 or s8 output then quantises.
 */
#ifndef LANEWISE_LAYER_H
#define LANEWISE_LAYER_H

#include <lanewise/quantize.h>

LW_C_BEGIN

typedef struct lw_layer lw_layer;

/* The alignment, in bytes, of memory that a caller provides for a layer. */
enum { LW_LAYER_ALIGNMENT = 64 };

enum { LW_MAX_NAME_BYTES = 255 }; /* Without the final zero. */

enum {
  /* Other work has pushed the weights out of the caches since this layer last ran, as in a large
   * model. It changes only how they are fetched. */
  LW_RUN_COLD_WEIGHTS = 1
};

/* Tensors are channels-last, [batch, size..., channels], and f32 unless the layer's quantization
 * says otherwise. A row of a dense layer is a pixel. All pixels are evenly spaced, from one row
 * and one image to the next too.
 * The output must not overlap the input; channel ranges of one wider tensor do not overlap. */
typedef struct lw_run_desc {
  size_t struct_size;
  int64_t batch;         /* Images, or rows of a dense layer. 0 runs nothing. */
  int64_t input_size[3]; /* Outermost axis first, as many as the layer's rank. */
  const void* input;
  void* output;
  /* Optional, and of the output's shape and type, which may not be s32. It may be the input, or the
   * output itself with the same stride. */
  const void* residual;
  /* From one pixel to the next. Default: the number of channels. */
  int64_t input_stride, output_stride, residual_stride;
  /* Optional: the shapes that the caller expects. Any that is set must match the layer's. */
  int64_t input_channels, output_channels;
  int64_t output_size[3];
  /* Scratch memory that overlaps no tensor. Default: the call allocates what it needs. */
  void* workspace;
  size_t workspace_size; /* Bytes. */
  uint64_t flags;        /* LW_RUN_* bits. */
  /* Optional, for a layer with a u8 or s8 input: this input's encoding, in place of the layer's. It
   * may be of either type. The layer's scales are multiplied by its scale over the layer's. */
  const lw_encoding* input_encoding;
} lw_run_desc;

/* Reads the input and residual, and writes the output. */
LW_API lw_status lw_layer_run(const lw_context* context, const lw_layer* layer,
                              const lw_run_desc* run);

/* Checks `run`, ignoring its pointers, and gives the output's size and how it would run. */
LW_API lw_status lw_layer_plan(const lw_context* context, const lw_layer* layer,
                               const lw_run_desc* run, lw_plan* plan);

/* Its strings are static, but for the name. */
typedef struct lw_layer_info {
  size_t struct_size;
  /* "dense", "conv", "conv_transpose", "max_pool", "average_pool", or a pool with "global_". */
  const char* operation;
  const char* name; /* Empty if it has none. It lasts as long as the layer. */
  /* As lw_weight_format_info names it, such as "f32" or "q4_0"; empty for a pool. */
  const char* weight_format;
  int64_t rank; /* Of its window; 0 for a dense layer. */
  int64_t input_channels, output_channels;
  lw_encoding input, output;
  size_t saved_size; /* Bytes that lw_layer_save_to_memory writes. */
} lw_layer_info;

/* Fills `info`, whose struct_size the caller has set. */
LW_API lw_status lw_layer_query(const lw_layer* layer, lw_layer_info* info);

/* Frees the layer, but never memory that the caller provided for it. Accepts null. */
LW_API void lw_layer_destroy(lw_layer* layer);

LW_C_END

#endif
