// One block of memory, in huge pages where it fills them. Many small blocks would miss the TLB.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>

namespace lanewise::onnx {

class Memory {
 public:
  static constexpr size_t kLineBytes = 64;

  Memory() = default;
  explicit Memory(size_t bytes) : size_(bytes) {
    constexpr size_t kHugePage = size_t{2} << 20;
    void* start = nullptr;
    if (posix_memalign(&start, bytes < kHugePage ? kLineBytes : kHugePage, bytes + 1) != 0)
      throw std::bad_alloc();
    start_.reset(static_cast<std::byte*>(start));
    // It is advice: failure changes nothing.
    if (bytes >= kHugePage) madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }

  std::byte* data() const { return start_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* start) const { std::free(start); }
  };

  std::unique_ptr<std::byte, Free> start_;
  size_t size_ = 0;
};

}  // namespace lanewise::onnx
