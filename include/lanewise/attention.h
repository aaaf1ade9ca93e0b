/* Fused attention. Its memory has a bound that is the same for any number of queries or keys. */
#ifndef LANEWISE_ATTENTION_H
#define LANEWISE_ATTENTION_H

#include <lanewise/quantize.h>

LW_C_BEGIN

enum {
  LW_CAUSAL_NONE = 0,
  /* The last query sees the last key before any padding, as when decoding from a cache. */
  LW_CAUSAL_LAST = 1,
  /* Query i sees keys 0 to i, as in PyTorch. With as many queries as keys, and no key_counts, the
     two agree. */
  LW_CAUSAL_FIRST = 2
};

/* output = softmax(query * transpose(key) * scale + mask) * value, for each head. Every tensor's
 * last axis has stride 1, and the other strides are free. A query that sees no key gives zeros.
 * Keys that `causal` or `key_counts` hides never reach a result, even if they hold NaN. */
typedef struct lw_attention_desc {
  size_t struct_size;
  lw_tensor query; /* [batch, heads, queries, depth] */
  /* [batch, key heads, keys, depth]. Each key head serves heads / key heads neighbouring heads. */
  lw_tensor key;
  lw_tensor value; /* [batch, key heads, keys, value depth] */
  /* Optional, and added to the scores, so -infinity gives a key no weight. It broadcasts to [batch,
   * heads, queries, keys] along every axis but the last. */
  lw_tensor mask;
  const int64_t* key_counts; /* Optional: [batch], how many of the keys come before the padding. */
  int32_t causal;            /* LW_CAUSAL_* */
  float scale;               /* Finite. Default: 1 / sqrt(depth). */
  float* output;             /* [batch, heads, queries, value depth] */
  int64_t output_stride[LW_MAX_RANK];
  /* Scratch memory that overlaps no tensor. Default: the call allocates what it needs. */
  void* workspace;
  size_t workspace_size; /* Bytes. */
  /* LW_COMPUTE_F32, the default, or LW_COMPUTE_INT16. That converts the keys and values in each
   * call, so it pays only with many queries. */
  int64_t compute;
} lw_attention_desc;

/* A query's bits depend neither on other queries nor on keys that `causal` or `key_counts` hides,
 * so decoding from a cache agrees with taking all the queries at once. */
LW_API lw_status lw_attention(const lw_context* context, const lw_attention_desc* desc);

/* Checks the sizes in `desc`, reading no pointer's target, and says how it would run. */
LW_API lw_status lw_attention_plan(const lw_context* context, const lw_attention_desc* desc,
                                   lw_plan* plan);

LW_C_END

#endif
