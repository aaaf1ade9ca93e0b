#include "kernels/ops/layer_job.h"

namespace lw {
namespace {

Index scratch_of(const Machine& machine, const LayerRun& run) {
  return with_algorithms_job(machine, run, [](const Job& job) { return job.scratch_bytes(); });
}

// Such a layer takes one job or another by its size, so this covers them all: weights that are
// decoded or repacked; each output's gathered window, Winograd tile and sums; and a copied input.
Index most_quantized_scratch(const LayerRun& run) {
  const Layer& layer = run.layer;
  const Index inputs = layer.input_channels + kColumnStep;
  const Index pixel_bytes =
      4 * layer.depth() + 64 * inputs + 8 * (layer.output_channels + kColumnStep);
  const Index rows = std::min(run.output_pixels() + kPanel, kMaxScratchBytes);
  const Index bytes = product(kPanel, layer.size) + product(rows, pixel_bytes) +
                      product(run.input_pixels(), 8, inputs);
  return std::min(round_up(bytes, kCacheLine), kMaxScratchBytes);
}

}  // namespace

LayerRun direct_run(const LayerRun& run) {
  const Layer& layer = *run.layer.direct();
  LayerRun direct{layer,        run.batch,         run.axes,     run.input,   run.input_stride,
                  run.output,   run.output_stride, run.residual, run.epilogue};
  direct.epilogue.scale = layer.at<float>(layer.scale_offset);
  return direct;
}

Index most_scratch_bytes(const Machine& machine, const LayerRun& run, Index needed) {
  const Layer& layer = run.layer;
  if (run.batch == 0) return needed;
  if (layer.has_direct) {
    const LayerRun direct = direct_run(run);
    return std::max(scratch_of(machine, run),
                    most_scratch_bytes(machine, direct, scratch_of(machine, direct)));
  }
  if (!layer.is_compressed() || layer.is_winograd()) return needed;
  return std::max(needed, most_quantized_scratch(run));
}

}  // namespace lw
