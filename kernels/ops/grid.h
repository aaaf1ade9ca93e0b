// Cuts a batch of matrices into rectangles: across a matrix, then down it, then through the batch.
#pragma once

#include <array>

#include "kernels/ops/sizes.h"

namespace lw {

// How far each operand moves along one batch dimension.
struct BatchAxis {
  Index count = 1;
  Index a = 0;
  Index b = 0;
  Index c = 0;
};

// Where one matrix of a batch starts in each operand.
struct Offsets {
  Index a = 0;
  Index b = 0;
  Index c = 0;
};

// C is m x n, and each of its sums has k terms.
struct ProductShape {
  Index m, n, k;
  std::array<BatchAxis, 2> batch;

  Index matrices() const { return batch[0].count * batch[1].count; }
  bool is_empty() const { return m == 0 || n == 0 || matrices() == 0; }
};

struct Rectangle {
  Range rows;
  Range columns;
  Offsets offsets;
};

class Grid {
 public:
  explicit Grid(const ProductShape& shape) : shape_(shape) {}

  // No larger than given, and smaller until there are `wanted`. Returns how many there are.
  Index cut(Index rows, Index row_step, Index columns, Index column_step, Index wanted);

  Rectangle at(Index index) const;
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }

 private:
  const ProductShape& shape_;
  Index rows_ = 0;
  Index columns_ = 0;
  Index down_ = 0;
  Index across_ = 0;
  Index count_ = 0;
};

}  // namespace lw
