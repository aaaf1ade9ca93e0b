#include "reference/strided_tensor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lanewise::reference {

StridedTensor::StridedTensor(const Sizes& sizes, bool keeps_rows, Random& random)
    : sizes(sizes), strides(sizes.size()) {
  Sizes inner_first(sizes.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  const bool is_plain = random.one_in(2);
  for (int64_t i = keeps_rows ? 1 : 0; !is_plain && i < std::ssize(sizes); ++i)
    std::swap(inner_first[i], inner_first[random.between(i, std::ssize(sizes) - 1)]);
  int64_t span = 1;
  for (const int64_t axis : inner_first) {
    const bool has_gap = !is_plain && (span > 1 || !keeps_rows) && random.one_in(4);
    strides[axis] = span + (has_gap ? 3 : 0);
    span += (sizes[axis] - 1) * strides[axis];
  }
  storage.assign(span, NAN);
  const Tensor values = random_tensor(count(), random);
  for (int64_t i = 0; i < count(); i += columns()) {
    const int64_t row = offset(index_of(i));
    for (int64_t j = 0; j < columns(); ++j)
      storage[j == 0 ? row : row + j * strides.back()] = 4 * values[i + j];
  }
}

int64_t StridedTensor::offset(const Sizes& index) const {
  int64_t offset = 0;
  for (size_t i = 0; i < sizes.size(); ++i)
    offset += sizes[i] == 1 ? 0 : strides[i] * index[index.size() - sizes.size() + i];
  return offset;
}

int64_t StridedTensor::count() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Sizes StridedTensor::index_of(int64_t element) const {
  Sizes index(sizes.size());
  for (size_t i = sizes.size(); i-- > 0; element /= sizes[i]) index[i] = element % sizes[i];
  return index;
}

lw_tensor StridedTensor::described(const void* data) const {
  lw_tensor result{data, static_cast<int32_t>(sizes.size()), LW_TYPE_F32, {}, {}};
  std::ranges::copy(sizes, result.size);
  std::ranges::copy(strides, result.stride);
  return result;
}

Sizes random_sizes(int64_t size, Random& random) {
  Sizes sizes(random.between(1, 4));
  for (int64_t& each : sizes) each = random.between(1, 3 + size);
  sizes.back() = random.between(1, sizes.size() < 3 ? 70 * size * size * size : 35 * size);
  return sizes;
}

Sizes shrunk(Sizes sizes, int64_t kept, Random& random) {
  sizes.erase(sizes.begin(), sizes.begin() + random.between(0, std::ssize(sizes) - kept));
  for (int64_t i = 0; i + kept < std::ssize(sizes); ++i) {
    if (random.one_in(2)) sizes[i] = 1;
  }
  return sizes;
}

}  // namespace lanewise::reference
