#include "kernels/ops/layer_job.h"

#include "kernels/ops/conv/depthwise_job.h"
#include "kernels/ops/conv/gather_job.h"
#include "kernels/ops/conv/phase_job.h"
#include "kernels/ops/conv/window_job.h"
#include "kernels/ops/conv/winograd_job.h"
#include "kernels/ops/gemm/gemm_job.h"
#include "kernels/ops/quantized/blockwise_job.h"
#include "kernels/ops/quantized/byte_pool_job.h"
#include "kernels/ops/quantized/int16_conv_job.h"
#include "kernels/ops/quantized/int16_gemm_job.h"
#include "kernels/ops/quantized/int8_conv_job.h"
#include "kernels/ops/quantized/int8_depthwise_job.h"
#include "kernels/ops/quantized/int8_winograd_job.h"
#include "kernels/ops/quantized/quantized_gemm_job.h"

namespace lw {
namespace {

// Each output pixel comes from its own input pixel alone.
bool is_pointwise(const LayerRun& run) {
  return std::ranges::all_of(run.axes, [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  });
}

Gemm gemm_of(const LayerRun& run, BLayout layout, Index b_stride) {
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

bool decodes_in_tile(const Machine& machine, const LayerRun& run) {
  const auto type = static_cast<int>(run.layer.layout.type);
  return run.batch <= kMaxRowsDecodedInTile &&
         machine.kernels.decoding->gemm[type].multiply != nullptr;
}

void with_algorithms_job(const Machine& machine, const LayerRun& run, JobVisitor visit) {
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
  if (layer.algorithm == Algorithm::kBlockwise) return visit(BlockwiseJob(machine, run));
  if (layer.algorithm == Algorithm::kDecoded && !decodes_in_tile(machine, run)) {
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
LayerRun direct_run(const LayerRun& run) {
  const Layer& layer = *run.layer.direct();
  LayerRun direct{layer,      run.batch,         run.axes,     run.input,   run.input_stride,
                  run.output, run.output_stride, run.residual, run.epilogue};
  direct.epilogue.scale = layer.at<float>(layer.scale_offset);
  return direct;
}

Index scratch_of(const Machine& machine, const LayerRun& run) {
  Index bytes = 0;
  with_algorithms_job(machine, run, [&](const Job& job) { bytes = job.scratch_bytes(); });
  return bytes;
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

void with_layer_job(const Machine& machine, const LayerRun& run, JobVisitor visit) {
  if (run.goes_direct) return with_algorithms_job(machine, direct_run(run), visit);
  with_algorithms_job(machine, run, visit);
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
