#include "dispatch/os/memory.h"

#include <malloc.h>

#include "kernels/ops/sizes.h"

namespace lw {

void deallocate(void* memory) { _aligned_free(memory); }

Memory allocate(Index bytes) {
  return Memory(static_cast<std::byte*>(_aligned_malloc(static_cast<size_t>(bytes), kCacheLine)));
}

// Large pages need a privilege that programs seldom have.
Memory allocate_long_lived(Index bytes) { return allocate(bytes); }

}  // namespace lw
