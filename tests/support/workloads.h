// One problem for each operation and number format, for tests that must hold for them all.
#pragma once

#include <functional>
#include <map>

#include "reference/activation_problem.h"
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "reference/tensor_problem.h"

namespace lanewise::testing {

using namespace reference;

struct Workload {
  std::string name;
  std::function<std::unique_ptr<Problem>(Random&)> draw;
};

inline std::vector<Workload> all_workloads() {
  constexpr int64_t kSize = 4;
  std::vector<Workload> all;
  const auto add_layer = [&](const std::string& name, auto draw_case) {
    all.push_back({name, [=](Random& random) { return make_problem(draw_case(random), random); }});
  };
  for (int i = 0; i < kFamilies; ++i) {
    add_layer("family" + std::to_string(i),
              [=](Random& random) { return random_layer(static_cast<Family>(i), kSize, random); });
  }
  for (const Family family : kIntegerFamilies) {
    add_layer("int8_family" + std::to_string(static_cast<int>(family)),
              [=](Random& random) { return random_integer_layer(family, kSize, random); });
  }
  for (const int32_t format : kDenseFormats) {
    add_layer("format" + std::to_string(format),
              [=](Random& random) { return random_coded_dense(format, kSize, random); });
  }
  for (int i = 0; i < kTensorCalls; ++i) {
    all.push_back({"tensor_call" + std::to_string(i), [=](Random& random) {
                     return std::make_unique<TensorProblem>(static_cast<TensorCall>(i), 2 * kSize,
                                                            random);
                   }});
  }
  all.push_back({"matmul", [=](Random& random) {
                   return std::make_unique<MatmulProblem>(random_matmul(kSize, random), random);
                 }});
  all.push_back({"activation", [](Random& random) {
                   return std::make_unique<ActivationProblem>(
                       ActivationCase{{LW_ACTIVATION_GELU, 0, 0}, 100'000}, random);
                 }});
  return all;
}

// The first seed that draws a problem worth several threads, but no large one.
inline uint64_t parallel_seed(const Workload& workload) {
  static std::map<std::string, uint64_t> known;
  if (known.contains(workload.name)) return known[workload.name];
  bool is_parallel = false;
  auto desc = make<lw_context_desc>();
  desc.threads = 4;
  desc.parallel_for_data = &is_parallel;
  desc.parallel_for = [](void* flag, int64_t /*count*/, lw_task_fn /*task*/, void* /*data*/) {
    *static_cast<bool*>(flag) = true;
  };
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const std::unique_ptr<Problem> problem = workload.draw(random);
    if (problem->output_count() > 300'000) continue;
    problem->compute(Context(desc));
    if (is_parallel) return known[workload.name] = seed;
  }
  throw std::logic_error(workload.name + " never takes a second thread");
}

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Workload& workload, std::ostream* stream) { *stream << workload.name; }

}  // namespace lanewise::testing
