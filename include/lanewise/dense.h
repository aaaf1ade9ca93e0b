/* Dense (fully connected) layers with packed weights. */
#ifndef LANEWISE_DENSE_H
#define LANEWISE_DENSE_H

#include <lanewise/activation.h>
#include <lanewise/layer.h>
#include <lanewise/quantize.h>

LW_C_BEGIN

typedef struct lw_dense_desc {
  size_t struct_size;
  int64_t input_channels, output_channels;
  const void* weights; /* In quantization.source_format. Copied, as are scale and bias. */
  /* If both are 0, the weights are [output_channels, input_channels]. */
  int64_t weight_output_stride, weight_input_stride;
  const float* scale; /* Optional; one per output channel. */
  const float* bias;  /* Optional; one per output channel. */
  lw_activation activation;
  lw_quantization quantization;
  /* Where to pack the layer: LW_LAYER_ALIGNMENT-aligned memory, of the packed size, that is kept
   * and stays unchanged until the layer is destroyed. Default: the library allocates it. */
  void* memory;
  size_t memory_size; /* Bytes. */
  const char* name; /* Optional, for logs, profiles and errors: up to LW_MAX_NAME_BYTES. Copied. */
} lw_dense_desc;

/* Creates a layer, which the caller must destroy with lw_layer_destroy. */
LW_API lw_status lw_dense_create(const lw_dense_desc* desc, lw_layer** layer);

/* Checks that `desc` is supported, reading no array but 8-bit weights' zero points, and gives the
 * bytes that it packs into. */
LW_API lw_status lw_dense_packed_size(const lw_dense_desc* desc, size_t* bytes);

/* Writes a dense layer's weights as a GGUF tensor holds them: for each output, a row of blocks or
 * of 16-bit floats. `size` is exactly their bytes. Formats other than F16, BF16 and GGUF's blocks
 * are LW_UNSUPPORTED. */
LW_API lw_status lw_dense_unpack(const lw_layer* layer, void* weights, size_t size);

LW_C_END

#endif
