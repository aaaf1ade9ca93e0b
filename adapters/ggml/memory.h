// The backend's calls to the operating system.
#pragma once

#include <cstddef>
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

// If `address` lies in a read-only mapping of a file, that mapping's pages stop counting as this
// process's. Whatever is read again comes back from the system's cache.
void release_mapped_file(const void* address);

}  // namespace lanewise::ggml
