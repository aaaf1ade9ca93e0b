/* Running several layers as one call, each on the output of the one before.
 *
 * The bits are those of the layers one by one. But the call takes a band of rows through all of
 * them at a time, so the tensors in between stay in the cache, and threads meet only at the end.
 * That suits a block whose inner tensors are its widest, such as 1x1, depthwise, 1x1.
 */
#ifndef LANEWISE_CHAIN_H
#define LANEWISE_CHAIN_H

#include <lanewise/layer.h>

LW_C_BEGIN

enum { LW_MAX_CHAIN_LAYERS = 8 };

/* Each layer takes the channels and the type that the one before gives. Their windows have one
 * rank, and a dense layer takes each pixel as a row. In `run`, all that concerns the input is the
 * first layer's, and the output and the residual are the last's.
 *
 * The layers run one by one where bands would gain nothing, and if any is transposed or global. */
LW_API lw_status lw_chain_run(const lw_context* context, const lw_layer* const* layers,
                              int64_t count, const lw_run_desc* run);

/* As lw_layer_plan. The kernel is "bands" or "layers". */
LW_API lw_status lw_chain_plan(const lw_context* context, const lw_layer* const* layers,
                               int64_t count, const lw_run_desc* run, lw_plan* plan);

LW_C_END

#endif
