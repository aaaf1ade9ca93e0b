#include "adapters/ggml/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace lanewise::ggml {
namespace {

void advise(uintptr_t start, uintptr_t end, int advice) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, advice);
}

}  // namespace

Memory allocate_weights(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* memory = nullptr;
  if (posix_memalign(&memory, kHugePage, bytes) != 0) return nullptr;
  // Whole pages only, so that nothing is wasted. It is advice: failure changes nothing.
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return Memory(static_cast<std::byte*>(memory));
}

MemorySizes system_memory() {
  const auto bytes = [](int pages) { return static_cast<size_t>(sysconf(pages) * getpagesize()); };
  return {bytes(_SC_AVPHYS_PAGES), bytes(_SC_PHYS_PAGES)};
}

ReadOnce::ReadOnce(const void* data, size_t size) {
  const auto place = reinterpret_cast<uintptr_t>(data);
  std::ifstream maps("/proc/self/maps");
  uintptr_t start = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string access;
  while (maps >> std::hex >> start >> dash >> end >> access && end <= place)
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  // The same advice would wipe memory that is private.
  if (!maps || place < start || access != "r--s") return;
  advise(start, end, MADV_DONTNEED);
  const uintptr_t page = getpagesize();
  start_ = (place + page - 1) / page * page;
  end_ = std::min(end, (place + size) / page * page);
  // This makes them a mapping of their own. Otherwise, reading a small tensor beside them would
  // bring back up to 2 MB of them.
  advise(start_, end_, MADV_DONTDUMP);
}

ReadOnce::~ReadOnce() { advise(start_, end_, MADV_DONTNEED); }

}  // namespace lanewise::ggml
