// The scales and zero points at the head of a block of weights.
#pragma once

#include "kernels/simd/integers.h"
#include "kernels/tables/weight_types.h"

LW_TIER_BEGIN

class BlockHeader {
 public:
  LW_INLINE explicit BlockHeader(const WeightLayout& layout)
      : has_half_scales_(layout.scale_bytes == 2),
        has_zero_points_(layout.zero_point_bytes != 0),
        zero_points_(layout.scale_bytes * kPanel),
        bytes_((layout.scale_bytes + layout.zero_point_bytes) * kPanel) {}

  LW_INLINE Index bytes() const { return bytes_; }

  LW_INLINE bool has_zero_points() const { return opaque(has_zero_points_); }

  // The header is `offset` bytes from the tile's place.
  template <class Tile, int kVectors>
  LW_INLINE void read_scales(const Tile& tile, Index offset, F32 (&scales)[kVectors]) const {
    if (opaque(has_half_scales_)) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) scales[j] = load_f16(tile.b(j, offset, 2));
    } else {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) scales[j] = view<F32>(read<U32>(tile.b(j, offset)));
    }
  }

  template <class Tile>
  LW_INLINE U32 zero_points(const Tile& tile, Index offset, int j) const {
    return load_bytes(tile.b(j, offset + zero_points_, 1));
  }

 private:
  bool has_half_scales_;
  bool has_zero_points_;
  Index zero_points_;
  Index bytes_;
};

LW_TIER_END
