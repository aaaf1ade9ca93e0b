// Packs a dense layer's weights as blocks of codes, through its format's codec.
#include <cstring>

#include "kernels/ops/weight_formats.h"

namespace lw {
namespace {

void read_block(const Layer& layer, const LayerSource& source, const WeightFormat& format,
                Index output, Index index, WeightBlock& block) {
  const Index size = layer.layout.block_size;
  if (source.format == LW_WEIGHTS_F32) {
    const Range terms = piece(index, size, layer.input_channels);
    const float* from = static_cast<const float*>(source.weights) + output * source.output_stride +
                        terms.first * source.input_stride;
    float weights[kMaxBlockSize];
    for (Index k = 0; k < size; ++k)
      weights[k] = k < terms.count ? from[k * source.input_stride] : 0;
    return format.codec.quantize(weights, layer.layout, block);
  }
  const Index blocks = divide_up(layer.input_channels, size);
  const Index place = output * blocks + index;
  format.codec.read(static_cast<const uint8_t*>(source.weights) + place * format.block_bytes(size),
                    size, block);
  if (!format.has_scale_arrays) return;
  std::memcpy(block.scale, &source.weight_scales[place], sizeof(float));
  if (source.weight_zero_points == nullptr) return;
  block.zero_point =
      format.zero_points_per_byte() == 1
          ? source.weight_zero_points[place]
          : nibble_at(source.weight_zero_points, output * round_up(blocks, 2) + index);
}

}  // namespace

void pack_blocks(const Layer& layer, const LayerSource& source, std::byte* memory) {
  const WeightFormat& format = *format_of(layer);
  const WeightLayout& layout = layer.layout;
  auto* target = reinterpret_cast<uint8_t*>(memory + layer.weights_offset);
  WeightBlock block;
  for (Index panel = 0; panel * kPanel < layer.output_channels; ++panel) {
    const Range outputs = piece(panel, kPanel, layer.output_channels);
    for (Index index = 0; index * layout.block_size < layer.input_channels; ++index) {
      for (Index j = 0; j < outputs.count; ++j) {
        read_block(layer, source, format, outputs.first + j, index, block);
        std::memcpy(target + j * layout.scale_bytes, block.scale, layout.scale_bytes);
        if (layout.zero_point_bytes != 0)
          target[kPanel * layout.scale_bytes + j] = block.zero_point;
        format.codec.write(block, layout.block_size, target + header_bytes(layout) + j * kDotDepth);
      }
      target += panel_bytes(layout, layout.block_size);
    }
  }
}

}  // namespace lw
