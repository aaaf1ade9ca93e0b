// Packing and transposing.
#pragma once

#include "kernels/micro/transposes.h"
#include "kernels/micro/tuning.h"

LW_TIER_BEGIN

void pack(const float* source, Index source_stride, Index rows, Index columns, float* target,
          Index panel_stride) {
  const Index whole = columns & -kPanel;
  // Hardware would not follow short rows from page to page.
  const uintptr_t ahead = (kPackFloatsAhead / (whole + 1) + 1) * sizeof(float) * source_stride;
  for (Index row = 0; row < rows; ++row, source += source_stride, target += kPanel) {
    float* panel = target;
    for (Index column = 0; column < whole; column += kPanel, panel += panel_stride) {
      prefetch(address_of(source + column) + ahead);
      LW_UNROLL
      for (Index lane = 0; lane < kPanel; lane += kLanes) {
        store(load(source + column + lane), panel + lane);
      }
    }
    if (whole == columns) continue;
    LW_UNROLL
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      const Index column = smaller(whole + lane, columns);
      store(load_first(source + column, smaller(columns - column, kLanes)), panel + lane);
    }
  }
}

LW_INLINE void transpose_four_columns(const float* source, Index source_stride, float* target,
                                      Index target_stride) {
  F32 rows[4];
  load_four_columns(source, source_stride, rows);
  LW_UNROLL
  for (int i = 0; i < 4; ++i) store(rows[i], target + i * target_stride);
}

// The reverse, for at least four rows but too few to fill a vector.
LW_INLINE void transpose_few_rows(const float* source, Index source_stride, Index rows,
                                  Index columns, float* target, Index target_stride) {
  for (Index top = 0; top < rows; top += 4) {
    const Index row = smaller(top, rows - 4);
    for (Index left = 0; left < columns; left += kLanes) {
      const Index column = smaller(left, columns - kLanes);
      F32 four[4];
      LW_UNROLL
      for (int i = 0; i < 4; ++i) four[i] = load(source + (row + i) * source_stride + column);
      transpose_4x4(four);
      LW_UNROLL
      for (int i = 0; i < 4; ++i)
        store_float4s(four[i], target + (column + i) * target_stride + row, 4 * target_stride);
    }
  }
}

// Two or three rows, such as an image's colours, into a target with no gaps. Each column is stored
// as four floats, of which the next column overwrites the excess. Returns how many it took.
template <int kRows>
LW_INLINE Index interleave(const float* source, Index source_stride, Index columns, float* target) {
  Index column = 0;
  for (; column + kLanes < columns; column += kLanes) {
    F32 four[4];
    LW_UNROLL
    for (int i = 0; i < 4; ++i) four[i] = load(source + i % kRows * source_stride + column);
    transpose_4x4(four);
    float lanes[4][kLanes];
    LW_UNROLL
    for (int i = 0; i < 4; ++i) store(four[i], lanes[i]);
    LW_UNROLL
    for (int j = 0; j < kLanes; ++j)
      __builtin_memcpy(target + (column + j) * kRows, lanes[j & 3] + (j & -4), 4 * sizeof(float));
  }
  return column;
}

struct CopyLoop {
  Index count, from, to;
};

LW_INLINE void copy_singly(const float* source, CopyLoop outer, CopyLoop inner, float* target) {
  for (Index i = 0; i < outer.count; ++i) {
    for (Index j = 0; j < inner.count; ++j)
      target[i * outer.to + j * inner.to] = source[i * outer.from + j * inner.from];
  }
}

void transpose(const float* source, Index source_stride, Index rows, Index columns, float* target,
               Index target_stride) {
  // NOLINTNEXTLINE(misc-redundant-expression): only with four lanes is it never true.
  if (rows >= 4 && rows < kLanes && columns >= kLanes)
    return transpose_few_rows(source, source_stride, rows, columns, target, target_stride);
  if (rows < kLanes || columns < 4) {
    Index done = 0;
    if (rows == 2 && target_stride == 2)
      done = interleave<2>(source, source_stride, columns, target);
    if (rows == 3 && target_stride == 3)
      done = interleave<3>(source, source_stride, columns, target);
    // The longer side is the inner loop.
    if (rows > columns)
      return copy_singly(source, {columns, 1, target_stride}, {rows, source_stride, 1}, target);
    return copy_singly(source + done, {rows, source_stride, 1}, {columns - done, 1, target_stride},
                       target + done * target_stride);
  }
  // Squares of one cache line a side; at the edges they step back and copy some elements twice.
  for (Index top = 0; top < rows; top += kPanel) {
    const Index bottom = smaller(top + kPanel, rows);
    for (Index left = 0; left < columns; left += kPanel) {
      const Index right = smaller(left + kPanel, columns);
      for (Index i = top; i < bottom; i += kLanes) {
        const Index row = smaller(i, rows - kLanes);
        for (Index j = left; j < right; j += 4) {
          const Index column = smaller(j, columns - 4);
          transpose_four_columns(source + row * source_stride + column, source_stride,
                                 target + column * target_stride + row, target_stride);
        }
      }
    }
  }
}

void pack_transposed(const float* source, Index source_stride, Index rows, Index columns,
                     float* target, Index panel_stride) {
  for (Index row = 0; row < rows; row += kPanel, target += panel_stride) {
    const Index count = smaller(kPanel, rows - row);
    if (count < kPanel) {
      for (Index i = 0; i < columns * kPanel; i += kLanes) store(zero(), target + i);
    }
    // Hardware would not follow the squares of a transposition.
    for (Index i = row + kPanel; i < row + 2 * kPanel && columns <= kPackFloatsAhead; ++i) {
      for (Index j = 0; j < columns; j += kPanel)
        prefetch(address_of(source) + (i * source_stride + j) * sizeof(float));
    }
    transpose(source + row * source_stride, source_stride, count, columns, target, kPanel);
  }
}

LW_TIER_END
