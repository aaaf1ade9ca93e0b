#include "dispatch/thread_pool.h"

#include "dispatch/os/process.h"
#include "kernels/ops/tuning.h"

namespace lw {
namespace {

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
  if (workers_ == 0 || started_in_ != process_id()) return;
  is_stopping_ = true;
  wake(workers_);
  const auto* handles = reinterpret_cast<const ThreadHandle*>(handles_.get());
  for (Index i = 0; i < workers_; ++i) join_thread(handles[i]);
}

void ThreadPool::start() {
  // After a fork, all of this describes threads that no longer exist.
  started_in_ = process_id();
  work_arrived_.reset();
  sleepers_ = untaken_ = workers_ = 0;

  if (!handles_) handles_ = allocate(wanted_workers_ * Index{sizeof(ThreadHandle)});
  if (!handles_) return;
  auto* handles = reinterpret_cast<ThreadHandle*>(handles_.get());
  while (workers_ < wanted_workers_ && start_thread(worker_main, this, handles[workers_]))
    ++workers_;
}

void ThreadPool::run(Index count, lw_task_fn task, void* data) {
  const int32_t process = process_id();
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
      yield_cpu();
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
  const int64_t deadline = nanoseconds_now() + int64_t{1000} * kSpinMicroseconds;
  do {
    for (int i = 0; i < kSpinsPerCheck; ++i) {
      if (untaken_.load(std::memory_order_relaxed) > 0) return true;
      relax();
    }
    // The kernel may have woken this worker on the caller's own CPU.
    yield_cpu();
  } while (!is_stopping_ && nanoseconds_now() < deadline);
  return false;
}

bool ThreadPool::sleep_until_work() {
  work_arrived_.lock();
  ++sleepers_;
  // A worker that wakes too late for this call goes back to spinning, ready for the next.
  if (untaken_ == 0 && !is_stopping_) work_arrived_.wait();
  --sleepers_;
  work_arrived_.unlock();
  return !is_stopping_;
}

void ThreadPool::wake(Index count) {
  // Passing through the lock waits out a worker that is between its last look and its sleep.
  work_arrived_.lock();
  work_arrived_.unlock();
  if (count >= workers_) {
    work_arrived_.wake_all();
  } else {
    for (Index i = 0; i < count; ++i) work_arrived_.wake_one();
  }
}

}  // namespace lw
