// The scales and zero points at the head of a block of weights.
#pragma once

#include "kernels/simd/integers.h"

LW_TIER_BEGIN

class BlockHeader {
 public:
  LW_INLINE explicit BlockHeader(const Coding& coding)
      : has_half_scales_(coding.scale_bytes == 2),
        has_zero_points_(coding.zero_point_bytes != 0),
        zero_points_(coding.scale_bytes * kPanel),
        bytes_((coding.scale_bytes + coding.zero_point_bytes) * kPanel) {}

  LW_INLINE Index bytes() const { return bytes_; }

  // Of vector j, whose header is `offset` bytes from the tile's place.
  template <class Tile>
  LW_INLINE F32 scales(const Tile& tile, int j, Index offset) const {
    if (has_half_scales_) return load_f16(tile.b(j, offset, 2));
    return view<F32>(read<U32>(tile.b(j, offset)));
  }

  template <class Tile>
  LW_INLINE F32 zero_points(const Tile& tile, int j, Index offset, float usual) const {
    if (!has_zero_points_) return splat(usual);
    return to_float(load_bytes(tile.b(j, offset + zero_points_, 1)));
  }

 private:
  bool has_half_scales_;
  bool has_zero_points_;
  Index zero_points_;
  Index bytes_;
};

LW_TIER_END
