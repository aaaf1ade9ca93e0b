// Packs a dense layer's weights as blocks of codes, through its format's codec, and back again.
#include <cstring>

#include "kernels/ops/weight_formats.h"
#include "kernels/tables/code_fields.h"

namespace lw {
namespace {

void read_block(const Layer& layer, const LayerSource& source, const WeightFormat& format,
                Index output, Index index, Index blocks, WeightBlock& block) {
  const Index size = layer.layout.block_size;
  if (source.format == LW_WEIGHTS_F32) {
    const Range terms = piece(index, size, layer.input_channels);
    const float* from = static_cast<const float*>(source.weights) + output * source.output_stride +
                        terms.first * source.input_stride;
    float weights[kMaxBlockSize];
    for (Index k = 0; k < size; ++k)
      weights[k] = k < terms.count ? from[k * source.input_stride] : 0;
    return format.quantize(weights, layer.layout, block);
  }
  const Index place = output * blocks + index;
  const Index bytes = format.has_scale_arrays ? format.block_bytes(size) : format.bytes;
  format.codec->read(static_cast<const uint8_t*>(source.weights) + place * bytes, size, block);
  if (!format.has_scale_arrays) return;
  std::memcpy(block.scale, &source.weight_scales[place], sizeof(float));
  if (source.weight_zero_points == nullptr) return;
  block.zero_point =
      format.zero_points_per_byte() == 1
          ? source.weight_zero_points[place]
          : nibble_at(source.weight_zero_points, output * round_up(blocks, 2) + index);
}

// Calls move(the block's bytes, their offset in the header, count) for each part of a column's.
// Returns the header's size.
Index map_header(const WeightLayout& layout, WeightBlock& block, Index column, auto move) {
  Index row = 0;
  const auto next = [&](uint8_t* bytes, Index count) {
    move(bytes, row * kPanel + column * count, count);
    row += count;
  };
  layout.scale_bytes == 2 ? next(block.scale, 2) : next(block.scale, 4);
  if (layout.zero_point_bytes != 0) next(&block.zero_point, 1);
  if (traits_of(layout).has_minima) next(block.minimum, 2);
  if (traits_of(layout).sub_block_size > 0) {
    for (uint8_t& byte : block.sub_blocks) next(&byte, 1);
  }
  return row * kPanel;
}

constexpr uint32_t mask_of(const CodeField& field) {
  return ((1U << field.width) - 1) * 0x01010101U;
}

template <int kBits>
void pack_codes(const uint8_t* codes, Index size, uint8_t* column) {
  for (Index k = 0; k < size; k += kBlockDepth) {
    uint32_t steps[kGroupSteps];
    uint32_t lines[kBits] = {};
    std::memcpy(steps, codes + k, sizeof steps);
#pragma GCC unroll 12
    for (int i = 0; i < kCodeFields<kBits>.count; ++i) {
      const CodeField& field = kCodeFields<kBits>.at[i];
      lines[field.line] |= (steps[field.step] >> field.to & mask_of(field)) << field.from;
    }
    for (const uint32_t dword : lines) {
      std::memcpy(column, &dword, sizeof dword);
      column += kLineBytes;
    }
  }
}

struct CodePacking {
  void (*pack)(const uint8_t* codes, Index size, uint8_t* column);
  const CodeFields& fields;
};

CodePacking packing_of(const WeightLayout& layout) {
  switch (traits_of(layout).bits) {
    case 4: return {pack_codes<4>, kCodeFields<4>};
    case 5: return {pack_codes<5>, kCodeFields<5>};
    case 6: return {pack_codes<6>, kCodeFields<6>};
    default: return {pack_codes<8>, kCodeFields<8>};
  }
}

void unpack_codes(const WeightLayout& layout, const uint8_t* column, uint8_t* codes) {
  const CodeFields& fields = packing_of(layout).fields;
  for (Index k = 0; k < layout.block_size; k += kBlockDepth) {
    uint32_t steps[kGroupSteps] = {};
    for (const CodeField& field : std::span(fields.at, fields.count)) {
      uint32_t dword = 0;
      std::memcpy(&dword, column + field.line * kLineBytes, sizeof dword);
      steps[field.step] |= (dword >> field.from & mask_of(field)) << field.to;
    }
    std::memcpy(codes + k, steps, sizeof steps);
    column += traits_of(layout).bits * kLineBytes;
  }
}

}  // namespace

void pack_blocks(const Layer& layer, const LayerSource& source, std::byte* memory) {
  const WeightFormat& format = *format_of(layer);
  const WeightLayout layout = layer.layout;
  const auto pack = packing_of(layout).pack;
  const Index blocks = divide_up(layer.input_channels, layout.block_size);
  const Index block_bytes = panel_bytes(layout, layout.block_size);
  auto* target = reinterpret_cast<uint8_t*>(memory + layer.weights_offset);
  const auto put = [&](const uint8_t* bytes, Index offset, Index count) {
    std::memcpy(target + offset, bytes, count);
  };
  WeightBlock block;
  for (Index panel = 0; panel * kPanel < layer.output_channels; ++panel) {
    const Range outputs = piece(panel, kPanel, layer.output_channels);
    for (Index index = 0; index < blocks; ++index, target += block_bytes) {
      for (Index j = 0; j < outputs.count; ++j) {
        read_block(layer, source, format, outputs.first + j, index, blocks, block);
        uint8_t* lines = target + map_header(layout, block, j, put);
        pack(block.codes, layout.block_size, lines + j * kDotDepth);
      }
    }
  }
}

void unpack_blocks(const Layer& layer, uint8_t* target) {
  const WeightFormat& format = *format_of(layer);
  const WeightLayout& layout = layer.layout;
  WeightBlock block;
  for (Index output = 0; output < layer.output_channels; ++output) {
    const Index j = output % kPanel;
    const uint8_t* panel =
        layer.at<uint8_t>(layer.weights_offset) + output / kPanel * layer.panel_stride();
    for (Index k = 0; k < layer.input_channels; k += layout.block_size, target += format.bytes) {
      const uint8_t* source = panel + panel_bytes(layout, k);
      const auto get = [&](uint8_t* bytes, Index offset, Index count) {
        std::memcpy(bytes, source + offset, count);
      };
      unpack_codes(layout, source + map_header(layout, block, j, get) + j * kDotDepth, block.codes);
      format.codec->write(block, target);
    }
  }
}

}  // namespace lw
