/* Convolution and transposed convolution in one to three dimensions. */
#ifndef LANEWISE_CONV_H
#define LANEWISE_CONV_H

#include <lanewise/activation.h>
#include <lanewise/layer.h>
#include <lanewise/quantize.h>
#include <lanewise/window.h>

LW_C_BEGIN

enum {
  /* Chosen from the description alone, so that bits stay the same across tiers and batches. It is
   * direct for weights that count or sum, such as small integers or a blur. */
  LW_CONV_AUTO = 0,
  /* One multiplication for each tap. A NaN or infinity reaches only the outputs that cover it.
   * An int8 layer's sums are exact, so it may take any method that gives the same ones. */
  LW_CONV_DIRECT = 1,
  /* For ungrouped 2D 3x3 F32 or S16 kernels at stride 1; else LW_UNSUPPORTED. Up to 4 times fewer
   * multiplications and 4 times the packed size. A NaN or a huge value spoils its 4x4 tiles. */
  LW_CONV_WINOGRAD = 2
};

typedef struct lw_conv_desc {
  size_t struct_size;
  int64_t input_channels, output_channels; /* Over all groups. */
  int64_t groups;                          /* Default: 1. Depthwise: input_channels. */
  lw_window window;
  int64_t transposed;        /* Non-zero for a transposed convolution. */
  int64_t output_padding[3]; /* Transposed only: extra outputs at the end of each axis. */
  /* In quantization.source_format. Copied, as are scale and bias. Indexed
   * [output, input / groups, kernel...], or [input, output / groups, kernel...] if transposed. */
  const void* weights;
  /* Any order of those axes (OIHW, OHWI, HWIO). If all are 0, the order above, without gaps. */
  int64_t weight_output_stride, weight_input_stride, weight_kernel_stride[3];
  const float* scale; /* Optional; one per output channel. */
  const float* bias;  /* Optional; one per output channel. */
  lw_activation activation;
  lw_quantization quantization;
  int64_t algorithm; /* LW_CONV_* */
  /* Optional: the usual input size, to guide the algorithm. Any size still runs. */
  int64_t input_size_hint[3];
  void* memory; /* These three are as in lw_dense_desc. */
  size_t memory_size;
  const char* name;
} lw_conv_desc;

/* Creates a layer, which the caller must destroy with lw_layer_destroy. */
LW_API lw_status lw_conv_create(const lw_conv_desc* desc, lw_layer** layer);

/* Checks that `desc` is supported, reading no array but 8-bit weights' zero points, and gives the
 * bytes that it packs into. Weights that keep LW_CONV_AUTO direct may use fewer. */
LW_API lw_status lw_conv_packed_size(const lw_conv_desc* desc, size_t* bytes);

LW_C_END

#endif
