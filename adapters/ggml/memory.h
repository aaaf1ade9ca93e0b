// The backend's calls to the operating system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace lanewise::ggml {

struct Free {
  void operator()(std::byte* memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<std::byte, Free>;

// In huge pages where the system has them, since every token reads all of it. Null if there is
// none.
Memory allocate_weights(size_t bytes);

struct MemorySizes {
  size_t free, total;
};
MemorySizes system_memory();

// Bytes that are read once. If they lie in a read-only mapping of a file, its pages stop counting
// as this process's, before and afterwards. Whatever is read again comes back from the system's
// cache.
class ReadOnce {
 public:
  ReadOnce(const void* data, size_t size);
  ReadOnce(const ReadOnce&) = delete;
  ReadOnce& operator=(const ReadOnce&) = delete;
  ~ReadOnce();

 private:
  uintptr_t start_ = 0;  // Of their whole pages.
  uintptr_t end_ = 0;
};

}  // namespace lanewise::ggml
