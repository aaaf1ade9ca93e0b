// Runs layers on ggml's threads, which are OpenMP's.
#pragma once

#include <functional>
#include <lanewise/lanewise.hpp>

namespace lanewise::ggml {

// Throws if ggml's CPU backend has threads of its own, which would spin against OpenMP's.
void require_shared_threads();

// A context, with a workspace that grows to suit.
class Runner {
 public:
  // `threads` must be ggml's own number: OpenMP would end and start threads between teams of
  // different sizes.
  explicit Runner(int threads);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  void run(const Layer& layer, lw_run_desc desc);

 private:
  int threads_;
  Context context_;
  std::unique_ptr<std::byte[]> workspace_;
  size_t workspace_size_ = 0;
};

// Calls task(index, thread) for each index below `count`, in order, as threads come free.
// Afterwards it throws whatever one of them threw.
void share_out(int threads, int64_t count, const std::function<void(int64_t, int)>& task);

}  // namespace lanewise::ggml
