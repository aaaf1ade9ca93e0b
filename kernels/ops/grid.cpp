#include "kernels/ops/grid.h"

namespace lw {

Index Grid::cut(Index rows, Index row_step, Index columns, Index column_step, Index wanted) {
  const auto count_rectangles = [&] {
    rows_ = even_piece(shape_.m, rows, row_step);
    columns_ = even_piece(shape_.n, columns, column_step);
    down_ = divide_up(shape_.m, rows_);
    across_ = divide_up(shape_.n, columns_);
    count_ = shape_.matrices() * down_ * across_;
  };
  // Halving the longer side keeps rectangles square, which moves the fewest bytes for their work.
  for (count_rectangles(); count_ < wanted; count_rectangles()) {
    const bool rows_divide = rows_ > row_step;
    const bool columns_divide = columns_ > column_step;
    if (columns_divide && (!rows_divide || 2 * columns_ >= rows_)) {
      columns = round_up(columns_ / 2, column_step);
    } else if (rows_divide) {
      rows = round_up(rows_ / 2, row_step);
    } else {
      break;
    }
  }
  return count_;
}

Rectangle Grid::at(Index index) const {
  if (count_ == 1) return {{0, shape_.m}, {0, shape_.n}, {}};
  const Index band = index / across_;
  const Index matrix = band / down_;
  const auto& [first, second] = shape_.batch;
  const Index outer = matrix / second.count;
  const Index inner = matrix % second.count;
  return {piece(band % down_, rows_, shape_.m),
          piece(index % across_, columns_, shape_.n),
          {outer * first.a + inner * second.a, outer * first.b + inner * second.b,
           outer * first.c + inner * second.c}};
}

}  // namespace lw
