// Seeded tensors of any layout.
#pragma once

#include <lanewise/tensor.h>

#include "reference/tensor.h"

namespace lanewise::reference {

using Sizes = std::vector<int64_t>;

// Its axes lie in any order, with NaN in the gaps.
struct StridedTensor {
  StridedTensor() = default;
  StridedTensor(const Sizes& sizes, bool keeps_rows, Random& random);

  // `index` may have more axes, along which the tensor is broadcast.
  int64_t offset(const Sizes& index) const;
  double at(const Sizes& index, double otherwise = 0) const {
    return storage.empty() ? otherwise : storage[offset(index)];
  }
  int64_t count() const;
  int64_t columns() const { return sizes.empty() ? 1 : sizes.back(); }
  Sizes index_of(int64_t element) const;
  // For the library, with a copy of its storage at `data`.
  lw_tensor described(const void* data) const;

  Sizes sizes;
  Sizes strides;
  Tensor storage;  // Empty if the tensor is absent.
};

// `size` is as in random_cases.h.
Sizes random_sizes(int64_t size, Random& random);
// Sizes that broadcast to `sizes`, and keep its last `kept` axes.
Sizes shrunk(Sizes sizes, int64_t kept, Random& random);

}  // namespace lanewise::reference
