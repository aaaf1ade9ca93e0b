// Blocks of 4-bit or 8-bit weights times blocks of 8-bit inputs.
//
// The integer sums of one block are in registers. The float sums stay in memory, since they are
// touched only once a block.
#include "kernels/micro/block_header.h"
#include "kernels/micro/strip.h"

LW_TIER_BEGIN

template <int kBits>
struct Blocks {
  static constexpr Index kTermsPerFetch = kBlockDepth;
  static constexpr Index kCodeBytes = kBlockDepth * kPanel * kBits / 8;
  static constexpr int kHeight = kHasDots ? (kLanes == kPanel ? 8 : 4) : kLanes == 4 ? 2 : 4;
  static constexpr uint8_t kFlip = kBits == 8 ? kByteCodeFlip : 0;

  static constexpr bool has_tile(int rows, int panels) {
    if (rows > 4 ? rows != kHeight : rows > kHeight) return false;
    const int widest = kLanes == kPanel ? (rows == 1 ? 4 : 2) : rows == 1 ? kLanes / 4 : 1;
    return panels == 1 || panels == widest;
  }

  template <class Tile>
  struct Terms {
    static constexpr bool kMayHoldWeights = true;

    // A line of nibbles holds two quads. Bytes that the CPU cannot take whole go as two nibbles, of
    // which `shift` picks one.
    template <int kStep>
    LW_INLINE U32 weights(int j) const {
      const U32 line = tile.line(j, kStep * kBits / 8);
      if (kBits == 8 && kCodeBits == 8) return line ^ splat_bytes(kFlip);
      return line >> (kBits == 8 ? shift : kStep % 2 * 4) & splat_bytes(0x0F);
    }

    template <int kStep>
    static LW_INLINE void add(CodeSum& sum, const BlockQuads& a, U32 codes) {
      add_code_products<kStep>(sum, a, codes);
    }

    template <int kStep, int kSteps>
    LW_INLINE void advance() {
      if (kStep + 1 == kSteps) tile.skip(kCodeBytes / 2);
    }

    Tile tile;
    int shift;
  };

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void sum_codes(U32 (&totals)[kRows][kVectors], const Tile& tile, Index input) {
    LW_FOR_TILE(i, j) totals[i][j] = U32{};
    int shift = kBits > kCodeBits ? opaque(4) : 0;
    do {
      CodeSum sums[kRows][kVectors];
      LW_FOR_TILE(i, j) sums[i][j] = CodeSum{};
      Index k = input;
      Terms<Tile> terms{tile, shift};
      do {
        BlockQuads a[kRows];
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) a[i] = load_block_quads(tile.a[i] + k);
        add_steps<4>(sums, a, terms);
        k = opaque(k + 4 * kQuad);
      } while (k != input + kBlockDepth);
      LW_FOR_TILE(i, j) totals[i][j] = (totals[i][j] << 4) + end_codes(sums[i][j]);
    } while ((shift -= 4) >= 0);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    constexpr float kUsualZeroPoint = (1 << (kBits - 1)) ^ kFlip;
    const BlockHeader header(tile.strip.coding);
    const Index block_mask = tile.strip.coding.block_size - 1;
    const Index depth = tile.strip.depth;
    const Index sums_stride = tile.strip.sums_stride;
    U32 totals[kRows][kVectors];
    tile.start(totals);
    tile.end(totals);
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
      F32 scales[kVectors];
      F32 zero_points[kVectors];
      header.read_into(tile, to_header, kUsualZeroPoint, scales, zero_points);
      auto* sum = reinterpret_cast<float*>(sums[0]);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i, sum = opaque(sum + sums_stride)) {
        const auto& block = *reinterpret_cast<const InputBlock*>(tile.a[i] + input);
        const F32 negated_sum = splat(block.negated_sum);
        const F32 scale = splat(block.scale);
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          // Exact, with or without FMA: these are whole numbers below 2^24.
          const F32 dot = mul_add(zero_points[j], negated_sum, to_float(totals[i][j]));
          store(mul_add(dot * scale, scales[j], load(sum + j * kLanes)), sum + j * kLanes);
        }
      }
      tile.skip(kCodeBytes);
      to_header -= kCodeBytes;
    }
  }
};

LW_TIER_END

namespace lw {

extern constinit const BlockKernels LW_TIER_SYMBOL(blocks) = {
    .nibbles = route_of<Blocks<4>>(kBlockDepth),
    .bytes = route_of<Blocks<8>>(kBlockDepth),
};

}  // namespace lw
