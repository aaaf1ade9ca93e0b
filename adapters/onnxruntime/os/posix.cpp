#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "adapters/onnxruntime/os/system.h"

namespace lanewise::onnx {
namespace {

#ifdef MAP_POPULATE
constexpr int kReadAhead = MAP_POPULATE;
#else
constexpr int kReadAhead = 0;
#endif

}  // namespace

void* map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

void unmap_pages(void* start, size_t bytes) { munmap(start, bytes); }

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::shared_ptr<void> map_file(const std::filesystem::path& path, size_t size,
                               std::error_code& error) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start =
      file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE | kReadAhead, file, 0);
  error = {start == MAP_FAILED ? errno : 0, std::generic_category()};
  if (file >= 0) close(file);
  if (error) return nullptr;
  return {start, [size](void* first) { munmap(first, size); }};
}

}  // namespace lanewise::onnx
