// A tile of sums in registers: where it starts, and how it ends in partial sums or outputs.
#pragma once

#include "kernels/simd/vector.h"

LW_TIER_BEGIN

// x86-64 has no general registers for more row pointers than this.
constexpr int kMaxTileRows = 8;

// Where a few consecutive rows of a block are.
struct Rows {
  const float* a[kMaxTileRows];
  float* c[kMaxTileRows];
  const float* residual[kMaxTileRows];
  Index first;
};

LW_INLINE void locate_outputs(const Block& block, Index first, Index count, Rows& rows) {
  rows.first = first;
  for (Index i = 0; i < count; ++i) {
    const Index row = block.c_rows != nullptr ? block.c_rows[first + i] : first + i;
    rows.c[i] = block.c + block.c_stride * row;
    rows.residual[i] = block.epilogue.residual + block.epilogue.residual_stride * row;
  }
}

LW_INLINE void locate_rows(const Block& block, Index first, Index count, Rows& rows) {
  for (Index i = 0; i < count; ++i) {
    const Index row = block.a_rows != nullptr ? block.a_rows[first + i] : first + i;
    rows.a[i] = block.a + block.a_stride * row;
  }
  locate_outputs(block, first, count, rows);
}

// Activations other than a clamp run over rows that were just stored, so that tiles stay small.
LW_INLINE void activate_rows(const Epilogue& epilogue, float* const* rows, Index count,
                             Index columns) {
  if (epilogue.activate == nullptr) return;
  for (Index i = 0; i < count; ++i) {
    epilogue.activate(rows[i], rows[i], columns, epilogue.parameters[0], epilogue.parameters[1]);
  }
}

LW_INLINE void activate_rows(const Block& block, const Rows& rows, Index count) {
  if (block.finishes) activate_rows(block.epilogue, rows.c, count, block.columns);
}

#define LW_FOR_TILE(i, j)                       \
  LW_UNROLL                                     \
  for (int i = 0; (i) < kRows; ++(i)) LW_UNROLL \
  for (int j = 0; (j) < kVectors; ++(j))

template <int kRows, int kVectors>
struct Sums {
  F32 at[kRows][kVectors];

  LW_INLINE void fill(F32 value) { LW_FOR_TILE(i, j) at[i][j] = value; }

  LW_INLINE void start(const Block& block, const Rows& rows, Index column, F32 initial) {
    if (!block.resumes) return fill(initial);
    const Index stride = block.partial_stride;
    const float* partial = block.partial + rows.first * stride + column;
    LW_FOR_TILE(i, j) at[i][j] = load(partial + i * stride + j * kLanes);
  }

  LW_INLINE void end(const Block& block, const Rows& rows, Index column) {
    if (block.finishes) {
      const Index last = smaller(kLanes, block.columns - column - (kVectors - 1) * kLanes);
      return finish(block.epilogue, rows.c, rows.residual, column, last);
    }
    const Index stride = block.partial_stride;
    float* partial = block.partial + rows.first * stride + column;
    LW_FOR_TILE(i, j) store(at[i][j], partial + i * stride + j * kLanes);
  }

  // `last` is the number of columns in the last vector.
  LW_INLINE void finish(const Epilogue& epilogue, float* const* outputs,
                        const float* const* residuals, Index column, Index last) {
    if (epilogue.scale != nullptr) {
      LW_FOR_TILE(i, j) at[i][j] = at[i][j] * fetch(epilogue.scale + column, j, last);
    } else if (epilogue.alpha != 1) {
      LW_FOR_TILE(i, j) at[i][j] = at[i][j] * splat(epilogue.alpha);
    }
    if (epilogue.bias != nullptr) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const F32 bias = fetch(epilogue.bias + column, j, last);
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) at[i][j] = at[i][j] + bias;
      }
    }
    if (epilogue.residual != nullptr) {
      const F32 beta = splat(epilogue.beta);
      LW_FOR_TILE(i, j) {
        at[i][j] = mul_add(beta, fetch(residuals[i] + column, j, last), at[i][j]);
      }
    }
    if (epilogue.clamps) {
      const F32 low = splat(epilogue.parameters[0]);
      const F32 high = splat(epilogue.parameters[1]);
      LW_FOR_TILE(i, j) at[i][j] = clamp(at[i][j], low, high);
    }
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) {
      float* c = outputs[i] + column;
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        store_first(at[i][j], c + j * kLanes, j + 1 < kVectors ? kLanes : last);
      }
    }
  }

  static LW_INLINE F32 fetch(const float* row, int j, Index last) {
    return j + 1 < kVectors ? load(row + j * kLanes) : load_first(row + j * kLanes, last);
  }
};

LW_TIER_END
