// Sizes and axes, and the errors that a model or its inputs can cause.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <span>
#include <stdexcept>
#include <string>

namespace lanewise::onnx {

// A vector that holds a usual tensor's axes without allocating, since a run makes thousands.
class Sizes {
 public:
  using value_type = int64_t;

  Sizes() = default;
  explicit Sizes(int64_t count, int64_t value = 0) { insert(end(), count, value); }
  Sizes(std::initializer_list<int64_t> values) : Sizes(values.begin(), values.end()) {}
  template <std::forward_iterator Iterator>
  Sizes(Iterator first, Iterator last) {
    std::copy(first, last, open(end(), std::distance(first, last)));
  }
  Sizes(const Sizes& other) { *this = other; }
  Sizes& operator=(const Sizes& other) {
    if (this == &other) return *this;
    if (other.size_ > room_) reserve(other.size_);
    size_ = other.size_;
    // A fixed size makes it a few moves.
    std::memcpy(data_, other.data_, sizeof inline_);
    for (int32_t i = kInline; i < size_; ++i) data_[i] = other.data_[i];
    return *this;
  }
  ~Sizes() {
    if (data_ != inline_) delete[] data_;
  }

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return data_; }
  int64_t* end() { return data_ + size_; }
  const int64_t* begin() const { return data_; }
  const int64_t* end() const { return data_ + size_; }
  int64_t& operator[](int64_t index) { return data_[index]; }
  int64_t operator[](int64_t index) const { return data_[index]; }
  int64_t& back() { return data_[size_ - 1]; }
  int64_t back() const { return data_[size_ - 1]; }
  bool operator==(const Sizes& other) const {
    return std::equal(begin(), end(), other.begin(), other.end(), std::equal_to());
  }

  Sizes before(int64_t axis) const { return {begin(), begin() + axis}; }
  Sizes from(int64_t axis) const { return {begin() + axis, end()}; }
  Sizes with(int64_t axis, int64_t size) const {
    Sizes result = *this;
    result[axis] = size;
    return result;
  }
  Sizes then(const Sizes& rest) const {
    Sizes result = *this;
    std::ranges::copy(rest, result.open(result.end(), rest.size()));
    return result;
  }

  void push_back(int64_t value) { *open(end(), 1) = value; }
  void insert(const int64_t* place, int64_t count, int64_t value) {
    std::fill_n(open(place, count), count, value);
  }
  void erase(int64_t index) {
    for (--size_; index < size_; ++index) data_[index] = data_[index + 1];
  }

 private:
  static constexpr int32_t kInline = 6;

  void reserve(int64_t count);
  int64_t* open(const int64_t* place, int64_t count) {
    const int64_t index = place - data_;
    if (count > room_ - size_) reserve(size_ + count);
    for (int64_t i = size_ - 1; i >= index; --i) data_[i + count] = data_[i];
    size_ += static_cast<int32_t>(count);
    return data_ + index;
  }

  int64_t* data_ = inline_;
  int32_t size_ = 0;
  int32_t room_ = kInline;
  int64_t inline_[kInline] = {};
};

// These throw std::invalid_argument, which a run reports as the model's or the caller's mistake.
[[noreturn]] void reject(const std::string& problem);
inline void require(bool condition, const char* problem) {
  if (!condition) reject(problem);
}

inline int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product) && product >= 0 && product < INT64_MAX / 128,
          "a size is negative, or a tensor is too large");
  return product;
}

inline int64_t element_count(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count = checked_product(count, size);
  return count;
}

int64_t resolve_axis(int64_t axis, int64_t rank);
// Resolved, in order and each once.
Sizes sorted_axes(Sizes axes, int64_t rank);
Sizes broadcast_sizes(const Sizes& a, const Sizes& b);
std::string to_text(const Sizes& sizes);

// Axes, from the outermost in memory to the innermost.
using Order = Sizes;

Order row_major(int64_t rank);
Order with_innermost(int64_t rank, int64_t axis);
inline Order channels_last(int64_t rank) { return with_innermost(rank, 1); }

}  // namespace lanewise::onnx
