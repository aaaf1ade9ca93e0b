// Exact 8-bit products on pmaddubsw, which multiplies bytes but saturates each pair's sum.
//
// No input can saturate a pair of weights whose sum is within 128 of 0, and most trained pairs are.
// Repacking moves the second weights of a line with any other pair to an extra line, which a tile
// multiplies after the rest. A repacked panel is:
//
//     | the lines | how many are extra | each extra one's k | the extra lines |
#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

LW_INLINE Index places_offset(Index depth) { return depth * kPanel + sizeof(int32_t); }
LW_INLINE Index extras_offset(Index depth) {
  return (places_offset(depth) + depth + kLineBytes - 1) & -kLineBytes;
}

// All ones in each pair that could saturate.
LW_INLINE U32 unsafe_pairs(U32 weights) {
  const auto sums = view<I16>(multiply_byte_pairs(splat_bytes(1), weights));
  return view<U32>((sums < 0 ? -sums : sums) > 128);
}

LW_INLINE bool needs_extra(const uint8_t* line) {
  U32 any{};
  LW_UNROLL
  for (int j = 0; j < kPanelVectors; ++j) any |= unsafe_pairs(read<U32>(line + j * kVectorBytes));
  return has_bits(any);
}

void repack(const uint8_t* panel, Index /*columns*/, Index depth, uint8_t* target) {
  uint8_t* places = target + places_offset(depth);
  uint8_t* extras = target + extras_offset(depth);
  Index count = 0;
  for (Index k = 0; k < depth; k += kDotDepth, panel += kLineBytes, target += kLineBytes) {
    prefetch(address_of(panel) + kPanelBytesAhead);
    const bool is_split = needs_extra(panel);
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const U32 weights = read<U32>(panel + j * kVectorBytes);
      write(is_split ? weights & 0x00FF00FF : weights, target + j * kVectorBytes);
      if (is_split) write(weights & 0xFF00FF00, extras + count * kLineBytes + j * kVectorBytes);
    }
    if (is_split) write(static_cast<int32_t>(k), places + count++ * sizeof(int32_t));
  }
  write(static_cast<int32_t>(count), target);
}

// It looks only at the start.
bool suits(const uint8_t* panel, Index depth) {
  const Index lines = smaller((depth + kDotDepth - 1) / kDotDepth, BytePairShapes::kSampledLines);
  Index extras = 0;
  for (Index i = 0; i < lines; ++i) extras += needs_extra(panel + i * kLineBytes) ? 1 : 0;
  return 100 * extras <= BytePairShapes::kMostExtraPercent * lines;
}

struct BytePairTile : BytePairShapes {
  static constexpr Index kTermsPerFetch = 2 * kDotDepth;

  // The vectors from kFirst on, whose lines lie `stride` apart.
  template <int kFirst, int kCount, int kRows, int kVectors>
  static LW_INLINE void add(U32 (&sums)[kRows][kVectors], const uint8_t* const (&a)[kRows], Index k,
                            const uint8_t* line, Index stride) {
    const U32 ones = splat_bits(0x00010001);
    U32 held[kCount];
    LW_UNROLL
    for (int j = 0; j < kCount; ++j)
      held[j] = read<U32>(line + j / kPanelVectors * stride + j % kPanelVectors * kVectorBytes);
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const U32 inputs = splat_bits(read<uint32_t>(a[i] + k));
      LW_UNROLL
      for (int j = 0; j < kCount; ++j)
        add_pair_products(sums[i][kFirst + j], ones, multiply_byte_pairs(inputs, held[j]));
    }
  }

  // The tile stands at the end of the lines.
  template <int kFirst = 0, int kRows, int kVectors, class Tile>
  static LW_INLINE void add_extras(U32 (&sums)[kRows][kVectors], const Tile& tile) {
    const Index depth = tile.args.depth;
    const uint8_t* places = tile.b(kFirst) + sizeof(int32_t);
    const uint8_t* line = tile.b(kFirst) + (extras_offset(depth) - depth * kPanel);
    for (auto left = read<int32_t>(tile.b(kFirst)); left > 0; --left) {
      add<kFirst, kPanelVectors>(sums, tile.a, read<int32_t>(places), line, 0);
      places += sizeof(int32_t);
      line += kLineBytes;
    }
    if constexpr (kFirst + kPanelVectors < kVectors) add_extras<kFirst + kPanelVectors>(sums, tile);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 sums[kRows][kVectors];
    tile.start(sums);
    const Index stride = tile.args.b_stride;
    for (Index k = 0, end = opaque(tile.args.depth); k != end; k = opaque(k + kDotDepth)) {
      if ((k & kDotDepth) == 0) tile.template look_ahead<true>();
      add<0, kVectors>(sums, tile.a, k, tile.b(0), stride);
      tile.skip(kLineBytes);
    }
    add_extras(sums, tile);
    tile.template finish<false>(sums);
  }
};

LW_TIER_END

namespace lw {

extern constinit const RepackedKernels LW_TIER_SYMBOL(byte_pairs) = {
    .kernel = macro_kernel_of<BytePairTile>(kDotDepth, true),
    .fewest_rows = BytePairTile::kFewestRows,
    .growth = 2,
    .repack = repack,
    .suits = suits,
};

}  // namespace lw
