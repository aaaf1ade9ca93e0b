// A tile of sums in registers: where it starts, and how it ends in partial sums or outputs.
#pragma once

#include "kernels/micro/register_tile.h"

LW_TIER_BEGIN

template <int kRows, int kVectors>
struct Sums {
  F32 at[kRows][kVectors];

  // An implicit one would miss Highway's target attribute on AArch64.
  LW_INLINE Sums() {}

  LW_INLINE void fill(F32 value) { LW_FOR_TILE(i, j) at[i][j] = value; }

  LW_INLINE void start(const PartialSums& partial, Index row, Index column, F32 initial) {
    if (__builtin_expect(!partial.resumes, 1)) return fill(initial);
    const float* rows[kRows];
    space_out(rows, partial.start + row * partial.stride + column, partial.stride);
    LW_FOR_TILE(i, j) at[i][j] = load(rows[i] + j * kLanes);
  }

  // For a GemmBlock or a WindowBlock.
  template <class Block>
  LW_INLINE void end(const Block& block, Index row, Index column) {
    const PartialSums& partial = block.partial;
    if (__builtin_expect(partial.finishes, 1)) {
      const Index last = smaller(kLanes, block.columns - column - (kVectors - 1) * kLanes);
      return finish(block.c.epilogue, OutputRows{block.c, row}, column, last);
    }
    float* rows[kRows];
    space_out(rows, partial.start + row * partial.stride + column, partial.stride);
    LW_FOR_TILE(i, j) store(at[i][j], rows[i] + j * kLanes);
  }

  // `last` is the number of columns in the last vector.
  template <class Places>
  LW_INLINE void finish(const Epilogue& epilogue, const Places& places, Index column, Index last) {
    if (__builtin_expect(epilogue.scale != nullptr || epilogue.alpha != 1, 0)) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const F32 scale = epilogue.scale == nullptr ? splat(epilogue.alpha)
                                                    : load(epilogue.scale + column + j * kLanes);
        LW_UNROLL
        for (int i = 0; i < kRows; ++i) at[i][j] = at[i][j] * scale;
      }
    }
    if (epilogue.bias != nullptr) add_bias(epilogue.bias + column);
    if (__builtin_expect(epilogue.residual != nullptr, 0)) {
      const F32 beta = splat(epilogue.beta);
      const float* residuals[kRows];
      places.find_residuals(residuals, column);
      alignas(F32) float tails[kRows][kLanes];
      if (kHasCheapTails || __builtin_expect(last == kLanes, 1)) {
        LW_FOR_TILE(i, j)
        at[i][j] = mul_add(beta, fetch(residuals[i], j, kHasCheapTails ? last : kLanes), at[i][j]);
      } else {
        const Tails<const float> ragged(residuals);
        LW_NO_UNROLL
        for (int i = 0; i < kRows; ++i) store(load_first(ragged.rows[i], last), tails[i]);
        LW_FOR_TILE(i, j) {
          const float* from = j + 1 < kVectors ? residuals[i] + j * kLanes : tails[i];
          at[i][j] = mul_add(beta, load(from), at[i][j]);
        }
      }
    }
    if (epilogue.clamps) clamp_to(epilogue.parameters);
    float* outputs[kRows];
    places.find_c(outputs, column);
    if (__builtin_expect(last == kLanes, 1)) {
      LW_FOR_TILE(i, j) store(at[i][j], outputs[i] + j * kLanes);
    } else if constexpr (kHasCheapTails) {
      LW_FOR_TILE(i, j) {
        j + 1 < kVectors ? store(at[i][j], outputs[i] + j * kLanes)
                         : store_first(at[i][j], outputs[i] + j * kLanes, last & (kLanes - 1));
      }
    } else {
      alignas(F32) float tails[kRows][kLanes];
      LW_FOR_TILE(i, j) store(at[i][j], j + 1 < kVectors ? outputs[i] + j * kLanes : tails[i]);
      const Tails<float> ragged(outputs);
      LW_NO_UNROLL
      for (int i = 0; i < kRows; ++i)
        store_first(load(tails[i]), ragged.rows[i], last & (kLanes - 1));
    }
  }

  LW_INLINE void add_bias(const float* bias) {
    LW_FOR_TILE(i, j) at[i][j] = at[i][j] + load(bias + j * kLanes);
  }

  LW_INLINE void clamp_to(const float* bounds) {
    const F32 low = splat(bounds[0]);
    const F32 high = splat(bounds[1]);
    LW_FOR_TILE(i, j) at[i][j] = clamp(at[i][j], low, high);
  }

  static LW_INLINE F32 fetch(const float* row, int j, Index last) {
    return j + 1 < kVectors ? load(row + j * kLanes) : load_first(row + j * kLanes, last);
  }

 private:
  // Without masks, part of a vector takes much code. So the rows share one copy of it, in a loop.
  static constexpr bool kHasCheapTails = kHasMasks || kRows == 1;

  // Where each row's last vector is. As a copy, it lets the rows themselves stay in registers.
  template <class T>
  struct Tails {
    LW_INLINE explicit Tails(T* const (&starts)[kRows]) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) rows[i] = starts[i] + (kVectors - 1) * kLanes;
    }

    T* rows[kRows];
  };
};

LW_TIER_END
