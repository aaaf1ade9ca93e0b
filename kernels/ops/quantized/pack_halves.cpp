// Packs a dense layer's weights as 16-bit floats, and back again.
#include <cstring>

#include "kernels/ops/layer_source.h"
#include "kernels/ops/quantized/half.h"

namespace lw {
namespace {

Index offset_in_panel(const Layer& layer, Index k, Index column) {
  const bool is_f16 = layer.layout.type == WeightType::kF16;
  return (is_f16 ? k * kPanel + column : (k / 2 * kPanel + column) * 2 + k % 2) * 2;
}

void pack_panel(const Layer& layer, const LayerSource& source, Range outputs, uint8_t* panel) {
  const bool is_f16 = layer.layout.type == WeightType::kF16;
  const auto half_at = [&](Index element) {
    if (source.format != LW_WEIGHTS_F32)
      return static_cast<const uint16_t*>(source.weights)[element];
    const float weight = static_cast<const float*>(source.weights)[element];
    return is_f16 ? to_f16(weight) : to_bf16(weight);
  };
  for (Index k = 0; k < layer.input_channels; ++k) {
    for (Index j = 0; j < outputs.count; ++j) {
      const uint16_t half =
          half_at((outputs.first + j) * source.output_stride + k * source.input_stride);
      std::memcpy(panel + offset_in_panel(layer, k, j), &half, sizeof half);
    }
  }
}

}  // namespace

void pack_halves(const Layer& layer, const LayerSource& source, std::byte* memory) {
  auto* panel = reinterpret_cast<uint8_t*>(memory + layer.weights_offset);
  for (Index i = 0; i * kPanel < layer.output_channels; ++i, panel += layer.panel_stride())
    pack_panel(layer, source, piece(i, kPanel, layer.output_channels), panel);
}

void unpack_halves(const Layer& layer, uint8_t* target) {
  for (Index output = 0; output < layer.output_channels; ++output) {
    const uint8_t* panel =
        layer.at<uint8_t>(layer.weights_offset) + output / kPanel * layer.panel_stride();
    for (Index k = 0; k < layer.input_channels; ++k, target += 2)
      std::memcpy(target, panel + offset_in_panel(layer, k, output % kPanel), 2);
  }
}

}  // namespace lw
