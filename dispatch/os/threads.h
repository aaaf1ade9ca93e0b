// Threads that fail without an exception, and waits that can start afresh after a fork. The
// standard library's do neither.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lw {

using ThreadHandle = uintptr_t;

// Runs main(argument) on a new thread, which leaves the program's signals to the program's threads.
bool start_thread(void* (*main)(void*), void* argument, ThreadHandle& thread);
void join_thread(ThreadHandle thread);

void yield_cpu();
void sleep_microseconds(int count);

// A mutex and a condition variable.
class Monitor {
 public:
  Monitor() { reset(); }

  // Forgets every holder and waiter, as the child of a fork must.
  void reset();
  void lock();
  void unlock();
  // With the lock held. It may end for no reason.
  void wait();
  void wake_one();
  void wake_all();

 private:
  alignas(8) std::byte state_[128];
};

}  // namespace lw
