// The C++ library is linked in, so the linker sends its calls here too.
#include <windows.h>

#include <new>

#include "tests/support/faults.h"

namespace lanewise::testing {
namespace {

constinit std::atomic<int64_t> taken = 0;

void* counted(void* memory) {
  ++taken;
  return memory;
}

}  // namespace

int64_t heap_calls() { return taken; }

Fault allocations;
Fault thread_starts;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void* __real_malloc(size_t size);
void* __real_realloc(void* memory, size_t size);
void* __real_calloc(size_t count, size_t size);
void* __wrap_malloc(size_t size) { return counted(__real_malloc(size)); }
void* __wrap_realloc(void* memory, size_t size) { return counted(__real_realloc(memory, size)); }
void* __wrap_calloc(size_t count, size_t size) { return counted(__real_calloc(count, size)); }

// These two are called through a pointer, which the loader fills in.
using AlignedMalloc = void* (*)(size_t size, size_t alignment);
extern AlignedMalloc __real___imp__aligned_malloc;
AlignedMalloc __wrap___imp__aligned_malloc = [](size_t size, size_t alignment) {
  return counted(allocations.strikes() ? nullptr : __real___imp__aligned_malloc(size, alignment));
};

extern decltype(&CreateThread) __real___imp_CreateThread;
decltype(&CreateThread) __wrap___imp_CreateThread = [](auto... arguments) -> HANDLE {
  return thread_starts.strikes() ? nullptr : __real___imp_CreateThread(arguments...);
};

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace lanewise::testing

// The C++ library's own would go through _aligned_malloc, and meet the faults meant for ours.
void* operator new(size_t size, std::align_val_t alignment) {
  using namespace lanewise::testing;
  void* memory = counted(__real___imp__aligned_malloc(size + 1, static_cast<size_t>(alignment)));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
