#include "dispatch/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

namespace lw {
namespace {

// Long enough to bridge the gap between two layers, short enough to cost an idle process nothing.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr int kSpinsPerCheck = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

}  // namespace

ThreadPool::~ThreadPool() {
  if (workers_ == 0 || started_in_ != getpid()) return;
  is_stopping_ = true;
  wake(workers_);
  const auto* handles = reinterpret_cast<const pthread_t*>(handles_.get());
  for (Index i = 0; i < workers_; ++i) pthread_join(handles[i], nullptr);
}

void ThreadPool::start() {
  // After a fork, all of this describes threads that no longer exist.
  started_in_ = getpid();
  mutex_ = PTHREAD_MUTEX_INITIALIZER;
  work_arrived_ = PTHREAD_COND_INITIALIZER;
  sleepers_ = untaken_ = workers_ = 0;

  if (!handles_) handles_ = allocate(wanted_workers_ * Index{sizeof(pthread_t)});
  if (!handles_) return;
  auto* handles = reinterpret_cast<pthread_t*>(handles_.get());
  // Workers inherit a mask that leaves the program's signals to the program's threads.
  sigset_t blocked;
  sigset_t original;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &original);
  while (workers_ < wanted_workers_ &&
         pthread_create(&handles[workers_], nullptr, worker_main, this) == 0) {
    pthread_setname_np(handles[workers_++], "lanewise");
  }
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
}

void ThreadPool::run(Index count, lw_task_fn task, void* data) {
  const pid_t process = getpid();
  if (in_use_by_.exchange(process) == process) {
    for (Index i = 0; i < count; ++i) task(data, i);
    return;
  }
  if (started_in_ != process) start();

  task_ = task;
  data_ = data;
  unfinished_.store(count - 1, std::memory_order_relaxed);
  untaken_ = count - 1;
  if (const Index asleep = sleepers_; asleep > 0) wake(count - 1 - (workers_ - asleep));
  task(data, 0);
  while (take_task()) {
  }
  for (int spins = 0; unfinished_.load(std::memory_order_acquire) > 0; ++spins) {
    if (spins_ && spins < 16 * kSpinsPerCheck) {
      relax();
    } else {
      sched_yield();
    }
  }
  in_use_by_.store(0, std::memory_order_release);
}

void* ThreadPool::worker_main(void* pool) {
  auto& self = *static_cast<ThreadPool*>(pool);
  while (self.spin_for_work() || self.sleep_until_work()) self.take_task();
  return nullptr;
}

bool ThreadPool::take_task() {
  Index index = untaken_.load(std::memory_order_relaxed);
  do {
    if (index == 0) return false;
  } while (!untaken_.compare_exchange_weak(index, index - 1));
  // The call cannot end before this task does, so its fields hold still.
  task_(data_, index);
  unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

bool ThreadPool::spin_for_work() const {
  if (!spins_) return false;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < kSpinsPerCheck; ++i) {
      if (untaken_.load(std::memory_order_relaxed) > 0) return true;
      relax();
    }
    // The kernel may have woken this worker on the caller's own CPU.
    sched_yield();
  } while (!is_stopping_ && std::chrono::steady_clock::now() < deadline);
  return false;
}

bool ThreadPool::sleep_until_work() {
  pthread_mutex_lock(&mutex_);
  ++sleepers_;
  // A worker that wakes too late for this call goes back to spinning, ready for the next.
  if (untaken_ == 0 && !is_stopping_) pthread_cond_wait(&work_arrived_, &mutex_);
  --sleepers_;
  pthread_mutex_unlock(&mutex_);
  return !is_stopping_;
}

void ThreadPool::wake(Index count) {
  // Passing through the lock waits out a worker that is between its last look and its sleep.
  pthread_mutex_lock(&mutex_);
  pthread_mutex_unlock(&mutex_);
  if (count >= workers_) {
    pthread_cond_broadcast(&work_arrived_);
  } else {
    for (Index i = 0; i < count; ++i) pthread_cond_signal(&work_arrived_);
  }
}

}  // namespace lw
