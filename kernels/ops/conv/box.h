// Pieces of a four-dimensional range: images and three axes, or a kernel's axes and its channels.
#pragma once

#include <array>

#include "kernels/ops/sizes.h"

namespace lw {

using Shape = std::array<Index, 4>;
using Box = std::array<Range, 4>;

// The largest piece of `whole`, contiguous in its order, that has at most about `limit` elements.
inline Shape contiguous_piece(const Shape& whole, Index limit) {
  Shape shape{1, 1, 1, 1};
  for (int i = 3; i >= 0; --i) {
    shape[i] = even_piece(whole[i], limit);
    if (shape[i] < whole[i]) break;
    limit /= shape[i];
  }
  return shape;
}

inline Index count_pieces(const Shape& whole, const Shape& shape) {
  Index count = 1;
  for (int i = 0; i < 4; ++i) count *= divide_up(whole[i], shape[i]);
  return count;
}

inline Box piece_at(Index index, const Shape& shape, const Shape& whole) {
  Box box;
  for (int i = 3; i >= 0; --i) {
    const Index count = divide_up(whole[i], shape[i]);
    box[i] = piece(index % count, shape[i], whole[i]);
    index /= count;
  }
  return box;
}

inline Index elements(const Shape& shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }

}  // namespace lw
