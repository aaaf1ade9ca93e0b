// Where a tile's rows are.
#pragma once

#include "kernels/micro/tuning.h"

LW_TIER_BEGIN

// The size of the next tile. The last three share evenly, since a sliver would wait on latency.
LW_INLINE Index even_share(Index left, Index most) {
  if (left <= most) return left;
  if (left <= 2 * most) return (left + 1) >> 1;
  return left <= 3 * most ? (left + 2) / 3 : most;
}

// How many tiles of full height to run in one call. It spares those that must share out a
// remainder.
LW_INLINE Index stack_size(Index rows_left, Index height) {
  if (rows_left >= (kMostStackedTiles + 2) * height) return kMostStackedTiles;
  if (rows_left <= height) return 1;
  const Index whole = static_cast<uint32_t>(rows_left) / static_cast<uint32_t>(height);
  return whole * height == rows_left ? whole : whole > 2 ? whole - 2 : 1;
}

template <class Pointer, int kRows, class Start>
LW_INLINE void space_out(Pointer (&rows)[kRows], Start first, Index stride) {
  rows[0] = opaque(first);
  LW_UNROLL
  for (int i = 1; i < kRows; ++i) rows[i] = opaque(rows[i - 1] + stride);
}

// The starts of rows from `first` on, `offset` elements in.
template <class T, int kRows>
LW_INLINE void find_rows(T* (&found)[kRows], const StridedRows<T>& rows, Index first,
                         Index offset = 0) {
  T* const start = rows.start + offset;
  if (rows.table == nullptr) return space_out(found, start + first * rows.stride, rows.stride);
  LW_UNROLL
  for (int i = 0; i < kRows; ++i) found[i] = opaque(start + rows.table[first + i] * rows.stride);
}

// An output's rows from `first` on.
struct OutputRows {
  template <int kRows>
  LW_INLINE void find_c(float* (&rows)[kRows], Index column) const {
    find_rows(rows, output.rows, first, column);
  }
  template <int kRows>
  LW_INLINE void find_residuals(const float* (&rows)[kRows], Index column) const {
    const Epilogue& epilogue = output.epilogue;
    find_rows(rows, {epilogue.residual, epilogue.residual_stride, output.rows.table}, first,
              column);
  }

  const Output& output;
  Index first;
};

LW_INLINE void activate_row(const Epilogue& epilogue, float* row, Index columns) {
  epilogue.activate(row, row, columns, epilogue.parameters[0], epilogue.parameters[1]);
}

// Activations other than a clamp run over rows that were just stored, so that tiles stay small.
// Rows that lie end to end go in one call, which fills its vectors however few the columns.
__attribute__((noinline, unused)) void activate_runs(const Output& output, Index first, Index end,
                                                     Index columns) {
  const Index* table = output.rows.table;
  for (Index next = first; first < end; first = next) {
    const Index stride = output.rows.stride;
    next = table == nullptr && stride == columns ? end : first + 1;
    while (table != nullptr && next < end && (table[next] - table[next - 1]) * stride == columns)
      ++next;
    float* row[1];
    find_rows(row, output.rows, first);
    activate_row(output.epilogue, row[0], (next - first) * columns);
  }
}

LW_INLINE void activate_rows(const Output& output, Index first, Index count, Index columns) {
  if (__builtin_expect(output.epilogue.activate != nullptr, 0))
    activate_runs(output, first, first + count, columns);
}

template <class Block>
LW_INLINE void activate_if_finished(const Block& block, Index first, Index count) {
  if (block.partial.finishes) activate_rows(block.c, first, count, block.columns);
}

LW_TIER_END
