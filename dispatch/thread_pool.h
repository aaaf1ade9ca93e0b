// A context's own threads.
//
// The caller always works too, and takes every task that no worker has. So a call finishes however
// few workers started, woke up or survived a fork.
#pragma once

#include <lanewise/context.h>

#include <atomic>

#include "dispatch/os/memory.h"
#include "dispatch/os/threads.h"

namespace lw {

class ThreadPool {
 public:
  // Workers spin briefly between calls only if each has a CPU of its own.
  ThreadPool(Index workers, bool spins) : wanted_workers_(workers), spins_(spins) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Starts as many workers as it can. run() does so if need be.
  void start();

  // Calls task(data, i) for each i in [0, count): all on this thread, if the pool is in use.
  void run(Index count, lw_task_fn task, void* data);

 private:
  static void* worker_main(void* pool);
  bool take_task();
  bool spin_for_work() const;
  bool sleep_until_work();
  void wake(Index count);

  const Index wanted_workers_;
  const bool spins_;
  Memory handles_;  // Of the workers.
  Index workers_ = 0;

  // Process ids rather than flags, so that the child of a fork sees that neither is its own.
  int32_t started_in_ = 0;
  std::atomic<int32_t> in_use_by_ = 0;

  Monitor work_arrived_;
  std::atomic<Index> sleepers_ = 0;

  alignas(64) std::atomic<Index> untaken_ = 0;
  std::atomic<Index> unfinished_ = 0;
  std::atomic<bool> is_stopping_ = false;
  lw_task_fn task_ = nullptr;
  void* data_ = nullptr;
};

}  // namespace lw
