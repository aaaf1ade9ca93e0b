// Memory that faults on any access outside it.
#pragma once

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <bit>

#include "reference/tensor.h"

namespace lanewise::testing {

enum class Edge { kStart, kEnd };

// Inaccessible until they are opened.
struct Pages {
#ifdef _WIN32
  static size_t size() { return 4096; }
  static void* reserve(size_t bytes) {
    return VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
  }
  static void open(void* start, size_t bytes, bool is_writeable) {
    DWORD earlier = 0;
    if (bytes == 0) return;
    VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE);
    VirtualProtect(start, bytes, is_writeable ? PAGE_READWRITE : PAGE_READONLY, &earlier);
  }
  static void release(void* start, size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }
#else
  static size_t size() { return sysconf(_SC_PAGESIZE); }
  static void* reserve(size_t bytes) {
    return mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
  static void open(void* start, size_t bytes, bool is_writeable) {
    mprotect(start, bytes, PROT_READ | (is_writeable ? PROT_WRITE : 0));
  }
  static void release(void* start, size_t bytes) { munmap(start, bytes); }
#endif
};

// Bytes that touch an inaccessible page at one edge.
class Guarded {
 public:
  Guarded(size_t bytes, Edge edge) {
    const size_t page = Pages::size();
    const size_t inner = (bytes + page - 1) / page * page;
    size_ = inner + 2 * page;
    mapping_ = static_cast<std::byte*>(Pages::reserve(size_));
    Pages::open(mapping_ + page, inner, true);
    data_ = mapping_ + page + (edge == Edge::kEnd ? inner - bytes : 0);
  }
  ~Guarded() { Pages::release(mapping_, size_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  std::byte* data() const { return data_; }

  void make_read_only() const {
    Pages::open(mapping_ + Pages::size(), size_ - 2 * Pages::size(), false);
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
