#pragma once

#include <alloca.h>
#include <pthread.h>

#include <cstddef>
#include <functional>

namespace lanewise::testing {

// Runs `work` with 64 KiB of stack, less what a new thread uses. Some systems allow no stack so
// small, so a larger one is used up first. A sanitizer's frames are larger, and get more.
inline void run_on_small_stack(std::function<void()> work) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  static constexpr size_t kRoom = size_t{512} << 10;
#else
  static constexpr size_t kRoom = size_t{58} << 10;
#endif
  const auto start = [](void* function) -> void* {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    void* lowest = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    const size_t left = static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(lowest);
    void* volatile used_up = alloca(left - kRoom);
    (*static_cast<std::function<void()>*>(function))();
    return used_up;
  };
  pthread_t thread;
  if (pthread_create(&thread, nullptr, start, &work) != 0) throw std::bad_alloc();
  pthread_join(thread, nullptr);
}

}  // namespace lanewise::testing
