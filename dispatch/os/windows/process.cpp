#include "dispatch/os/process.h"

#include <windows.h>

#include "dispatch/os/windows/wide_path.h"

namespace lw {

int32_t process_id() { return static_cast<int32_t>(GetCurrentProcessId()); }
int32_t thread_id() { return static_cast<int32_t>(GetCurrentThreadId()); }

int64_t nanoseconds_now() {
  constexpr int64_t kSecond = 1'000'000'000;
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return ticks.QuadPart / rate.QuadPart * kSecond +
         ticks.QuadPart % rate.QuadPart * kSecond / rate.QuadPart;
}

// From the system, since the program may have another C runtime, with its own copy.
const char* environment_variable(const char* name, std::span<char> room) {
  wchar_t wide_name[64];
  wchar_t value[kMaxPathBytes];
  if (!to_wide(name, wide_name)) return nullptr;
  const DWORD length = GetEnvironmentVariableW(wide_name, value, kMaxPathBytes);
  if (length == 0) return nullptr;
  // No path, tier or number is spelt so, and each reader's error shows it.
  return length < kMaxPathBytes && to_utf8(value, room) ? room.data() : "<too long>";
}

bool is_privileged() { return false; }

}  // namespace lw
