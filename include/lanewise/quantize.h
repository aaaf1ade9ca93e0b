/* Tensors of 8-bit integers, and weights in fewer bits than f32. */
#ifndef LANEWISE_QUANTIZE_H
#define LANEWISE_QUANTIZE_H

#include <lanewise/context.h>
#include <lanewise/tensor.h>

LW_C_BEGIN

/* A tensor's elements. A u8 or s8 element q stands for scale * (q - zero_point); other types leave
 * both at 0. S32 is for outputs only: the exact sums of the elements less their zero points. */
typedef struct lw_encoding {
  int32_t type;       /* LW_TYPE_* */
  int32_t zero_point; /* Within the type's range. */
  float scale;        /* Positive, finite and not subnormal. Default: 1. */
} lw_encoding;

/* The most terms in an 8-bit sum, so that no operands can overflow int32. The second holds if any
 * weight's zero point is off the middle of its type: 0 for s8, 128 for u8. */
enum { LW_MAX_INT8_DEPTH = 65793, LW_MAX_INT8_DEPTH_WITH_WEIGHT_ZERO_POINTS = 33025 };

/* Rows of blocks lie one after another, each padded to whole blocks, and take no weight strides. */
enum {
  LW_WEIGHTS_F32 = 0,
  LW_WEIGHTS_U8 = 1,   /* As a source only. Without zero points, they are 0. */
  LW_WEIGHTS_S8 = 2,   /* With a scale for each output channel. */
  LW_WEIGHTS_F16 = 3,  /* Dense only, as are BF16 and the blocks. */
  LW_WEIGHTS_BF16 = 4, /* The upper half of an f32. */
  LW_WEIGHTS_Q8_0 = 5, /* GGUF: blocks of an f16 scale and 32 s8. */
  /* GGUF: an f16 scale and 16 bytes; byte j is weights j and j + 16, plus 8. */
  LW_WEIGHTS_Q4_0 = 6,
  /* ONNX MatMulNBits: block_size / 2 bytes, the earlier of two neighbours in the low nibble. */
  LW_WEIGHTS_NBITS4 = 7,
  /* 16-bit fixed point, never a source: it is made from F32 or, in a dense layer, F16 or BF16. The
   * f32 input is converted likewise as it comes, and no sum can overflow. A convolution that would
   * gain nothing, such as a depthwise one, keeps F32, as lw_layer_query and its plan then say. */
  LW_WEIGHTS_S16 = 8,
  LW_WEIGHTS_NBITS8 = 9, /* As NBITS4, with a u8 for each weight and each zero point. */
  /* GGUF's types of these names, as a file holds them: K-quants in blocks of 256, the rest of 32.
   */
  LW_WEIGHTS_Q4_K = 10,
  LW_WEIGHTS_Q6_K = 11,
  LW_WEIGHTS_Q5_0 = 12,
  LW_WEIGHTS_Q5_K = 13,
  LW_WEIGHTS_Q4_1 = 14,
  LW_WEIGHTS_Q5_1 = 15
};

/* How a layer of blocks multiplies, or attention. */
enum {
  LW_COMPUTE_DEFAULT = 0, /* INT8 for GGUF's formats, and F32 for NBITS and attention. */
  LW_COMPUTE_F32 = 1,     /* Decodes the weights, and leaves the input as it is. */
  LW_COMPUTE_INT8 = 2,    /* Quantises each 32 inputs of a row, as accuracy level 4 does. */
  LW_COMPUTE_INT16 = 3    /* For attention: both products as in a layer of S16. */
};

/* What a format of weights is made of. Its strings are static. */
typedef struct lw_weight_format_info {
  size_t struct_size;
  const char* name; /* Such as "f16" or "q4_0". */
  /* Of a source in this format, by NumPy's name. Blocks are "uint8". Empty if it is never one. */
  const char* element_type;
  int32_t kept_as; /* LW_WEIGHTS_*: the format itself, unless it is only a source. */
  int32_t compute; /* LW_COMPUTE_*, but not DEFAULT: how it multiplies by default. */
  /* Weights in a block: the default, and the largest of the powers of two from there on that the
   * format takes. Both are 0 if it has no blocks. */
  int64_t block_size, max_block_size;
  int64_t bytes; /* In a source, of a block of the default size, or else of one weight. */
  int64_t has_scale_arrays; /* Non-zero if a source takes weight_scales and weight_zero_points. */
} lw_weight_format_info;

/* The number of LW_WEIGHTS_* constants that this library knows. They count from 0. */
LW_API int64_t lw_weight_format_count(void);

/* Fills `info`, whose struct_size the caller has set. */
LW_API lw_status lw_weight_format_query(int64_t format, lw_weight_format_info* info);

/* The number formats of a dense layer or convolution; all zeros means f32 throughout. S8 weights
 * take a u8 or s8 input (static) or, in a dense layer, an f32 one that is quantised row by row
 * (dynamic). All other weights take f32. Only a static layer may have an output other than f32.
 * The arrays are copied. */
typedef struct lw_quantization {
  int32_t source_format; /* LW_WEIGHTS_*: what the descriptor's `weights` holds. */
  /* What the layer keeps. Default: the source's format, without loss. F32 can be converted to any
   * other, and 16-bit floats to S16. */
  int32_t weight_format;
  int32_t block_size; /* Of NBITS: 32, 64, 128 or 256. Default: 32. */
  int32_t compute;    /* LW_COMPUTE_* */
  /* Of an S8 or U8 source: [output], optional. Of an NBITS source: [output, block]. */
  const float* weight_scales;
  /* Optional. Of an S8 or U8 source: [output], in its type. Of an NBITS4 source: [output, block] in
   * nibbles, each row padded to a whole byte; default 8. Of NBITS8: in bytes; default 128. */
  const void* weight_zero_points;
  const int32_t* integer_bias; /* Optional, for a static layer: [output], added to the sums. */
  lw_encoding input, output;
  lw_encoding residual; /* Of a u8 or s8 output's residual, in that type. Default: the output's. */
} lw_quantization;

/* output = saturate(round(input / scale) + zero_point), with ties to even, for `count` elements.
 * NaN becomes the zero point. `encoding` is u8 or s8, and the tensors must not overlap. */
LW_API lw_status lw_quantize(const lw_context* context, lw_encoding encoding, int64_t count,
                             const float* input, void* output);

/* output = scale * (input - zero_point), under the same rules. */
LW_API lw_status lw_dequantize(const lw_context* context, lw_encoding encoding, int64_t count,
                               const void* input, float* output);

/* The u8 encoding that spans 0 and all of `count` floats, as ONNX's DynamicQuantizeLinear chooses
 * it. A NaN or an infinity among them is LW_INVALID_ARGUMENT. */
LW_API lw_status lw_choose_encoding(const lw_context* context, int64_t count, const float* input,
                                    lw_encoding* encoding);

LW_C_END

#endif
