// Storage for operands.
#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstdint>
#include <new>
#include <vector>

#include "reference/random.h"

namespace lanewise::reference {

// Starts a cache line and, if large, lies in huge pages: every library's best case.
template <class T>
struct PageAllocator {
  using value_type = T;

  PageAllocator() = default;
  template <class Other>
  explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    const size_t bytes = count * sizeof(T);
    const size_t alignment = alignment_for(bytes);
    const size_t whole = (bytes + alignment - 1) / alignment * alignment;
    void* memory = operator new (whole, std::align_val_t{alignment});
#ifdef __linux__
    if (alignment == kHugePage) madvise(memory, whole, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t count) {
    operator delete (memory, std::align_val_t{alignment_for(count * sizeof(T))});
  }
  bool operator==(const PageAllocator&) const = default;

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;
  static size_t alignment_for(size_t bytes) { return bytes >= kHugePage / 8 ? kHugePage : 64; }
};

using Tensor = std::vector<float, PageAllocator<float>>;
using Bytes = std::vector<std::byte, PageAllocator<std::byte>>;

inline Tensor random_tensor(int64_t size, Random& random) {
  Tensor tensor(static_cast<size_t>(size));
  random.fill(tensor);
  return tensor;
}

// Null if empty, which is how the API spells "absent".
inline const float* data_or_null(const Tensor& tensor) {
  return tensor.empty() ? nullptr : tensor.data();
}

}  // namespace lanewise::reference
