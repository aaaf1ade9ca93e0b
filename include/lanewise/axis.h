/* Calls that work along one axis of a tensor: reducing, resizing, gathering and scattering. Their
 * tensors all have the same rank and any strides, which do not change the bits. None allocates. */
#ifndef LANEWISE_AXIS_H
#define LANEWISE_AXIS_H

#include <lanewise/quantize.h>

LW_C_BEGIN

/* Of no terms, a sum is 0, a product 1, a maximum the type's lowest value or -infinity, a minimum
 * the opposite, and a mean NaN or the integer 0. */
enum {
  LW_REDUCE_SUM = 0,
  LW_REDUCE_MEAN = 1, /* Of integers, it rounds towards zero. */
  LW_REDUCE_SUM_OF_SQUARES = 2,
  LW_REDUCE_PRODUCT = 3,
  LW_REDUCE_MINIMUM = 4, /* These two give NaN if any term is. */
  LW_REDUCE_MAXIMUM = 5
};

/* The terms are input - centre. */
typedef struct lw_reduce_desc {
  size_t struct_size;
  int64_t kind; /* LW_REDUCE_* */
  int64_t axis;
  lw_tensor input;  /* F32, or S64, which wraps. */
  lw_tensor centre; /* Optional, for F32. It broadcasts to the output. */
  lw_output output; /* Like the input, but with size 1 along the axis. */
} lw_reduce_desc;

LW_API lw_status lw_reduce(const lw_context* context, const lw_reduce_desc* desc);

enum { LW_RESIZE_NEAREST = 0, LW_RESIZE_LINEAR = 1, LW_RESIZE_CUBIC = 2 };

/* Where output i of m lies among the n inputs, as in ONNX's Resize. */
enum {
  LW_PLACE_HALF_PIXEL = 0,           /* (i + 0.5) / scale - 0.5 */
  LW_PLACE_PYTORCH_HALF_PIXEL = 1,   /* The same, but 0 if m is 1. */
  LW_PLACE_HALF_PIXEL_SYMMETRIC = 2, /* The same, centred if m is not exactly n * scale. */
  LW_PLACE_ASYMMETRIC = 3,           /* i / scale */
  LW_PLACE_ALIGN_CORNERS = 4         /* i * (n - 1) / (m - 1) */
};

/* Which input is the nearest. */
enum { LW_ROUND_HALF_DOWN = 0, LW_ROUND_HALF_UP = 1, LW_ROUND_DOWN = 2, LW_ROUND_UP = 3 };

/* Resize an image one axis after another. Beyond its ends, the input repeats its edge. */
typedef struct lw_resize_desc {
  size_t struct_size;
  int64_t kind; /* LW_RESIZE_* */
  int64_t axis;
  int32_t placement;        /* LW_PLACE_* */
  int32_t rounding;         /* LW_ROUND_* */
  float scale;              /* Finite and positive. Default: m / n. */
  float cubic_coefficient;  /* Finite. Default: -0.75. */
  int64_t excludes_outside; /* Non-zero: a cubic weighs only its taps within the input. */
  lw_tensor input;          /* F32, U8 or S8. */
  lw_output output;         /* Of any of those types, and of any size along the axis. */
  /* Of a tensor that is U8 or S8. Keep an image in F32 between its axes, or it is rounded twice. */
  lw_encoding input_encoding, output_encoding;
} lw_resize_desc;

LW_API lw_status lw_resize(const lw_context* context, const lw_resize_desc* desc);

/* Along the axis, an index picks a place in one tensor for each place in the other. A negative one
 * counts from the end, and one out of range is LW_INVALID_ARGUMENT. */
typedef struct lw_index_desc {
  size_t struct_size;
  int64_t axis;
  lw_tensor input;   /* Of any type. */
  lw_tensor indices; /* S64 */
  lw_output output;  /* Like the input, but with any size along the axis. */
} lw_index_desc;

/* output[i] = input[indices[i]]. The indices broadcast to the output. */
LW_API lw_status lw_gather(const lw_context* context, const lw_index_desc* desc);

/* output[indices[i]] = input[i]. The indices broadcast to the input, and the last of equal ones
 * wins. The rest of the output stays as it is. */
LW_API lw_status lw_scatter(const lw_context* context, const lw_index_desc* desc);

LW_C_END

#endif
