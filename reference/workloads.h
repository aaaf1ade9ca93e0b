// Every family of kernels, as a way to draw problems for it. `lanewise check` and the tests that
// must hold for them all read this one list.
#pragma once

#include <functional>
#include <memory>

#include "reference/problem.h"

namespace lanewise::reference {

struct Workload {
  std::string name;
  // `size` is as in random_cases.h.
  std::function<std::unique_ptr<Problem>(int64_t size, Random& random)> draw;
  // Whether its bits are promised to be the same on every tier with FMA.
  bool has_same_bits = true;
  // Its float64 reference is slow, so that few outputs should be checked.
  bool is_slow = false;
};

std::vector<Workload> all_workloads();

}  // namespace lanewise::reference
