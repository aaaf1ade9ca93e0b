#include "adapters/onnxruntime/memory.h"

#include <new>

#include "adapters/onnxruntime/os/system.h"

namespace lanewise::onnx {
namespace {

constexpr std::align_val_t kLineAlignment{Memory::kLineBytes};

}  // namespace

Memory::Memory(int64_t bytes) : size_(bytes) {
  const auto size = static_cast<size_t>(bytes);
  if (size < kHugePage / 2) {
    start_.reset(static_cast<std::byte*>(operator new(size, kLineAlignment)));
    return;
  }
  size_t room = size + kHugePage;
  void* start = map_pages(room);
  if (start == nullptr) throw std::bad_alloc();
  const Free free{start, room};
  start_ = {static_cast<std::byte*>(std::align(kHugePage, size, start, room)), free};
  prefer_huge_pages(data(), size / kHugePage * kHugePage);
}

void Memory::Free::operator()(std::byte* start) const {
  if (mapping == nullptr) return operator delete(start, kLineAlignment);
  unmap_pages(mapping, mapped_bytes);
}

}  // namespace lanewise::onnx
