// From a tile of int32 sums in registers to rows of bytes.
#pragma once

#include "kernels/micro/register_tile.h"
#include "kernels/tables/quantized_gemm.h"

LW_TIER_BEGIN

// Four vectors make one of bytes, so a narrow tile takes them from several rows: a pack.
template <int kRows, int kVectors>
struct BytePacks {
  static constexpr int kWidth = kVectors % 4 == 0 ? 4 : kVectors;  // NOLINT(bugprone-branch-clone)
  static constexpr int kHeight = 4 / kWidth;
  static constexpr int kAcross = kVectors / kWidth;
  static constexpr int kDown = (kRows + kHeight - 1) / kHeight;
  static constexpr Index kRowBytes = kWidth * kLanes;

  LW_INLINE BytePacks(const U32 (&values)[kRows][kVectors], int16_t offset) {
    LW_UNROLL
    for (int pack = 0; pack < kDown * kAcross; ++pack) {
      U32 four[4];
      LW_UNROLL
      for (int place = 0; place < 4; ++place) {
        const int i = pack / kAcross * kHeight + place / kWidth;
        const bool exists = place < kHeight * kWidth && i < kRows;
        four[place] = exists ? values[i][pack % kAcross * kWidth + place % kWidth] : four[0];
      }
      at[pack] = pinned(narrow_to_bytes(four, offset));
    }
  }

  template <int kRow = 0>
  LW_INLINE void store(uint8_t* const (&rows)[kRows], Index columns) const {
    LW_UNROLL
    for (int j = 0; j < kAcross; ++j) {
      if (j > 0 && columns <= j * kRowBytes) break;
      store_bytes<kRow % kHeight * kRowBytes, kRowBytes>(
          at[kRow / kHeight * kAcross + j], rows[kRow] + j * kRowBytes,
          smaller(columns - j * kRowBytes, kRowBytes));
    }
    if constexpr (kRow + 1 < kRows) store<kRow + 1>(rows, columns);
  }

  U32 at[kDown * kAcross];
};

// The tile starts at (row, column), and has `columns` that count. Each step runs over all of it,
// since one sum's chain of steps is so long that a few of them would fill the core's scheduler.
template <int kRows, int kVectors>
LW_INLINE void requantize_tile(U32 (&sums)[kRows][kVectors], const ByteOutput& output, Index row,
                               Index column, Index columns) {
  LW_FOR_TILE(i, j) sums[i][j] = pinned(view<U32>(to_float(sums[i][j])));
  // Not fused, so that tiers with and without FMA agree.
  LW_FOR_TILE(i, j) {
    sums[i][j] =
        pinned(view<U32>(view<F32>(sums[i][j]) * load(output.scale + column + j * kLanes)));
  }
  LW_FOR_TILE(i, j) {
    sums[i][j] = pinned(view<U32>(view<F32>(sums[i][j]) + load(output.bias + column + j * kLanes)));
  }
  LW_FOR_TILE(i, j) sums[i][j] = pinned(round_saturating(view<F32>(sums[i][j])));
  BytePacks<kRows, kVectors> packs(sums, output.offset);
  // Rounding keeps the order, so the bytes can be clamped, at a quarter of the cost of floats.
  if (output.low != 0 || output.high != 255) {
    const auto low = view<U8>(splat_bytes(output.low));
    const auto high = view<U8>(splat_bytes(output.high));
    LW_UNROLL
    for (U32& pack : packs.at) {
      const U8 raised = view<U8>(pack) < low ? low : view<U8>(pack);
      pack = view<U32>(raised > high ? high : raised);
    }
  }
  if (output.flip != 0) {
    LW_UNROLL
    for (U32& pack : packs.at) pack ^= splat_bytes(0x80);
  }
  uint8_t* rows[kRows];
  find_rows(rows, output.rows, row, column);
  packs.store(rows, columns);
}

LW_TIER_END
