// From a tile of int32 sums in registers to rows of bytes.
#pragma once

#include "kernels/micro/register_tile.h"
#include "kernels/tables/quantized_gemm.h"

LW_TIER_BEGIN

// Floats stay in the sums' own variables, since GCC would copy them to and from any others.
LW_INLINE U32 keep(F32 x) { return pinned(view<U32>(x)); }

// Each step runs over all of the tile, since one sum's chain of steps is so long that a few of them
// would fill the core's scheduler.
template <int kRows, int kVectors>
LW_INLINE void round_scaled(U32 (&sums)[kRows][kVectors], const float* scale, const float* bias,
                            bool only_scales) {
  LW_FOR_TILE(i, j) sums[i][j] = keep(to_float(sums[i][j]));
  // Not fused, so that tiers with and without FMA agree.
  LW_FOR_TILE(i, j) sums[i][j] = keep(view<F32>(sums[i][j]) * load(scale + j * kLanes));
  if (!only_scales) {
    LW_FOR_TILE(i, j) sums[i][j] = keep(view<F32>(sums[i][j]) + load(bias + j * kLanes));
    LW_FOR_TILE(i, j) sums[i][j] = keep(capped(view<F32>(sums[i][j])));
  }
  LW_FOR_TILE(i, j) sums[i][j] = pinned(round_capped(view<F32>(sums[i][j])));
}

// Four vectors make one of bytes, so a narrow tile takes them from several rows: a pack.
template <int kRows, int kVectors, bool kIsInBlocks = false>
struct BytePacks {
  static constexpr int kWidth = kVectors % 4 == 0 ? 4 : kVectors;  // NOLINT(bugprone-branch-clone)
  static constexpr int kHeight = 4 / kWidth;
  static constexpr int kAcross = kVectors / kWidth;
  static constexpr int kDown = (kRows + kHeight - 1) / kHeight;
  static constexpr Index kRowBytes = kWidth * kLanes;

  LW_INLINE BytePacks(const U32 (&values)[kRows][kVectors], const ByteRange& range) {
    LW_UNROLL
    for (int pack = 0; pack < kDown * kAcross; ++pack) {
      U32 four[4];
      LW_UNROLL
      for (int place = 0; place < 4; ++place) {
        const int i = pack / kAcross * kHeight + place / kWidth;
        const bool exists = place < kHeight * kWidth && i < kRows;
        four[place] = exists ? values[i][pack % kAcross * kWidth + place % kWidth] : four[0];
      }
      at[pack] = pinned(kIsInBlocks ? narrow_in_blocks(four, range.offset)
                                    : narrow_to_bytes(four, range.offset));
    }
    // Rounding keeps the order, so the bytes can be clamped, at a quarter of the cost of floats.
    if (range.low != 0 || range.high != 255) {
      const auto low = view<U8>(splat_bytes(range.low));
      const auto high = view<U8>(splat_bytes(range.high));
      LW_UNROLL
      for (U32& pack : at) {
        const U8 raised = view<U8>(pack) < low ? low : view<U8>(pack);
        pack = view<U32>(raised > high ? high : raised);
      }
    }
    if (range.flip != 0) {
      LW_UNROLL
      for (U32& pack : at) pack ^= splat_bytes(0x80);
    }
  }

  LW_INLINE void store(uint8_t* const (&rows)[kRows], Index columns) const {
    __builtin_expect(columns >= kVectors * kLanes, 1) ? store_from(rows, kVectors * kLanes)
                                                      : store_from(rows, columns);
  }

  U32 at[kDown * kAcross];

 private:
  template <int kRow = 0>
  LW_INLINE void store_from(uint8_t* const (&rows)[kRows], Index columns) const {
    LW_UNROLL
    for (int j = 0; j < kAcross; ++j) {
      if (j > 0 && columns <= j * kRowBytes) break;
      store_bytes<kRow % kHeight * kRowBytes, kRowBytes>(
          at[kRow / kHeight * kAcross + j], rows[kRow] + j * kRowBytes,
          smaller(columns - j * kRowBytes, kRowBytes));
    }
    if constexpr (kRow + 1 < kRows) store_from<kRow + 1>(rows, columns);
  }
};

// The tile starts at (row, column), and has `columns` that count.
template <int kRows, int kVectors>
LW_INLINE void requantize_tile(U32 (&sums)[kRows][kVectors], const ByteOutput& output, Index row,
                               Index column, Index columns) {
  round_scaled(sums, output.scale + column, output.bias + column, output.only_scales);
  const BytePacks<kRows, kVectors> packs(sums, output);
  uint8_t* rows[kRows];
  find_rows(rows, output.rows, row, column);
  packs.store(rows, columns);
}

LW_TIER_END
