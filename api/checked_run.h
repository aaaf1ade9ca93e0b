// Checking an lw_run_desc, for one layer or a chain of them.
#pragma once

#include <lanewise/layer.h>

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/job.h"

namespace lw {

// Fills in the run's batch and axes. An output size of 0 is not checked.
lw_status read_sizes(Index batch, const int64_t (&input_size)[kAxes],
                     const int64_t (&output_size)[kAxes], LayerRun& run);
void write_output_size(const LayerRun& run, lw_plan& plan);

// Fills in all of `run` but its layer.
lw_status read_run(const lw_run_desc& desc, const Machine& machine, LayerRun& run);

// The input is that of `first`, and the output and the residual are those of `last`.
lw_status check_memory(const lw_run_desc& desc, const LayerRun& first, const LayerRun& last,
                       bool checks_pointers);

// Adds the layer's name, if it has one, to the last error.
[[gnu::cold]] lw_status name_the_layer(lw_status status, const char* operation, const char* name);
inline lw_status name_the_layer(lw_status status, const Layer& layer) {
  return name_the_layer(status, layer.operation(), layer.name());
}

}  // namespace lw
