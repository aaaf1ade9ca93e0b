// Packs a dense layer's weights as 16-bit floats, or as blocks of codes.
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/ops/pack.h"

namespace lw {
namespace {

// Drops the low `count` bits, rounding to even.
uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return static_cast<uint16_t>(std::isnan(x) ? bits >> 16 | 0x40 : round_off(bits, 16));
}

uint16_t to_f16(float x) {
  const float size = std::abs(x);
  uint32_t bits = 0x7E00;
  if (size < 0x1p-14F) {
    // In [0.5, 1), a float's last place is a subnormal f16's.
    bits = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else if (!std::isnan(x)) {
    bits = std::min(round_off(std::bit_cast<uint32_t>(size) - ((127 - 15) << 23), 13), 0x7C00U);
  }
  return static_cast<uint16_t>(bits | (std::signbit(x) ? 0x8000 : 0));
}

void pack_halves(const Layer& layer, const LayerSource& source, Range outputs, uint8_t* panel) {
  const bool is_f16 = layer.coding.code == Code::kF16;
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
      const Index place = is_f16 ? k * kPanel + j : (k / 2 * kPanel + j) * 2 + k % 2;
      std::memcpy(panel + place * sizeof half, &half, sizeof half);
    }
  }
}

// One block of one output.
struct CodedBlock {
  uint8_t scale[sizeof(float)];
  uint8_t zero_point = 8;
  uint8_t codes[kMaxBlockSize];
};

// As GGUF's own quantisers do, so that both give the same blocks.
void quantize_block(const Coding& coding, const float* weights, Index stride, Index count,
                    CodedBlock& block) {
  float extreme = 0;
  for (Index k = 0; k < count; ++k) {
    if (std::abs(weights[k * stride]) > std::abs(extreme)) extreme = weights[k * stride];
  }
  const bool are_nibbles = coding.code == Code::kNibbles;
  const float scale = are_nibbles ? extreme / -8 : std::abs(extreme) / 127;
  const float factor = std::isnormal(scale) ? 1 / scale : 0;
  for (Index k = 0; k < coding.block_size; ++k) {
    const float x = k < count ? weights[k * stride] * factor : 0;
    block.codes[k] =
        static_cast<uint8_t>(are_nibbles ? std::min(x + 8.5F, 15.0F) : std::round(x) + 128);
  }
  const uint16_t half = to_f16(scale);
  coding.scale_bytes == 2 ? std::memcpy(block.scale, &half, 2)
                          : std::memcpy(block.scale, &scale, 4);
}

void read_block(const Layer& layer, const LayerSource& source, Index output, Index index,
                CodedBlock& block) {
  const Index size = layer.coding.block_size;
  if (source.format == LW_WEIGHTS_F32) {
    const Range terms = piece(index, size, layer.input_channels);
    const float* weights = static_cast<const float*>(source.weights) +
                           output * source.output_stride + terms.first * source.input_stride;
    return quantize_block(layer.coding, weights, source.input_stride, terms.count, block);
  }
  const Index blocks = divide_up(layer.input_channels, size);
  const uint8_t* bytes = static_cast<const uint8_t*>(source.weights) +
                         (output * blocks + index) * source_block_bytes(source.format, size);
  const auto nibble = [](const uint8_t* from, Index i) {
    return static_cast<uint8_t>(from[i / 2] >> (i % 2 * 4) & 0x0F);
  };
  if (source.format == LW_WEIGHTS_NBITS4) {
    std::memcpy(block.scale, &source.weight_scales[output * blocks + index], sizeof(float));
    if (source.weight_zero_points != nullptr)
      block.zero_point = nibble(source.weight_zero_points, output * round_up(blocks, 2) + index);
    for (Index k = 0; k < size; ++k) block.codes[k] = nibble(bytes, k);
    return;
  }
  std::memcpy(block.scale, bytes, 2);
  for (Index k = 0; k < kBlockDepth; ++k) {
    block.codes[k] = source.format == LW_WEIGHTS_Q8_0 ? bytes[2 + k] ^ 0x80
                                                      : nibble(bytes + 2, k % 16 * 2 + k / 16);
  }
}

void write_block(const Coding& coding, const CodedBlock& block, Index column, uint8_t* target) {
  std::memcpy(target + column * coding.scale_bytes, block.scale, coding.scale_bytes);
  if (coding.zero_point_bytes != 0) target[kPanel * coding.scale_bytes + column] = block.zero_point;
  const bool are_nibbles = coding.code == Code::kNibbles;
  uint8_t* word = target + header_bytes(coding) + column * kQuad;
  for (Index k = 0; k < coding.block_size; k += are_nibbles ? 8 : 4, word += kLineBytes) {
    for (Index t = 0; t < kQuad; ++t)
      word[t] = block.codes[k + t] | (are_nibbles ? block.codes[k + kQuad + t] << 4 : 0);
  }
}

void pack_blocks(const Layer& layer, const LayerSource& source, Range outputs, uint8_t* panel) {
  const Coding& coding = layer.coding;
  CodedBlock block;
  for (Index index = 0; index < divide_up(layer.input_channels, coding.block_size); ++index) {
    for (Index j = 0; j < outputs.count; ++j) {
      read_block(layer, source, outputs.first + j, index, block);
      write_block(coding, block, j, panel);
    }
    panel += panel_bytes(coding, coding.block_size);
  }
}

}  // namespace

void pack_coded(const Layer& layer, const LayerSource& source, uint8_t* target) {
  const auto pack_panel = layer.coding.block_size == 0 ? pack_halves : pack_blocks;
  for (Index panel = 0; panel < divide_up(layer.output_channels, kPanel); ++panel) {
    pack_panel(layer, source, piece(panel, kPanel, layer.output_channels),
               target + panel * layer.panel_stride());
  }
}

}  // namespace lw
