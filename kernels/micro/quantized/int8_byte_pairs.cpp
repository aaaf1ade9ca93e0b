// Exact 8-bit products on pmaddubsw, which multiplies bytes but saturates each pair's sum.
//
// No input can saturate weights whose positive ones, and whose negative ones, add up to at most
// 128. Most trained pairs do. Under one scale for a whole tensor so do most quads, a pair from each
// of two lines, whose products can then be added in 16 bits and widened together.
//
// Repacking moves what could saturate to extra lines, which a tile multiplies after the rest: a
// quad's second line, and a pair's second weights. A repacked panel is:
//
//     | the lines | how many are extra | each extra one's k | the extra lines |
#include "kernels/micro/quantized/macro_kernel.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

// kLines is 1 for pairs, and 2 for quads.
template <int kLines>
struct Repacking {
  static LW_INLINE Index extras_offset(Index depth) {
    return (depth * kPanel + sizeof(int32_t) + kLines * depth + kLineBytes - 1) & -kLineBytes;
  }

  static void run(const uint8_t* panel, Index /*columns*/, Index depth, uint8_t* target) {
    Repacking to{target + depth * kPanel + sizeof(int32_t), target + extras_offset(depth)};
    for (Index k = 0; k < depth; k += kLines * kDotDepth) {
      const uint8_t* line = panel + k * kPanel;
      uint8_t* place = target + k * kPanel;
      LW_UNROLL
      for (int i = 0; i < kLines; ++i)
        prefetch(address_of(line) + kPanelBytesAhead + i * kLineBytes);
      const bool is_whole = k + kLines * kDotDepth <= depth;
      if (is_whole && !could_saturate<kLines>(line)) {
        LW_UNROLL
        for (int i = 0; i < kLines; ++i) copy(line + i * kLineBytes, ~0U, place + i * kLineBytes);
        continue;
      }
      to.put_pairs(line, k, place);
      if (kLines == 1 || !is_whole) continue;
      copy(line, 0, place + kLineBytes);
      to.put_pairs(line + kLineBytes, k + kDotDepth, to.add_extra(k + kDotDepth));
    }
    write(static_cast<int32_t>(to.count), target + depth * kPanel);
  }

  // It looks at a few of the first steps of each panel, since columns differ more than terms do.
  static bool suits(const uint8_t* b, Index b_stride, Index panels, Index depth) {
    using Shapes = BytePairShapes<kLines>;
    const Index steps = smaller((depth + kDotDepth - 1) / kDotDepth / kLines, Shapes::kSamples / 2);
    if (steps == 0) return false;
    Index extras = 0;
    for (Index i = 0, step = 0; i < Shapes::kSamples; ++i, step = step + 1 < steps ? step + 1 : 0) {
      const uint8_t* panel = b + i * panels / Shapes::kSamples * b_stride;
      extras += could_saturate<kLines>(panel + step * kLines * kLineBytes) ? 1 : 0;
    }
    return 100 * extras <= Shapes::kMostExtraPercent * Shapes::kSamples;
  }

  uint8_t* places;
  uint8_t* extras;
  Index count = 0;

 private:
  template <int kCount>
  static LW_INLINE bool could_saturate(const uint8_t* lines) {
    const U32 ones = splat_bytes(1);
    I16 any{};
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      I16 sum{};
      I16 sizes{};
      LW_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const U32 weights = read<U32>(lines + i * kLineBytes + j * kVectorBytes);
        sum += view<I16>(multiply_byte_pairs(ones, weights));
        sizes += view<I16>(multiply_byte_pairs(byte_magnitudes(weights), ones));
      }
      // A pair of opposite signs is always safe, so its sum alone tells.
      const I16 net = sum < 0 ? -sum : sum;
      any |= kCount == 1 ? net > 128 : net + sizes > 256;
    }
    return has_bits(view<U32>(any));
  }

  static LW_INLINE void copy(const uint8_t* line, uint32_t mask, uint8_t* place) {
    LW_UNROLL
    for (int j = 0; j < kPanelVectors; ++j)
      write(read<U32>(line + j * kVectorBytes) & mask, place + j * kVectorBytes);
  }

  LW_INLINE uint8_t* add_extra(Index k) {
    write(static_cast<int32_t>(k), places + count * sizeof(int32_t));
    return extras + count++ * kLineBytes;
  }

  LW_INLINE void put_pairs(const uint8_t* line, Index k, uint8_t* place) {
    if (!could_saturate<1>(line)) return copy(line, ~0U, place);
    copy(line, 0x00FF00FF, place);
    copy(line, 0xFF00FF00, add_extra(k));
  }
};

