#include "tests/support/faults.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <thread>

namespace lanewise::testing {

namespace {

constinit std::atomic<int64_t> taken = 0;

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
  std::atomic<bool> has_begun = false;

  static void* begin(void* self) {
    auto& start = *static_cast<ThreadStart*>(self);
    void* (*const routine)(void*) = start.routine;
    void* const argument = start.argument;
    start.has_begun = true;
    return routine(argument);
  }
};

}  // namespace

int64_t heap_calls() { return taken; }

Fault allocations;
Fault thread_starts;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

int __real_posix_memalign(void** memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  ++taken;
  return allocations.strikes() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

void* __real_mmap64(void*, size_t, int, int, int, off64_t);
void* __wrap_mmap64(void* start, size_t size, int access, int flags, int file, off64_t offset) {
  ++taken;
  return __real_mmap64(start, size, access, flags, file, offset);
}

// TSan does not report this one to its hook.
void* __real_aligned_alloc(size_t alignment, size_t size);
void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  ++taken;
  return __real_aligned_alloc(alignment, size);
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

constexpr bool kThreadsAllocateAtStart = true;

// A sanitizer has its own allocator, which calls this.
void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t /*size*/) { ++taken; }

#else

constexpr bool kThreadsAllocateAtStart = false;

// These take the place of glibc's, for every library in the process.
void* __libc_malloc(size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static void* counted(void* memory) {
  ++taken;
  return memory;
}
void* malloc(size_t size) noexcept { return counted(__libc_malloc(size)); }
void* realloc(void* memory, size_t size) noexcept { return counted(__libc_realloc(memory, size)); }
void* calloc(size_t count, size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* memalign(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

#endif

int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*start)(void*), void* argument) {
  if (thread_starts.strikes()) return EAGAIN;
  if (!kThreadsAllocateAtStart) return __real_pthread_create(thread, attributes, start, argument);
  // Waits, so that the sanitizer's own allocations are not charged to a later call.
  ThreadStart pending{start, argument};
  const int error = __real_pthread_create(thread, attributes, ThreadStart::begin, &pending);
  while (error == 0 && !pending.has_begun) std::this_thread::yield();
  return error;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace lanewise::testing
