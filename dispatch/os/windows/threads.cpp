#include "dispatch/os/threads.h"

#include <windows.h>

#include <bit>
#include <new>

namespace lw {
namespace {

struct MonitorState {
  SRWLOCK lock = SRWLOCK_INIT;
  CONDITION_VARIABLE condition = CONDITION_VARIABLE_INIT;
};
static_assert(sizeof(MonitorState) <= sizeof(Monitor) && alignof(MonitorState) <= 8);

MonitorState& state_in(std::byte* bytes) {
  return *std::launder(reinterpret_cast<MonitorState*>(bytes));
}

}  // namespace

bool start_thread(void* (*main)(void*), void* argument, ThreadHandle& thread) {
  // x64 has one calling convention, and nothing reads the result.
  const auto start = std::bit_cast<LPTHREAD_START_ROUTINE>(main);
  thread = std::bit_cast<ThreadHandle>(CreateThread(nullptr, 0, start, argument, 0, nullptr));
  return thread != 0;
}

void join_thread(ThreadHandle thread) {
  WaitForSingleObject(std::bit_cast<HANDLE>(thread), INFINITE);
  CloseHandle(std::bit_cast<HANDLE>(thread));
}

void yield_cpu() { SwitchToThread(); }
void sleep_microseconds(int count) { Sleep((count + 999) / 1000); }

void Monitor::reset() { new (state_) MonitorState; }
void Monitor::lock() { AcquireSRWLockExclusive(&state_in(state_).lock); }
void Monitor::unlock() { ReleaseSRWLockExclusive(&state_in(state_).lock); }
void Monitor::wait() {
  SleepConditionVariableSRW(&state_in(state_).condition, &state_in(state_).lock, INFINITE, 0);
}
void Monitor::wake_one() { WakeConditionVariable(&state_in(state_).condition); }
void Monitor::wake_all() { WakeAllConditionVariable(&state_in(state_).condition); }

}  // namespace lw
