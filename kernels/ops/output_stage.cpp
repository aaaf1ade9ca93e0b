#include "kernels/ops/output_stage.h"

#include <cstring>

namespace lw {
namespace {

// Works in units of the output's scale if that has been folded, and in real numbers otherwise.
void write_bytes(const ConvertKernels& kernels, const Outputs& outputs, const FinishedSums& sums,
                 Block& block, float* spare) {
  uint8_t* output =
      static_cast<uint8_t*>(outputs.data) + sums.rows.first * outputs.stride + sums.columns.first;
  const float unit = outputs.is_folded ? outputs.encoding.scale : 1;
  Rounding rounding = rounding_of(outputs.encoding);
  if (outputs.is_folded && block.epilogue.clamps) {
    const auto bound = [&, whole = rounding](int side) {
      return std::clamp(block.epilogue.parameters[side] / unit, whole.low, whole.high);
    };
    rounding.low = bound(0);
    rounding.high = bound(1);
    block.epilogue.clamps = false;
  }
  if (outputs.is_folded && outputs.residual == nullptr)
    return kernels.requantize(block, rounding, output);

  block.rows = 1;
  block.epilogue.residual = outputs.residual == nullptr ? nullptr : spare;
  for (Index row = sums.rows.first; row < sums.rows.end(); ++row) {
    if (outputs.residual != nullptr) {
      const uint8_t* residual = static_cast<const uint8_t*>(outputs.residual) +
                                row * block.epilogue.residual_stride + sums.columns.first;
      kernels.dequantize(residual, block.columns, outputs.residual_encoding.scale / unit,
                         rounding_of(outputs.residual_encoding), spare);
    }
    block.c = block.partial;
    kernels.finish_integers(block, nullptr);
    kernels.quantize(block.c, block.columns, outputs.encoding.scale / unit, rounding, output);
    block.partial += sums.stride;
    output += outputs.stride;
  }
}

}  // namespace

Outputs outputs_of(const LayerRun& run) {
  const Layer& layer = run.layer;
  return {run.output,
          run.output_stride,
          layer.output,
          run.residual,
          layer.residual,
          run.epilogue,
          folds_output_scale(layer.output, layer.activation)};
}

void write_outputs(const ConvertKernels& kernels, const Outputs& outputs, const FinishedSums& sums,
                   float* spare) {
  Block block;
  block.rows = sums.rows.count;
  block.columns = sums.columns.count;
  block.partial = static_cast<float*>(sums.data);
  block.partial_stride = sums.stride;
  block.c_stride = outputs.stride;
  block.epilogue = outputs.epilogue;
  block.epilogue.scale = sums.scale;
  block.epilogue.bias = sums.bias;
  if (is_byte(outputs.encoding)) return write_bytes(kernels, outputs, sums, block, spare);

  block.c =
      static_cast<float*>(outputs.data) + sums.rows.first * outputs.stride + sums.columns.first;
  if (outputs.encoding.type == LW_TYPE_S32) {
    for (Index i = 0; i < block.rows; ++i) {
      std::memcpy(block.c + i * block.c_stride, block.partial + i * sums.stride,
                  block.columns * sizeof(int32_t));
    }
    return;
  }
  if (block.epilogue.residual != nullptr)
    block.epilogue.residual +=
        sums.rows.first * block.epilogue.residual_stride + sums.columns.first;
  sums.are_integers ? kernels.finish_integers(block, sums.row_scales)
                    : kernels.finish_floats(block);
}

}  // namespace lw
