// Memory that the library owns.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "kernels/table.h"

namespace lw {

struct Free {
  void operator()(std::byte* memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<std::byte, Free>;

// Starts a cache line. Null if there is not enough.
Memory allocate(Index bytes);

// For memory that is streamed through again and again, where huge pages save TLB misses.
Memory allocate_long_lived(Index bytes);

}  // namespace lw
