#include "kernels/ops/quantized/output_stage.h"

#include <cstring>

#include "kernels/ops/epilogue.h"

namespace lw {

Outputs outputs_of(const LayerRun& run) {
  const Layer& layer = run.layer;
  return {run.output,
          run.output_stride,
          layer.output,
          run.residual,
          layer.residual,
          run.epilogue,
          folds_output_scale(layer.output, layer.activation),
          run.is_recoded ? 0 : layer.output_channels};
}

OutputStage::OutputStage(const ConvertKernels& kernels, const Outputs& outputs)
    : kernels_(kernels), outputs_(outputs) {
  if (!is_byte(outputs.encoding)) return;
  const Rounding whole = rounding_ = rounding_of(outputs.encoding);
  if (!outputs.is_folded) return;
  unit_ = outputs.encoding.scale;
  rounding_ = clamped_rounding(outputs.encoding, outputs.epilogue);
  const auto to_byte = [&](float x) { return static_cast<uint8_t>(round_to_even(x) - whole.low); };
  bytes_.offset = to_byte(0);
  bytes_.low = to_byte(rounding_.low);
  bytes_.high = to_byte(rounding_.high);
  bytes_.flip = whole.is_signed ? 0x80 : 0;
  if (outputs.scaled_columns == 0) return;
  const auto largest = [&](const float* array) {
    const FloatRange range = kernels.find_range(array, outputs.scaled_columns);
    return std::max(range.below, range.above);
  };
  bytes_.only_scales = largest(outputs.epilogue.bias) == 0 &&
                       largest(outputs.epilogue.scale) <= std::bit_cast<uint32_t>(0.5F);
}

Output OutputStage::floats_at(const OutputPlace& place) const {
  Output output{{static_cast<float*>(outputs_.data) + place.row * outputs_.stride + place.column,
                 outputs_.stride, place.row_table},
                shifted(outputs_.epilogue, place.row, place.column)};
  output.epilogue.scale = place.scale;
  output.epilogue.bias = place.bias;
  return output;
}

ByteOutput OutputStage::bytes_at(const OutputPlace& place) const {
  ByteOutput output = bytes_;
  output.rows = {static_cast<uint8_t*>(outputs_.data) + place.row * outputs_.stride + place.column,
                 outputs_.stride, place.row_table};
  output.scale = place.scale;
  output.bias = place.bias;
  return output;
}

bool OutputStage::is_fused_into(const MacroKernel& kernel) const {
  return outputs_.encoding.type == LW_TYPE_F32 ? kernel.writes_floats
                                               : kernel.writes_bytes && requantizes();
}

void OutputStage::run_fused(const MacroKernel& kernel, QuantizedBlock& args,
                            const OutputPlace& place) const {
  if (requantizes()) {
    const ByteOutput bytes = bytes_at(place);
    args.int8.bytes = &bytes;
    kernel.multiply(args);
  } else {
    const Output floats = floats_at(place);
    args.int8.floats = &floats;
    args.int8.row_scales = place.row_scales;
    kernel.multiply(args);
  }
  args.int8.bytes = nullptr;
  args.int8.floats = nullptr;
}

void OutputStage::write_floats(const SumRows& sums, const OutputPlace& place) const {
  kernels_.finish_floats(sums, floats_at(place));
}

void OutputStage::write_integers(const SumRows& sums, const OutputPlace& place,
                                 float* spare) const {
  if (requantizes()) return kernels_.requantize(sums, bytes_at(place));
  if (outputs_.encoding.type == LW_TYPE_F32)
    return kernels_.finish_integers(sums, place.row_scales, floats_at(place));
  for (Index i = 0; i < sums.rows; ++i) {
    const Index row = place.row_table == nullptr ? place.row + i : place.row_table[i];
    const SumRows one{1, sums.columns, static_cast<int32_t*>(sums.start) + i * sums.stride, 0};
    if (is_byte(outputs_.encoding)) {
      quantize_row(one, row, place, spare);
    } else {
      std::memcpy(static_cast<int32_t*>(outputs_.data) + row * outputs_.stride + place.column,
                  one.start, sums.columns * sizeof(int32_t));
    }
  }
}

// Only huge inputs come here. The unit goes in last, when the weights' scales have had their say.
void OutputStage::write_in_units(const SumRows& sums, OutputPlace place, const float* units) const {
  for (Index i = 0; i < sums.rows; ++i) {
    float* row = static_cast<float*>(sums.start) + i * sums.stride;
    const SumRows one{1, sums.columns, row, 0};
    const Output scaled{{row, 0}, {.scale = place.scale}};
    place.row_scales == nullptr ? kernels_.finish_floats(one, scaled)
                                : kernels_.finish_integers(one, place.row_scales + i, scaled);
    for (Index j = 0; j < sums.columns; ++j) row[j] *= units[i];
  }
  place.scale = nullptr;
  write_floats(sums, place);
}

// By way of floats, for a residual or an activation other than a clamp.
void OutputStage::quantize_row(const SumRows& sums, Index row, const OutputPlace& place,
                               float* spare) const {
  Output floats{{static_cast<float*>(sums.start), 0}, outputs_.epilogue};
  Epilogue& epilogue = floats.epilogue;
  epilogue.scale = place.scale;
  epilogue.bias = place.bias;
  epilogue.clamps = epilogue.clamps && !outputs_.is_folded;
  if (outputs_.residual != nullptr) {
    const uint8_t* residual = static_cast<const uint8_t*>(outputs_.residual) +
                              row * epilogue.residual_stride + place.column;
    kernels_.dequantize(residual, sums.columns, outputs_.residual_encoding.scale / unit_,
                        rounding_of(outputs_.residual_encoding), spare);
    epilogue.residual = spare;
  }
  kernels_.finish_integers(sums, nullptr, floats);
  kernels_.quantize(floats.rows.start, sums.columns, outputs_.encoding.scale / unit_, rounding_,
                    static_cast<uint8_t*>(outputs_.data) + row * outputs_.stride + place.column);
}

}  // namespace lw
