/* Conversions between channels-first and channels-last tensors. */
#ifndef LANEWISE_LAYOUT_H
#define LANEWISE_LAYOUT_H

#include <lanewise/context.h>

LW_C_BEGIN

/* Channels-first is [batch, channels, pixels] without gaps; channels-last is [batch, pixels,
 * channels]. Both are f32, and they must not overlap. Neither call allocates. */
typedef struct lw_layout_desc {
  size_t struct_size;
  int64_t batch, channels;
  int64_t pixels; /* Of one image: the product of its sizes. */
  const void* input;
  void* output;
  int64_t pixel_stride; /* Of the channels-last side. Default: channels. */
} lw_layout_desc;

LW_API lw_status lw_to_channels_last(const lw_context* context, const lw_layout_desc* desc);
LW_API lw_status lw_to_channels_first(const lw_context* context, const lw_layout_desc* desc);

LW_C_END

#endif
