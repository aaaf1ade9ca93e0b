// Memory that the library owns.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/tables/bits.h"

namespace lw {

// Accepts null.
void deallocate(void* memory);

struct Free {
  void operator()(std::byte* memory) const { deallocate(memory); }
};
using Memory = std::unique_ptr<std::byte, Free>;

// Starts a cache line. Null if there is not enough.
Memory allocate(Index bytes);

// For memory that is streamed through again and again, where huge pages save TLB misses.
Memory allocate_long_lived(Index bytes);

}  // namespace lw
