/* Element-wise calls on u8 and s8 tensors, for what lies between quantised layers. Any strides will
 * do, but they are fast only if the axis along which the output has stride 1 has stride 1 in the
 * inputs, or 0 in one of two. None allocates.
 *
 * Pools and lw_resize take such tensors too. To concatenate, write each part to its own range of
 * channels: from a layer, or through a table that changes its encoding. */
#ifndef LANEWISE_BYTES_H
#define LANEWISE_BYTES_H

#include <lanewise/elementwise.h>
#include <lanewise/quantize.h>

LW_C_BEGIN

/* output = quantize(activation(a + b)), or another kind, on the numbers that the bytes stand for.
 * Each tensor has its encoding's type, and a and b broadcast to the output. */
typedef struct lw_binary_bytes_desc {
  size_t struct_size;
  int64_t kind; /* LW_BINARY_*, but not DIVIDE. */
  lw_tensor a, b;
  lw_output output;         /* It may be a or b. */
  lw_activation activation; /* None, or a clamp such as RELU. */
  lw_encoding a_encoding, b_encoding, output_encoding;
  int32_t reserved; /* 0 */
} lw_binary_bytes_desc;

LW_API lw_status lw_binary_bytes(const lw_context* context, const lw_binary_bytes_desc* desc);

enum { LW_TABLE_BYTES = 256 };

/* output = table[input], where the input's byte is read as u8, whatever its type. */
typedef struct lw_lookup_desc {
  size_t struct_size;
  lw_tensor input;   /* U8 or S8. It broadcasts to the output. */
  lw_output output;  /* U8 or S8. It may be the input. */
  const void* table; /* LW_TABLE_BYTES, in the output's type. */
} lw_lookup_desc;

LW_API lw_status lw_lookup(const lw_context* context, const lw_lookup_desc* desc);

/* Fills a table with quantize(activation(dequantize(byte))). Without an activation, it only changes
 * the encoding. */
LW_API lw_status lw_activation_table(const lw_context* context, lw_activation activation,
                                     lw_encoding input, lw_encoding output, void* table);

LW_C_END

#endif
