// Memory that faults on any access outside it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "reference/tensor.h"

namespace lanewise::testing {

enum class Edge { kStart, kEnd };

// Bytes that touch an inaccessible page at one edge.
class Guarded {
 public:
  Guarded(size_t bytes, Edge edge) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t inner = (bytes + page - 1) / page * page;
    size_ = inner + 2 * page;
    mapping_ = static_cast<std::byte*>(
        mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + page, inner, PROT_READ | PROT_WRITE);
    data_ = mapping_ + page + (edge == Edge::kEnd ? inner - bytes : 0);
  }
  ~Guarded() { munmap(mapping_, size_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  std::byte* data() const { return data_; }

  void make_read_only() const {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    mprotect(mapping_ + page, size_ - 2 * page, PROT_READ);
  }

 private:
  std::byte* mapping_;
  size_t size_;
  std::byte* data_;
};

// A guarded copy of a tensor, with a marked NaN in a gap after each row but the last.
class GuardedRows {
 public:
  GuardedRows(std::span<const float> values, int64_t width, int64_t gap, Edge edge)
      : width_(width),
        stride_(width + gap),
        size_(values.empty() ? 0 : std::ssize(values) / width * stride_ - gap),
        memory_(size_ * sizeof(float), edge) {
    for (int64_t i = 0; i < size_; ++i) {
      data()[i] =
          is_gap(i) ? std::bit_cast<float>(kMark) : values[i / stride_ * width + i % stride_];
    }
  }

  float* data() const { return size_ == 0 ? nullptr : reinterpret_cast<float*>(memory_.data()); }
  int64_t stride() const { return stride_; }

  reference::Tensor values() const {
    reference::Tensor values;
    for (int64_t i = 0; i < size_; ++i) {
      if (!is_gap(i)) values.push_back(data()[i]);
    }
    return values;
  }

  bool gaps_are_unchanged() const {
    for (int64_t i = 0; i < size_; ++i) {
      if (is_gap(i) && std::bit_cast<uint32_t>(data()[i]) != kMark) return false;
    }
    return true;
  }

 private:
  static constexpr uint32_t kMark = 0x7FA5A5A5;  // Signalling, so that arithmetic would change it.

  bool is_gap(int64_t i) const { return i % stride_ >= width_; }

  int64_t width_, stride_, size_;
  Guarded memory_;
};

}  // namespace lanewise::testing
