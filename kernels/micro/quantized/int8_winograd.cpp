// The points are 0, 1, -1, 2, -2 and infinity.
#include "kernels/tables/int8_winograd.h"
#include "kernels/micro/quantized/macro_kernel.h"

LW_TIER_BEGIN

constexpr int kSide = kInt8WinogradSide;
constexpr int kOutputs = kInt8WinogradOutputs;

// Each result is at most 10 times the largest of `d`.
LW_INLINE void transform_inputs(U16 (&d)[kSide]) {
  const U16 even = d[4] - d[2];
  const U16 odd = d[3] - d[1];
  const U16 far_even = d[4] - (d[2] << 2);
  const U16 far_odd = d[3] - (d[1] << 2);
  d[0] = ((d[0] - d[2]) << 2) + even;
  d[5] = d[5] - d[3] - (odd << 2);
  d[1] = far_even + far_odd;
  d[2] = far_even - far_odd;
  d[3] = even + (odd + odd);
  d[4] = even - (odd + odd);
}

template <bool kIsOdd>
LW_INLINE U16 signed_terms(U32 dwords) {
  return view<U16>(view<I16>(kIsOdd ? dwords : raise_even_bytes(dwords)) >> 8);
}

template <bool kIsOdd, bool kIsWhole>
LW_INLINE void transform_tile(const uint8_t* const* pixels, Index channel, Index count, U32 flips,
                              uint8_t* points, Index point_stride) {
  U16 columns[kSide][kSide];
  for (int x = 0; x < kSide; ++x) {
    U16 d[kSide];
    LW_UNROLL
    for (int y = 0; y < kSide; ++y) {
      const uint8_t* from = pixels[y * kSide + x] + channel;
      d[y] = signed_terms<kIsOdd>((kIsWhole ? read<U32>(from) : load_first_bytes(from, count)) ^
                                  flips);
    }
    transform_inputs(d);
    LW_UNROLL
    for (int y = 0; y < kSide; ++y) columns[y][x] = d[y];
  }
  for (auto& row : columns) {
    U16 d[kSide] = {row[0], row[1], row[2], row[3], row[4], row[5]};
    transform_inputs(d);
    LW_UNROLL
    for (int x = 0; x < kSide; ++x, points += point_stride) write(d[x], points);
  }
}

void inputs(const uint8_t* const* pixels, Index channels, uint8_t flip, uint8_t* points,
            Index point_stride, Index odd) {
  const U32 flips = splat_bytes(flip);
  Index k = 0;
  for (; k + kVectorBytes <= channels; k += kVectorBytes) {
    transform_tile<false, true>(pixels, k, kVectorBytes, flips, points + k, point_stride);
    transform_tile<true, true>(pixels, k, kVectorBytes, flips, points + odd + k, point_stride);
  }
  if (k == channels) return;
  transform_tile<false, false>(pixels, k, channels - k, flips, points + k, point_stride);
  transform_tile<true, false>(pixels, k, channels - k, flips, points + odd + k, point_stride);
}

// 24 times the usual one, but for the last point, which is left for the outputs to double. Each
// result is at most 12 times the largest of `g`.
template <int kPoint>
LW_INLINE U16 transform_weights(U16 a, U16 b, U16 c) {
  switch (kPoint) {
    case 0: return a * 6;
    case 1: return (U16{} - (a + c) - b) << 2;
    case 2: return (b - (a + c)) << 2;
    case 3: return (a + (c << 2)) + (b + b);
    case 4: return (a + (c << 2)) - (b + b);
    default: return c * 12;
  }
}

template <int kRow, bool kIsOdd>
LW_INLINE void write_points(const U32 (&taps)[3][3], uint8_t* target, Index stride) {
  U16 g[3];
  LW_UNROLL
  for (int x = 0; x < 3; ++x) {
    g[x] =
        transform_weights<kRow>(signed_terms<kIsOdd>(taps[0][x]), signed_terms<kIsOdd>(taps[1][x]),
                                signed_terms<kIsOdd>(taps[2][x]));
  }
  write(transform_weights<0>(g[0], g[1], g[2]), target);
  write(transform_weights<1>(g[0], g[1], g[2]), target + stride);
  write(transform_weights<2>(g[0], g[1], g[2]), target + 2 * stride);
  write(transform_weights<3>(g[0], g[1], g[2]), target + 3 * stride);
  write(transform_weights<4>(g[0], g[1], g[2]), target + 4 * stride);
  write(transform_weights<5>(g[0], g[1], g[2]), target + 5 * stride);
}

