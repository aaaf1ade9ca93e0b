// Blocks of 4-bit or 8-bit weights times blocks of 8-bit inputs.
//
// The integer sums of one block are in registers. The float sums stay in memory, since they are
// touched only once a block.
#include "kernels/micro/block_header.h"
#include "kernels/micro/strip.h"

LW_TIER_BEGIN

template <int kBits>
struct Blocks {
  static constexpr Index kTermsInFourLines = kBlockDepth;  // It looks ahead once a block.
  static constexpr Index kCodeBytes = kBlockDepth * kPanel * kBits / 8;
  static constexpr int kHeight = kLanes == kPanel                       ? 8
                                 : kLanes == 8 || (kHasDots && kHasFma) ? 4
                                                                        : 2;
  static constexpr uint8_t kFlip = kBits == 8 ? kByteCodeFlip : 0;

  static constexpr int widest(int rows) {
    if (rows > kHeight) return 0;
    if (kLanes == kPanel) return rows <= 2 ? 4 : 2;
    return rows > 1 ? 1 : kLanes == 8 ? 4 : 2;
  }

  enum class Part { kLow, kHigh, kWhole };

  template <Part kPart>
  static LW_INLINE U32 extract(U32 line) {
    if (kPart == Part::kWhole) return line ^ splat_bytes(kFlip);
    return (kPart == Part::kLow ? line : line >> 4) & splat_bytes(0x0F);
  }

  template <int kLane, Part kPart, int kRows, int kVectors, class Tile>
  static LW_INLINE void add_quad(CodeSum (&sums)[kRows][kVectors], const BlockQuads (&a)[kRows],
                                 const Tile& tile, Index offset) {
    // A line of nibbles holds two quads.
    constexpr Part kTaken = kBits == 8 ? kPart : kLane % 2 == 0 ? Part::kLow : Part::kHigh;
    offset += kLane * kBits / 8 * kLineBytes;
    if constexpr (kVectors <= kRows) {
      U32 codes[kVectors];
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) codes[j] = extract<kTaken>(read<U32>(tile.b(j, offset)));
      LW_FOR_TILE(i, j) add_code_products<kLane>(sums[i][j], a[i], codes[j]);
    } else {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const U32 codes = extract<kTaken>(read<U32>(tile.b(j, offset)));
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) add_code_products<kLane>(sums[i][j], a[i], codes);
      }
    }
  }

  template <Part kPart, int kRows, int kVectors, class Tile>
  static LW_INLINE void sum_block(U32 (&totals)[kRows][kVectors], const Tile& tile, Index input) {
    CodeSum sums[kRows][kVectors];
    LW_FOR_TILE(i, j) sums[i][j] = CodeSum{};
    for (Index k = 0; k < kBlockDepth; k = opaque(k + 4 * kQuad)) {
      BlockQuads a[kRows];
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) a[i] = load_block_quads(tile.a[i] + input + k);
      const Index offset = k * (kCodeBytes / kBlockDepth);
      add_quad<0, kPart>(sums, a, tile, offset);
      add_quad<1, kPart>(sums, a, tile, offset);
      add_quad<2, kPart>(sums, a, tile, offset);
      add_quad<3, kPart>(sums, a, tile, offset);
    }
    LW_FOR_TILE(i, j) totals[i][j] = end_codes(sums[i][j]);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void sum_codes(U32 (&totals)[kRows][kVectors], const Tile& tile, Index input) {
    if constexpr (kBits > kCodeBits) {
      U32 high[kRows][kVectors];
      sum_block<Part::kHigh>(high, tile, input);
      sum_block<Part::kLow>(totals, tile, input);
      LW_FOR_TILE(i, j) totals[i][j] += high[i][j] << 4;
    } else {
      sum_block<Part::kWhole>(totals, tile, input);
    }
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
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const F32 scales = header.scales(tile, j, to_header);
        const F32 zero_points = header.zero_points(tile, j, to_header, kUsualZeroPoint);
        auto* sum = reinterpret_cast<float*>(sums[0]) + j * kLanes;
        LW_UNROLL
        for (int i = 0; i < kRows; ++i, sum = opaque(sum + sums_stride)) {
          const auto& block = *reinterpret_cast<const InputBlock*>(tile.a[i] + input);
          // Exact, with or without FMA: these are whole numbers below 2^24.
          const F32 dot = mul_add(zero_points, splat(block.negated_sum), to_float(totals[i][j]));
          store(mul_add(dot * splat(block.scale), scales, load(sum)), sum);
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
