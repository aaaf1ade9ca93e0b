// Where a tile's rows are.
#pragma once

#include "kernels/simd/vector.h"

LW_TIER_BEGIN

// x86-64 has no general registers for more row pointers than this.
constexpr int kMaxTileRows = 8;

// The size of the next tile. The last three share evenly, since a sliver would wait on latency.
LW_INLINE Index even_share(Index left, Index most) {
  if (left <= most) return left;
  if (left <= 2 * most) return (left + 1) >> 1;
  return left <= 3 * most ? (left + 2) / 3 : most;
}

// How many tiles of full height to run in one call. It spares those that must share out a
// remainder.
LW_INLINE Index stack_size(Index rows_left, Index height) {
  constexpr Index kMost = 16;
  if (rows_left >= (kMost + 2) * height) return kMost;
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

// The rows of a block from `first` on.
class Rows {
 public:
  LW_INLINE Rows(const Block& block, Index first) : block_(block), first_(first) {}

  LW_INLINE Index first() const { return first_; }

  template <int kRows>
  LW_INLINE void find_a(const float* (&rows)[kRows]) const {
    find(rows, block_.a, block_.a_stride, block_.a_rows);
  }
  template <int kRows>
  LW_INLINE void find_c(float* (&rows)[kRows], Index column) const {
    find(rows, block_.c + column, block_.c_stride, block_.c_rows);
  }
  template <int kRows>
  LW_INLINE void find_residuals(const float* (&rows)[kRows], Index column) const {
    find(rows, block_.epilogue.residual + column, block_.epilogue.residual_stride, block_.c_rows);
  }

 private:
  template <class T, int kRows>
  LW_INLINE void find(T* (&rows)[kRows], T* start, Index stride, const Index* table) const {
    if (table == nullptr) return space_out(rows, start + first_ * stride, stride);
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = opaque(start + table[first_ + i] * stride);
  }

  const Block& block_;
  Index first_;
};

LW_INLINE float* output_row(const Block& block, Index row) {
  float* found[1];
  Rows(block, row).find_c(found, 0);
  return found[0];
}

LW_INLINE void activate_row(const Epilogue& epilogue, float* row, Index columns) {
  epilogue.activate(row, row, columns, epilogue.parameters[0], epilogue.parameters[1]);
}

// Activations other than a clamp run over rows that were just stored, so that tiles stay small.
LW_INLINE void activate_rows(const Block& block, Index first, Index count) {
  if (__builtin_expect(block.epilogue.activate == nullptr || !block.finishes, 1)) return;
  for (Index i = 0; i < count; ++i)
    activate_row(block.epilogue, output_row(block, first + i), block.columns);
}

LW_INLINE void activate_rows(const Output& output, Index first, Index count, Index columns) {
  if (__builtin_expect(output.epilogue.activate == nullptr, 1)) return;
  for (Index i = 0; i < count; ++i) {
    float* row[1];
    find_rows(row, output.rows, first + i);
    activate_row(output.epilogue, row[0], columns);
  }
}

LW_TIER_END
