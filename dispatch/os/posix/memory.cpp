#include "dispatch/os/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "kernels/ops/sizes.h"

namespace lw {
namespace {

Memory allocate_aligned(Index bytes, Index alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<size_t>(alignment), static_cast<size_t>(bytes)) != 0) {
    return nullptr;
  }
  return Memory(static_cast<std::byte*>(memory));
}

}  // namespace

void deallocate(void* memory) { std::free(memory); }

Memory allocate(Index bytes) { return allocate_aligned(bytes, kCacheLine); }

Memory allocate_long_lived(Index bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Index kHugePage = Index{2} << 20;
  if (bytes < kHugePage) return allocate(bytes);
  Memory memory = allocate_aligned(bytes, kHugePage);
  // Whole pages only, so that nothing is wasted. It is advice: failure changes nothing.
  if (memory) madvise(memory.get(), static_cast<size_t>(bytes & -kHugePage), MADV_HUGEPAGE);
  return memory;
#else
  return allocate(bytes);
#endif
}

}  // namespace lw
