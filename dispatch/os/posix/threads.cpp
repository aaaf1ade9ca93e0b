#include "dispatch/os/threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <initializer_list>
#include <new>

namespace lw {
namespace {

struct MonitorState {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};
static_assert(sizeof(MonitorState) <= sizeof(Monitor) && alignof(MonitorState) <= 8);

MonitorState& state_in(std::byte* bytes) {
  return *std::launder(reinterpret_cast<MonitorState*>(bytes));
}

}  // namespace

bool start_thread(void* (*main)(void*), void* argument, ThreadHandle& thread) {
  // A thread inherits its mask.
  sigset_t blocked;
  sigset_t original;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &original);
  pthread_t started{};
  const bool has_started = pthread_create(&started, nullptr, main, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
#ifdef __linux__  // On macOS a thread can name only itself.
  if (has_started) pthread_setname_np(started, "lanewise");
#endif
  thread = std::bit_cast<ThreadHandle>(started);
  return has_started;
}

void join_thread(ThreadHandle thread) { pthread_join(std::bit_cast<pthread_t>(thread), nullptr); }

void yield_cpu() { sched_yield(); }
void sleep_microseconds(int count) { usleep(count); }

void Monitor::reset() { new (state_) MonitorState; }
void Monitor::lock() { pthread_mutex_lock(&state_in(state_).mutex); }
void Monitor::unlock() { pthread_mutex_unlock(&state_in(state_).mutex); }
void Monitor::wait() { pthread_cond_wait(&state_in(state_).condition, &state_in(state_).mutex); }
void Monitor::wake_one() { pthread_cond_signal(&state_in(state_).condition); }
void Monitor::wake_all() { pthread_cond_broadcast(&state_in(state_).condition); }

}  // namespace lw
