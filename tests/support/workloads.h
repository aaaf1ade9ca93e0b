// A problem of each workload that is worth several threads.
#pragma once

#include <map>

#include "reference/workloads.h"

namespace lanewise::reference {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Workload& workload, std::ostream* stream) { *stream << workload.name; }

}  // namespace lanewise::reference

namespace lanewise::testing {

using namespace reference;

struct Draw {
  Workload workload;
  int64_t size;
  uint64_t seed;

  // The same operands each time, with a layer that has yet to be packed.
  std::unique_ptr<Problem> make() const {
    const auto random = std::make_unique<Random>(seed);
    return workload.draw(size, *random);
  }
};

// A faster tier needs more work before it takes a second thread, so the problems grow until one
// does. An empty `isa` is the default tier.
inline Draw find_parallel_draw(const Workload& workload, const std::string& isa = "") {
  static std::map<std::string, Draw> known;
  const std::string key = workload.name + " on " + isa;
  if (known.contains(key)) return known.at(key);
  bool is_parallel = false;
  auto desc = make<lw_context_desc>();
  desc.isa = isa.c_str();
  desc.threads = 4;
  desc.parallel_for_data = &is_parallel;
  desc.parallel_for = [](void* flag, int64_t /*count*/, lw_task_fn /*task*/, void* /*data*/) {
    *static_cast<bool*>(flag) = true;
  };
  for (int64_t size = 4; size <= 16; ++size) {
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const Draw draw{workload, size, seed};
      const std::unique_ptr<Problem> problem = draw.make();
      if (problem->output_count() > 50'000 * size) continue;
      problem->compute(Context(desc));
      if (is_parallel) return known[key] = draw;
    }
  }
  throw std::logic_error(key + " never takes a second thread");
}

}  // namespace lanewise::testing
