// Picks the job that carries out a layer's algorithm.
#pragma once

#include "kernels/ops/gemm.h"
#include "kernels/ops/slide_job.h"
#include "kernels/ops/window_job.h"
#include "kernels/ops/winograd_job.h"

namespace lw {

// Each output pixel is its own input pixel times the weights, so the layer is a plain product.
inline bool is_pointwise(const LayerRun& run) {
  const Layer& layer = run.layer;
  if (layer.algorithm != Algorithm::kPanels && layer.algorithm != Algorithm::kDots) return false;
  return layer.groups == 1 && std::ranges::all_of(run.axes, [](const Axis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
                  axis.input == axis.output;
         });
}

// Builds the run's job and returns visit(job).
template <class Visit>
auto with_layer_job(const Machine& machine, const LayerRun& run, Visit visit) {
  const Layer& layer = run.layer;
  if (is_pointwise(run)) {
    const bool uses_dots = layer.algorithm == Algorithm::kDots;
    const Gemm gemm{.m = run.output_pixels(),
                    .n = layer.output_channels,
                    .k = layer.input_channels,
                    .a = run.input,
                    .a_stride = run.input_stride,
                    .a_is_transposed = false,
                    .b = layer.floats_at(layer.weights_offset),
                    .b_stride = layer.input_channels * (uses_dots ? 1 : kPanel),
                    .b_layout = uses_dots ? BLayout::kColumns : BLayout::kPanels,
                    .c = run.output,
                    .c_stride = run.output_stride,
                    .epilogue = run.epilogue,
                    .batch = {}};
    if (uses_dots) return visit(DotGemmJob(machine, gemm, machine.kernels.product->dot));
    return visit(TiledGemmJob(machine, gemm));
  }
  if (layer.is_winograd()) return visit(WinogradJob(machine, run));
  if (SlideJob::applies(machine, run)) return visit(SlideJob(machine, run));
  return visit(WindowJob(machine, run));
}

}  // namespace lw
