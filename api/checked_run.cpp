#include "api/checked_run.h"

#include "api/checks.h"
#include "api/diagnostics/text.h"
#include "api/extent.h"
#include "api/quantization.h"
#include "kernels/ops/conv/algorithm.h"
#include "kernels/ops/epilogue.h"

namespace lw {
namespace {

lw_status check_expected(const char* name, Index expected, Index actual) {
  LW_REQUIRE(expected == 0 || expected == actual, "%s is %" PRId64 ", but the layer's is %" PRId64,
             name, expected, actual);
  return LW_OK;
}

}  // namespace

lw_status read_sizes(Index batch, const int64_t (&input_size)[kAxes],
                     const int64_t (&output_size)[kAxes], LayerRun& run) {
  const Layer& layer = run.layer;
  LW_TRY(check_range("batch", run.batch = batch, 0));
  LW_TRY(check_unused("input_size", input_size, layer.rank, "the layer's rank"));
  for (int i = 0; i < layer.rank; ++i) {
    LW_TRY(check_entry("input_size", input_size, i, 1));
    const int index = kAxes - layer.rank + i;
    const Axis& axis = run.axes[index] = resolve_axis(layer, index, input_size[i]);
    LW_REQUIRE(axis.output > 0,
               "input_size[%d] is %" PRId64
               ", which leaves an empty output for a window that "
               "spans %" PRId64 " with pads of %" PRId64 " and %" PRId64,
               i, axis.input, axis.reach(), axis.pad_begin, axis.pad_end);
    LW_REQUIRE(!layer.is_transposed || product(axis.input, axis.stride) <= kMaxElements,
               "input_size[%d] is %" PRId64 ", so the output's size overflows", i, axis.input);
    LW_REQUIRE(output_size[i] == 0 || output_size[i] == axis.output,
               "output_size[%d] is %" PRId64 ", but this input gives %" PRId64, i, output_size[i],
               axis.output);
  }
  LW_REQUIRE(std::max(run.input_pixels(), run.output_pixels()) <= kMaxElements,
             "batch and input_size are too large: their product overflows");
  return LW_OK;
}

void write_output_size(const LayerRun& run, lw_plan& plan) {
  const int rank = run.layer.rank;
  for (int i = 0; i < kAxes; ++i)
    plan.output_size[i] = i < rank ? run.axes[kAxes - rank + i].output : 0;
}

lw_status read_run(const lw_run_desc& desc, const Machine& machine, LayerRun& run) {
  const Layer& layer = run.layer;
  Epilogue& epilogue = run.epilogue;
  LW_TRY(check_flags(desc.flags, LW_RUN_COLD_WEIGHTS));
  run.has_cold_weights = (desc.flags & LW_RUN_COLD_WEIGHTS) != 0;
  LW_TRY(check_expected("input_channels", desc.input_channels, layer.input_channels));
  LW_TRY(check_expected("output_channels", desc.output_channels, layer.output_channels));
  LW_TRY(read_sizes(desc.batch, desc.input_size, desc.output_size, run));
  LW_TRY(resolve_stride("input_stride", desc.input_stride, layer.input_channels, run.input_stride));
  LW_TRY(resolve_stride("output_stride", desc.output_stride, layer.output_channels,
                        run.output_stride));
  LW_TRY(resolve_stride("residual_stride", desc.residual_stride, layer.output_channels,
                        epilogue.residual_stride));
  LW_REQUIRE(desc.residual == nullptr || layer.output.type != LW_TYPE_S32,
             "residual is set, but an s32 output takes none");
  if (desc.input_encoding != nullptr) {
    LW_REQUIRE(is_byte(layer.input), "input_encoding is set, but the layer's input is f32");
    LW_TRY(read_byte_encoding("input_encoding", run.input_encoding = *desc.input_encoding));
    run.is_recoded = true;
  }
  if (layer.is_pool() && is_byte(layer.input)) {
    LW_REQUIRE(desc.residual == nullptr, "residual is set, but a pool of bytes takes none");
    LW_TRY(check_range("the number of pixels under a pool of bytes",
                       product(run.axes[0].kernel, run.axes[1].kernel, run.axes[2].kernel), 1,
                       LW_MAX_BYTE_POOL_TAPS));
  }
  run.goes_direct =
      layer.has_direct && is_small_for_winograd(layer, {1, run.axes[1].output, run.axes[2].output});
  run.input = desc.input;
  run.output = desc.output;
  run.residual = desc.residual;
  if (layer.input_channels == 0) run.input_stride = 0;
  if (!is_byte(layer.output)) epilogue.residual = static_cast<const float*>(desc.residual);
  epilogue.scale = layer.at<float>(layer.scale_offset);
  epilogue.bias = layer.at<float>(layer.bias_offset);
  set_activation(layer.activation, *machine.kernels.activation, epilogue);
  return LW_OK;
}

lw_status check_memory(const lw_run_desc& desc, const LayerRun& first, const LayerRun& last,
                       bool checks_pointers) {
  const Index columns = last.layer.output_channels;
  const Index rows = last.output_pixels();
  const Index output_bytes = element_bytes(last.layer.output);
  const Extent input("input", {desc.input, element_bytes(first.layer.input)},
                     first.layer.input_channels, {first.input_pixels(), first.input_stride});
  const Extent output("output", {desc.output, output_bytes}, columns, {rows, last.output_stride});
  const Extent residual("residual", {desc.residual, output_bytes},
                        desc.residual == nullptr ? 0 : columns,
                        {rows, last.epilogue.residual_stride});
  for (const Extent* tensor : {&input, &output, &residual}) LW_TRY(tensor->check_size());
  if (!checks_pointers || rows == 0 || columns == 0) return LW_OK;
  for (const Extent* tensor : {&input, &output, &residual}) {
    LW_TRY(tensor->check_pointer());
    if (desc.workspace == nullptr) continue;
    LW_TRY(tensor->check_apart_from_workspace(desc.workspace, desc.workspace_size));
  }
  LW_TRY(output.check_apart_from(input));
  const bool accumulates =
      desc.residual == desc.output && last.epilogue.residual_stride == last.output_stride;
  return accumulates ? LW_OK : output.check_apart_from(residual);
}

lw_status name_the_layer(lw_status status, const char* operation, const char* name) {
  if (*name == '\0') return status;
  char line[kLineRoom];
  Text(line).add("%s, in %s ", lw_last_error(), operation).add_quoted(name);
  return fail(status, "%s", line);
}

}  // namespace lw
