// Runs Lanewise on the caller's threads. An engine would hand the tasks to its own pool.
#include <iostream>
#include <lanewise/lanewise.hpp>
#include <thread>

// Each task must run once, and all must have ended on return. Tasks never wait for each other, so
// any threads will do, in any order.
static void parallel_for(void* calls, int64_t count, lw_task_fn task, void* task_data) noexcept {
  ++*static_cast<int*>(calls);
  std::vector<std::thread> helpers;
  for (int64_t i = 1; i < count; ++i) helpers.emplace_back(task, task_data, i);
  task(task_data, 0);
  for (std::thread& helper : helpers) helper.join();
}

int main() try {
  int calls = 0;
  auto desc = lanewise::make<lw_context_desc>();
  desc.threads = 4;  // The most tasks that a call will ask for.
  desc.parallel_for = parallel_for;
  desc.parallel_for_data = &calls;
  const lanewise::Context context(desc);

  constexpr int64_t kSide = 256;
  const std::vector<float> ones(kSide * kSide, 1);
  std::vector<float> result(kSide * kSide);
  auto product = lanewise::make<lw_matmul_desc>();
  product.m = product.n = product.k = kSide;
  product.a = product.b = ones.data();
  product.c = result.data();
  lanewise::matmul(product, context);
  std::cout << result.back() << " in " << calls << " call\n";  // Prints 256 in 1 call
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