template <int kRow = 0>
void weights(const Int8WinogradWeights& given) {
  if constexpr (kRow + 1 < kSide) {
    if (given.row != kRow) return weights<kRow + 1>(given);
  }
  const Int8WinogradWeights work = given;  // A copy, which no store can change.
  const Index half = work.channels * kPanel;
  for (Index panel = 0; panel < work.panels; ++panel) {
    const uint8_t* from = work.b + panel * work.b_stride;
    uint8_t* target = work.target + 2 * panel * half;
    for (const uint8_t* end = from + half; from != end;
         from += kVectorBytes, target += kVectorBytes) {
      U32 taps[3][3];
      LW_UNROLL
      for (int tap = 0; tap < 9; ++tap)
        taps[tap / 3][tap % 3] = read<U32>(from + tap * work.tap_stride);
      write_points<kRow, false>(taps, target, work.point_stride);
      write_points<kRow, true>(taps, target + half, work.point_stride);
    }
  }
}

struct PairTile : PairShapes {
  static constexpr Index kTermsPerFetch = kDotDepth;

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    DotSum sums[kRows][kVectors];
    LW_FOR_TILE(i, j) sums[i][j] = start_dots(pinned(U32{}));
    const Index odd = tile.args.a.stride >> 1;
    const Index depth = tile.args.depth;
    for (Index start = 0; start <= odd; start += odd) {
      Index k = start;
      do {
        U32 held[kVectors];
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j) held[j] = tile.line(j, 0);
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const U32 pair = splat_bits(read<uint32_t>(tile.a[i] + k));
          LW_UNROLL
          for (int j = 0; j < kVectors; ++j) add_pair_products(sums[i][j], pair, held[j]);
        }
        tile.skip(kLineBytes);
        k = opaque(k + kDotDepth);
      } while (k != start + depth);
    }
    U32 totals[kRows][kVectors];
    LW_FOR_TILE(i, j) totals[i][j] = end_dots(sums[i][j]);
    tile.end(totals);
  }
};

LW_INLINE void transform_outputs(const U32 (&m)[kSide], U32 (&y)[kOutputs]) {
  const U32 near_even = m[1] + m[2];
  const U32 near_odd = m[1] - m[2];
  const U32 far_even = m[3] + m[4];
  const U32 far_odd = m[3] - m[4];
  y[0] = m[0] + near_even + far_even;
  y[1] = near_odd + (far_odd + far_odd);
  y[2] = near_even + (far_even << 2);
  y[3] = near_odd + (far_odd << 3) + (m[5] + m[5]);
}

void outputs(const int32_t* points, Index point_stride, const int32_t* initial,
             Index initial_stride, const SumRows& given) {
  constexpr uint32_t kInverseOfNine = 0x38E38E39;
  static_assert(9 * kInverseOfNine == 1);
  const SumRows sums = given;
  for (Index j = 0; j < sums.columns; j += kLanes) {
    U32 rows[kSide][kOutputs];
    const int32_t* from = points + j;
    LW_UNROLL
    for (auto& row : rows) {
      U32 m[kSide];
      LW_UNROLL
      for (int x = 0; x < kSide; ++x, from = opaque(from + point_stride)) m[x] = read<U32>(from);
      transform_outputs(m, row);
    }
    LW_UNROLL
    for (int x = 0; x < kOutputs; ++x) {
      const U32 m[] = {rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]};
      U32 column[kOutputs];
      transform_outputs(m, column);
      LW_UNROLL
      for (int y = 0; y < kOutputs; ++y) {
        const Index pixel = y * kOutputs + x;
        const auto sum = view<U32>(view<I32>(column[y] * kInverseOfNine) >> 6);
        write(sum + read<U32>(initial + pixel * initial_stride + j),
              static_cast<int32_t*>(sums.start) + pixel * sums.stride + j);
      }
    }
  }
}

LW_TIER_END

namespace lw {

extern constinit const Int8WinogradKernels LW_TIER_SYMBOL(int8_winograd) = {
    .inputs = inputs,
    .weights = weights<>,
    .multiply = macro_kernel_of<PairTile>(kDotDepth),
    .outputs = outputs,
    .pair_cost = PairShapes::kCost,
};

}  // namespace lw
