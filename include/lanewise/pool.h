/* Max, average and global pooling in one to three dimensions. */
#ifndef LANEWISE_POOL_H
#define LANEWISE_POOL_H

#include <lanewise/activation.h>
#include <lanewise/layer.h>
#include <lanewise/window.h>

LW_C_BEGIN

enum {
  LW_POOL_MAX = 0,    /* NaN if any tap is NaN; -infinity if the window holds only padding. */
  LW_POOL_AVERAGE = 1 /* 0 if the window holds only padding. */
};

enum { LW_MAX_BYTE_POOL_TAPS = 1 << 23 };

typedef struct lw_pool_desc {
  size_t struct_size;
  int64_t channels;
  int32_t kind;     /* LW_POOL_* */
  int32_t global;   /* Non-zero: the window is the whole image. Set only window.rank. */
  lw_window window; /* Of up to 2^24 taps. Its stride defaults to its kernel's size. */
  /* Non-zero: round the output size up, then drop a last window that starts in the end pad. */
  int32_t ceil_mode;
  int32_t count_padding; /* Non-zero: an average's divisor includes the taps in the pads. */
  const float* scale;    /* Optional; one per channel. Copied. */
  const float* bias;     /* Optional; one per channel. Copied. */
  lw_activation activation;
  void* memory; /* These three are as in lw_dense_desc. */
  size_t memory_size;
  const char* name;
  /* Default: f32. Otherwise each is u8 or s8, and the pool takes no scale, bias or residual, no
   * activation but a clamp, and up to LW_MAX_BYTE_POOL_TAPS. An average's sums are exact. */
  lw_encoding input, output;
} lw_pool_desc;

/* Creates a layer, which the caller must destroy with lw_layer_destroy. */
LW_API lw_status lw_pool_create(const lw_pool_desc* desc, lw_layer** layer);

/* Checks that `desc` is supported, and gives the bytes that it packs into. */
LW_API lw_status lw_pool_packed_size(const lw_pool_desc* desc, size_t* bytes);

LW_C_END

#endif
