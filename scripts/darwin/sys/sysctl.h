// Stands in for Apple's headers, so that clang-tidy can read the sources for macOS.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

extern "C" {
int sysctlbyname(const char* name, void* value, size_t* size, void* change, size_t change_size);
int pthread_threadid_np(void* thread, uint64_t* id);
int issetugid();
}
