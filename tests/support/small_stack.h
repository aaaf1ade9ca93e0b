#pragma once

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>

namespace lanewise::testing {

// The lowest address that this thread's frames may use.
inline uintptr_t stack_limit() {
#ifdef _WIN32
  ULONG_PTR lowest = 0;
  ULONG_PTR highest = 0;
  GetCurrentThreadStackLimits(&lowest, &highest);
  return lowest + 4 * 4096;  // The guard pages.
#else
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
#endif
}

// Runs `work` with 64 KiB of stack, less what a new thread uses. Some systems allow no stack so
// small, so a larger one is used up first. A sanitizer's frames are larger, and get more.
inline void run_on_small_stack(const std::function<void()>& work) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  static constexpr size_t kRoom = size_t{512} << 10;
#else
  static constexpr size_t kRoom = size_t{58} << 10;
#endif
  std::thread([&] {
    const size_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack_limit();
    [[maybe_unused]] void* volatile used_up = __builtin_alloca(left - kRoom);
    work();
  }).join();
}

}  // namespace lanewise::testing