template <int kLines>
struct BytePairTile : BytePairShapes<kLines> {
  static constexpr Index kTermsPerFetch = 2 * kDotDepth;

  // kSteps lines of the vectors from kFirst on, whose panels lie `stride` apart.
  template <int kSteps, int kFirst, int kCount, int kRows, int kVectors>
  static LW_INLINE void add(U32 (&sums)[kRows][kVectors], const uint8_t* const (&a)[kRows], Index k,
                            const uint8_t* line, Index stride) {
    const U32 ones = splat_bits(0x00010001);
    U32 held[kCount][kSteps];
    LW_UNROLL
    for (int j = 0; j < kCount; ++j) {
      const uint8_t* first = line + j / kPanelVectors * stride + j % kPanelVectors * kVectorBytes;
      LW_UNROLL
      for (int step = 0; step < kSteps; ++step)
        held[j][step] = read<U32>(first + step * kLineBytes);
    }
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) {
      U32 inputs[kSteps];
      LW_UNROLL
      for (int step = 0; step < kSteps; ++step)
        inputs[step] = splat_bits(read<uint32_t>(a[i] + k + step * kDotDepth));
      LW_UNROLL
      for (int j = 0; j < kCount; ++j) {
        I16 products{};
        LW_UNROLL
        for (int step = 0; step < kSteps; ++step)
          products += view<I16>(multiply_byte_pairs(inputs[step], held[j][step]));
        add_pair_products(sums[i][kFirst + j], ones, view<U32>(products));
      }
    }
  }

  // The tile stands at the end of the lines.
  template <int kFirst = 0, int kRows, int kVectors, class Tile>
  static LW_INLINE void add_extras(U32 (&sums)[kRows][kVectors], const Tile& tile) {
    const Index depth = tile.args.depth;
    const uint8_t* places = tile.b(kFirst) + sizeof(int32_t);
    const uint8_t* line =
        tile.b(kFirst) + (Repacking<kLines>::extras_offset(depth) - depth * kPanel);
    for (auto left = read<int32_t>(tile.b(kFirst)); left > 0; --left) {
      add<1, kFirst, kPanelVectors>(sums, tile.a, read<int32_t>(places), line, 0);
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
    const Index end = opaque(tile.args.depth & -kTermsPerFetch);
    for (Index k = 0; k != end; k = opaque(k + kTermsPerFetch)) {
      tile.template look_ahead<true>();
      LW_UNROLL
      for (int i = 0; i < 2; i += kLines)
        add<kLines, 0, kVectors>(sums, tile.a, k + i * kDotDepth, tile.b(0, i * kLineBytes),
                                 stride);
      tile.skip(2 * kLineBytes);
    }
    if (end != tile.args.depth) {
      add<1, 0, kVectors>(sums, tile.a, end, tile.b(0), stride);
      tile.skip(kLineBytes);
    }
    add_extras(sums, tile);
    tile.template finish<false>(sums);
  }
};

template <int kLines>
constexpr RepackedKernels byte_kernels(const char* name, const RepackedKernels* otherwise) {
  return {.name = name,
          .kernel = macro_kernel_of<BytePairTile<kLines>>(kDotDepth, true),
          .fewest_rows = BytePairShapes<kLines>::kFewestRows,
          .growth = kLines + 1,
          .repack = Repacking<kLines>::run,
          .suits = Repacking<kLines>::suits,
          .otherwise = otherwise};
}

constexpr RepackedKernels kPairs = byte_kernels<1>("int8-pairs", nullptr);

LW_TIER_END

namespace lw {

extern constinit const RepackedKernels LW_TIER_SYMBOL(byte_pairs) = byte_kernels<2>("int8-quads",
                                                                                    &kPairs);

}  // namespace lw
