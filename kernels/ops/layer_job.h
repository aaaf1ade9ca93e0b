// Picks the job that carries out a layer's algorithm.
#pragma once

#include "kernels/ops/conv/depthwise_job.h"
#include "kernels/ops/conv/gather_job.h"
#include "kernels/ops/conv/phase_job.h"
#include "kernels/ops/conv/window_job.h"
#include "kernels/ops/conv/winograd_job.h"
#include "kernels/ops/gemm/gemm_job.h"
#include "kernels/ops/quantized/byte_pool_job.h"
#include "kernels/ops/quantized/int16_conv_job.h"
#include "kernels/ops/quantized/int16_gemm_job.h"
#include "kernels/ops/quantized/int8_conv_job.h"
#include "kernels/ops/quantized/int8_depthwise_job.h"
#include "kernels/ops/quantized/int8_winograd_job.h"
#include "kernels/ops/quantized/quantized_gemm_job.h"

namespace lw {

// Each output pixel comes from its own input pixel alone.
inline bool is_pointwise(const LayerRun& run) {
  return std::ranges::all_of(run.axes, [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  });
}

inline Gemm gemm_of(const LayerRun& run, BLayout layout, Index b_stride) {
  const Layer& layer = run.layer;
  return {{run.output_pixels(), layer.output_channels, layer.input_channels, {}},
          run.input_floats(),
          run.input_stride,
          false,
          layer.at<float>(layer.weights_offset),
          b_stride,
          layout,
          run.output_floats(),
          run.output_stride,
          run.epilogue,
          &layer.layout,
          run.has_cold_weights};
}

template <class Visit>
auto with_algorithms_job(const Machine& machine, const LayerRun& run, Visit visit) {
  const Layer& layer = run.layer;
  const Index k = layer.input_channels;
  const bool is_product = layer.groups == 1 && is_pointwise(run);
  if (layer.is_pool() && is_byte(layer.input)) return visit(BytePoolJob(machine, run));
  if (layer.is_winograd()) return visit(WinogradJob(machine, run));
  if (layer.is_int16()) {
    if (!is_product) return visit(Int16ConvJob(machine, run));
    const Gemm gemm = gemm_of(run, BLayout::kPanels, layer.panel_stride() / kFloatBytes);
    return visit(Int16GemmJob(machine, gemm));
  }
  if (layer.algorithm == Algorithm::kInt8Depthwise) return visit(Int8DepthwiseJob(machine, run));
  if (layer.algorithm == Algorithm::kDecoded && run.batch > kMaxRowsDecodedInTile) {
    const Gemm gemm = gemm_of(run, BLayout::kCompressed, layer.panel_stride() / kFloatBytes);
    return visit(TiledGemmJob(machine, gemm));
  }
  if (Int8WinogradJob::applies(machine, run)) return visit(Int8WinogradJob(machine, run));
  if (!is_pointwise(run) && Int8ConvJob::applies(machine, run))
    return visit(Int8ConvJob(machine, run));
  if (layer.is_compressed()) {
    const QuantizedGemm product = QuantizedLayerJob::product_of(run, is_pointwise(run));
    return visit(QuantizedLayerJob(machine, product, run));
  }
  if (layer.algorithm == Algorithm::kPhases) {
    const PhaseRun phases(run);
    return visit(PhaseJob(machine, phases));
  }
  if (GatherJob::applies(machine, run)) return visit(GatherJob(machine, run));
  if (is_product && layer.algorithm == Algorithm::kPanels)
    return visit(TiledGemmJob(machine, gemm_of(run, BLayout::kPanels, k * kPanel)));
  if (is_product && layer.algorithm == Algorithm::kDots) {
    const Gemm gemm = gemm_of(run, BLayout::kColumns, k);
    return visit(DotGemmJob(machine, gemm, machine.kernels.gemm->dot));
  }
  if (DepthwiseJob::applies(run)) return visit(DepthwiseJob(machine, run));
  return visit(WindowJob(machine, run));
}

// The same run, on the direct form of a layer that has one.
LayerRun direct_run(const LayerRun& run);

// Builds the run's job and returns visit(job).
template <class Visit>
auto with_layer_job(const Machine& machine, const LayerRun& run, Visit visit) {
  if (run.goes_direct) return with_algorithms_job(machine, direct_run(run), visit);
  return with_algorithms_job(machine, run, visit);
}

// Scratch memory that serves a thread for this run, whose job has `needed`, and for any with a
// smaller batch or image. Jobs in f32 see to that themselves, by reserving for their largest unit.
Index most_scratch_bytes(const Machine& machine, const LayerRun& run, Index needed);

}  // namespace lw
