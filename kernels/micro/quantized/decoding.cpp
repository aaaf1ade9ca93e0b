// Weights that become f32 in registers: to be multiplied at once by a few rows, or stored as a
// panel for the f32 tiles.
#define LW_MAY_STAY_ROLLED
#include "kernels/tables/decoding.h"
#include "kernels/micro/quantized/block_header.h"
#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/micro/quantized/packed_blocks.h"
#include "kernels/micro/quantized/weight_decoders.h"

LW_TIER_BEGIN

template <WeightType kType, int kVectors>
class Decoder {
 public:
  static constexpr bool kHasBlocks = kTraitsOf<kType>.has_blocks;
  static constexpr int kLineTerms = 32 / kTraitsOf<kType>.bits;

  LW_INLINE Decoder() {}

  // For each k in turn, calls sink.next(k) and then sink.take(j, weights) for each vector.
  template <class Tile, class Sink>
  LW_INLINE void walk(Tile& tile, Sink& sink) {
    const BlockHeader header(tile.args.layout);
    const Index depth = tile.args.depth;
    const Index block = kHasBlocks ? tile.args.layout.block_size : depth;
    for (Index k = 0; k < depth;) {
      if constexpr (kHasBlocks) start_block(header, tile);
      const Index end = smaller(depth, k + block);
      for (; k + kLineTerms <= end; k += kLineTerms, tile.skip(kLineBytes)) {
        if ((k & (4 * kLineTerms - 1)) == 0) tile.template look_ahead<kHasBlocks>();
        LW_UNROLL
        for (int term = 0; term < kLineTerms; ++term) add_term(tile, sink, k, term);
      }
      for (Index term = 0; term < end - k; ++term) add_term(tile, sink, k, term);
      k = end;
    }
  }

 private:
  template <class Tile, class Sink>
  LW_INLINE void add_term(const Tile& tile, Sink& sink, Index k, Index term) const {
    sink.next(k + term);
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) sink.take(j, weights(tile, j, term));
  }

  template <class Tile>
  LW_INLINE void start_block(const BlockHeader& header, Tile& tile) {
    header.read_scales(tile, 0, scales_);
    using Codes = WeightDecoder<kType>;
    constexpr float kUsual = 1 << (kTraitsOf<kType>.bits - 1);
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      low_zeros_[j] = splat(Codes::kLowBias + kUsual);
      high_zeros_[j] = splat(Codes::kHighBias + kUsual);
    }
    if (__builtin_expect(header.has_zero_points(), 0)) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const F32 zero_point = to_float(header.zero_points(tile, 0, j));
        low_zeros_[j] = zero_point + splat(Codes::kLowBias);
        high_zeros_[j] = zero_point + splat(Codes::kHighBias);
      }
    }
    tile.skip(header.bytes());
  }

  template <class Tile>
  LW_INLINE F32 weights(const Tile& tile, int j, Index term) const {
    const F32 value = WeightDecoder<kType>::value(tile, j, term);
    return kHasBlocks ? (value - (term < 4 ? low_zeros_[j] : high_zeros_[j])) * scales_[j] : value;
  }

  F32 scales_[kVectors];
  F32 low_zeros_[kVectors], high_zeros_[kVectors];  // Zero points, with the biases.
};

template <int kRows, int kVectors>
struct Multiplier {
  LW_INLINE explicit Multiplier(const uint8_t* const* rows) : a(rows) {}

  LW_INLINE void next(Index k) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) inputs[i] = splat(read<float>(a[i] + k * sizeof(float)));
  }
  LW_INLINE void take(int j, F32 weights) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) add_product(sums.at[i][j], inputs[i], weights);
  }

  const uint8_t* const* a;
  F32 inputs[kRows];
  Sums<kRows, kVectors> sums;
};

template <WeightType kType>
struct DecodingTile : DecodingShapes<kTraitsOf<kType>.has_blocks> {
  static constexpr Index kTermsPerFetch = 4 * Decoder<kType, 1>::kLineTerms;

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 bits[kRows][kVectors];
    Multiplier<kRows, kVectors> multiplier(tile.a);
    tile.start(bits);
    LW_FOR_TILE(i, j) multiplier.sums.at[i][j] = view<F32>(bits[i][j]);
    Decoder<kType, kVectors>().walk(tile, multiplier);
    LW_FOR_TILE(i, j) bits[i][j] = view<U32>(multiplier.sums.at[i][j]);
    tile.end(bits);
  }
};

struct PanelWriter {
  LW_INLINE void next(Index k) { row = panel + k * kPanel; }
  LW_INLINE void take(int j, F32 weights) const { store(weights, row + j * kLanes); }

  float* panel;
  float* row;
};

template <WeightType kType>
void decode(const uint8_t* panel, const WeightLayout& layout, Index depth, float* target) {
  QuantizedBlock args{};
  args.depth = depth;
  args.b = panel;
  args.layout = layout;
  QuantizedTile<1, 1> tile(args, 0, 0, {address_of(panel) + kPanelBytesAhead, 5 * kLineBytes});
  PanelWriter writer{target, target};
  Decoder<kType, kPanelVectors>().walk(tile, writer);
}

// One group of one vector of columns. Each scale times a code is exact.
__attribute__((noinline)) void decode_group(const U32 (&codes)[kGroupSteps], const F32 (&scales)[2],
                                            F32 zero_point, F32 minimum, Index terms,
                                            float* target) {
  for (Index k = 0; k < terms; ++k) {
    const U32 code = codes[k / kDotDepth] >> static_cast<int>(k % kDotDepth * 8) & 0xFF;
    store(mul_add(to_float(code) - zero_point, scales[2 * k / kBlockDepth], minimum),
          target + k * kPanel);
  }
}

template <WeightType kType>
void decode_blocks(const uint8_t* panel, const WeightLayout& layout, Index depth, float* target) {
  using Blocks = PackedBlocks<kType, kPanelVectors>;
  constexpr bool kHasMinima = Blocks::kTraits.has_minima;
  if (depth == 0) return;  // There is no header to read.
  Blocks blocks({panel, 0, 1, layout, 0, 1}, 0);
  for (Index k = 0; k < depth; k += kBlockDepth, blocks.end_group()) {
    blocks.start_group();
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      U32 codes[kGroupSteps];
      blocks.all_codes(j, codes);
      // Adding -0 changes nothing.
      decode_group(codes, {blocks.scale(j, 0), blocks.scale(j, 1)},
                   splat(kHasMinima ? 0 : Blocks::kZeroPoint),
                   kHasMinima ? blocks.minimum(j) : splat(-0.0F), smaller(kBlockDepth, depth - k),
                   target + k * kPanel + j * kLanes);
    }
  }
}

template <int kIndex = 0>
constexpr DecodingKernels for_each_type(DecodingKernels kernels = {}) {
  constexpr auto kType = static_cast<WeightType>(kIndex);
  if constexpr (kTraitsOf<kType>.block_size > 0) {
    kernels.decode[kIndex] = decode_blocks<kType>;
  } else if constexpr (kTraitsOf<kType>.is_decoded) {
    kernels.gemm[kIndex] = macro_kernel_of<DecodingTile<kType>>(1);
    kernels.decode[kIndex] = decode<kType>;
  }
  if constexpr (kIndex + 1 < kWeightTypeCount) return for_each_type<kIndex + 1>(kernels);
  return kernels;
}

LW_TIER_END

namespace lw {

extern constinit const DecodingKernels LW_TIER_SYMBOL(decoding) = for_each_type();

}  // namespace lw
