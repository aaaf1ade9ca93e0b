// Blocks of 4-bit or 8-bit weights times blocks of 8-bit inputs.
//
// The integer sums of one block are in registers. The float sums are too where there is room, and
// otherwise stay in memory, since they are touched only once a block.
#include "kernels/tables/blockwise.h"
#include "kernels/micro/quantized/block_header.h"
#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/micro/quantized/weight_decoders.h"

LW_TIER_BEGIN

template <WeightType kType>
struct BlockwiseTile : BlockwiseShapes {
  static constexpr int kBits = kTraitsOf<kType>.bits;
  static constexpr Index kTermsPerFetch = kBlockDepth;
  static constexpr Index kCodeBytes = kBlockDepth * kPanel * kBits / 8;
  static constexpr uint8_t kFlip = kBits == 8 ? kByteCodeFlip : 0;
  static constexpr uint32_t kUsualZeroPoint = (1 << (kBits - 1)) ^ kFlip;

  template <class Tile>
  struct Terms {
    static constexpr bool kMayHoldWeights = true;

    template <int kStep>
    LW_INLINE U32 weights(int j) const {
      return WeightDecoder<kType>::template dwords<kStep>(tile, j, shift);
    }

    template <int kStep>
    static LW_INLINE void add(CodeSum& sum, const BlockDwords& a, U32 codes) {
      add_code_products<kStep>(sum, a, codes);
    }

    template <int kStep, int kSteps>
    LW_INLINE void advance() {
      if (kStep + 1 == kSteps) tile.skip(kCodeBytes / 2);
    }

    Tile tile;
    int shift;
  };

  template <class Sum, int kRows, int kVectors, class Tile>
  static LW_INLINE void add_block(Sum (&sums)[kRows][kVectors], const Tile& tile, Index input,
                                  int shift) {
    Terms<Tile> terms{tile, shift};
    // Only a large tile gains from having the whole block unrolled.
    constexpr Index kUnrolledDepth =
        kHasDots && kVectorIsPanel && kRows > 1 ? kBlockDepth : 4 * kDotDepth;
    for (Index k = input; k != input + kBlockDepth; k = opaque(k + kUnrolledDepth)) {
      LW_UNROLL
      for (Index done = 0; done < kUnrolledDepth; done += 4 * kDotDepth) {
        BlockDwords a[kRows];
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) a[i] = load_block_dwords(tile.a[i] + k + done);
        add_steps<4>(sums, a, terms);
      }
      if (kUnrolledDepth == kBlockDepth) break;
    }
  }

  static LW_INLINE const InputBlock& block_at(const uint8_t* place) {
    return *reinterpret_cast<const InputBlock*>(place);
  }
  static LW_INLINE U32 negated_sum_at(const uint8_t* place) {
    return pinned(splat_bits(static_cast<uint32_t>(block_at(place).negated_sum)));
  }

  // The sums of inputs times codes less the usual zero point, whose share they start from.
  template <int kRows, int kVectors, class Tile, class Sum = CodeSum>
  static LW_INLINE void sum_codes(U32 (&totals)[kRows][kVectors], const Tile& tile, Index input) {
    Sum sums[kRows][kVectors];
    if constexpr (kHasDots) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const U32 initial = negated_sum_at(tile.a[i] + input) * kUsualZeroPoint;
        LW_UNROLL
        for (Sum& sum : sums[i]) sum = start_dots(initial);
      }
      add_block(sums, tile, input, 0);
      LW_FOR_TILE(i, j) totals[i][j] = end_codes(sums[i][j]);
    } else {
      LW_FOR_TILE(i, j) totals[i][j] = U32{};
      int shift = kBits > kCodeBits ? opaque(4) : 0;
      do {
        LW_FOR_TILE(i, j) sums[i][j] = Sum{};
        add_block(sums, tile, input, shift);
        LW_FOR_TILE(i, j) totals[i][j] = (totals[i][j] << 4) + end_codes(sums[i][j]);
      } while ((shift -= 4) >= 0);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const U32 share = negated_sum_at(tile.a[i] + input) * kUsualZeroPoint;
        LW_UNROLL
        for (U32& total : totals[i]) total += share;
      }
    }
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    const BlockHeader header(tile.args.layout);
    const Index block_mask = tile.args.layout.block_size - 1;
    const Index depth = tile.args.depth;
    const Index sums_stride = tile.args.sums_stride;
    constexpr bool kHoldsFloats = kHasDots && 2 * kRows * kVectors + 8 <= kRegisters;
    U32 totals[kRows][kVectors];
    U32 floats[kRows][kVectors];
    tile.start(floats);
    if (!kHoldsFloats) tile.end(floats);
    uint32_t* sums[kRows];
    tile.find_sums(sums);

    Index to_header = 0;
    for (Index k = 0, input = 0; k < depth; k += kBlockDepth, input += sizeof(InputBlock)) {
      if ((k & block_mask) == 0) {
        to_header = -header.bytes();
        tile.skip(header.bytes());
      }
      tile.look_ahead();
      sum_codes(totals, tile, input);
      if (__builtin_expect(header.has_zero_points(), 0)) {
        LW_FOR_TILE(i, j) {
          totals[i][j] += (header.zero_points(tile, to_header, j) - (1U << (kBits - 1))) *
                          negated_sum_at(tile.a[i] + input);
        }
      }
      F32 scales[kVectors];
      header.read_scales(tile, to_header, scales);
      auto* sum = reinterpret_cast<float*>(sums[0]);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i, sum = opaque(sum + sums_stride)) {
        const F32 scale = splat(block_at(tile.a[i] + input).scale);
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          const F32 before = kHoldsFloats ? view<F32>(floats[i][j]) : load(sum + j * kLanes);
          const F32 after = mul_add(to_float(totals[i][j]) * scale, scales[j], before);
          kHoldsFloats ? void(floats[i][j] = view<U32>(after)) : store(after, sum + j * kLanes);
        }
      }
      tile.skip(kCodeBytes);
      to_header -= kCodeBytes;
    }
    if (kHoldsFloats) tile.end(floats);
  }
};

template <int kIndex = 0>
constexpr BlockwiseKernels for_each_type(BlockwiseKernels kernels = {}) {
  constexpr auto kType = static_cast<WeightType>(kIndex);
  if constexpr (kTraitsOf<kType>.has_blocks)
    kernels.gemm[kIndex] = macro_kernel_of<BlockwiseTile<kType>>(kBlockDepth);
  if constexpr (kIndex + 1 < kWeightTypeCount) return for_each_type<kIndex + 1>(kernels);
  return kernels;
}

LW_TIER_END

namespace lw {

extern constinit const BlockwiseKernels LW_TIER_SYMBOL(blockwise) = for_each_type();

}  // namespace lw
