#include "adapters/onnxruntime/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <new>

namespace lanewise::onnx {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr std::align_val_t kLineAlignment{Memory::kLineBytes};

}  // namespace

Memory::Memory(int64_t bytes) : size_(bytes) {
  const auto size = static_cast<size_t>(bytes);
  if (size < kHugePage / 2) {
    start_.reset(static_cast<std::byte*>(operator new(size, kLineAlignment)));
    return;
  }
  size_t room = size + kHugePage;
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const Free free{start, room};
  start_ = {static_cast<std::byte*>(std::align(kHugePage, size, start, room)), free};
  // It is advice: failure changes nothing.
  madvise(data(), size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void Memory::Free::operator()(std::byte* start) const {
  if (mapping == nullptr) return operator delete(start, kLineAlignment);
  munmap(mapping, mapped_bytes);
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace lanewise::onnx
