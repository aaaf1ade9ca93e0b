// One block of one output, on its way between a published format, floats and a panel.
#pragma once

#include "kernels/ops/quantized/encoding.h"

namespace lw {

// Its parts are as tables/weight_types.h packs them.
struct WeightBlock {
  uint8_t scale[sizeof(float)];
  uint8_t minimum[2];
  uint8_t zero_point = 8;
  uint8_t sub_blocks[kSubBlockBytes];
  uint8_t codes[kMaxBlockSize];
};

// From and to a format's own bytes, which hold `size` weights.
struct BlockCodec {
  void (*read)(const uint8_t* bytes, Index size, WeightBlock& block);
  void (*write)(const WeightBlock& block, uint8_t* bytes);  // Null if the scales lie elsewhere.
};

extern const BlockCodec kQ4_0Codec, kQ4_1Codec, kQ5_0Codec, kQ5_1Codec, kQ8_0Codec, kQ4_KCodec,
    kQ5_KCodec, kQ6_KCodec, kNbits4Codec, kNbits8Codec;

// From `layout.block_size` floats.
using QuantizeBlock = void (*)(const float* weights, const WeightLayout& layout,
                               WeightBlock& block);

// The largest magnitude becomes 127.
void quantize_by_magnitude(const float* weights, const WeightLayout& layout, WeightBlock& block);
// The weight of the largest magnitude becomes code 0.
void quantize_by_extreme(const float* weights, const WeightLayout& layout, WeightBlock& block);
// The codes span the weights.
void quantize_by_range(const float* weights, const WeightLayout& layout, WeightBlock& block);
// The last two, for each sub-block of a K-quant.
void quantize_sub_blocks_by_extreme(const float* weights, const WeightLayout& layout,
                                    WeightBlock& block);
void quantize_sub_blocks_by_range(const float* weights, const WeightLayout& layout,
                                  WeightBlock& block);

// The earlier of two is in the low half of their byte.
constexpr uint8_t nibble_at(const uint8_t* bytes, Index index) {
  return bytes[index / 2] >> (index % 2 * 4) & 0x0F;
}

}  // namespace lw
