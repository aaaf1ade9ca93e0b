#include "reference/problem.h"

#include <cmath>
#include <sstream>

namespace lanewise::reference {

Tensor Problem::compute(const Context& context) const {
  Tensor output = initial_output();
  run(context, output.data(), {});
  return output;
}

Verdict::Verdict(const Problem& problem, int64_t samples) : problem_(problem) {
  const int64_t size = problem.output_count();
  Random random(1);
  for (int64_t i = 0; i < std::min(size, samples); ++i) {
    const int64_t index = size <= samples ? i
                          : i < 2         ? i * (size - 1)
                                          : random.between(0, size - 1);
    const Expected expected = problem.expected(index);
    samples_.emplace_back(index, expected);
    if (std::isfinite(expected.value)) largest_ = std::max(largest_, std::abs(expected.value));
  }
}

std::string Verdict::find_error(std::span<const float> output, double leeway) const {
  for (const auto& [index, expected] : samples_) {
    const double tolerance =
        std::max(1e-6 * expected.magnitude, leeway * largest_) + expected.slack;
    const double actual = problem_.output_at(output, index);
    if (actual == expected.value || (std::isnan(actual) && std::isnan(expected.value))) continue;
    if (std::isfinite(expected.value) && std::abs(actual - expected.value) <= tolerance) continue;
    std::ostringstream message;
    message.precision(10);
    message << "output " << index << " is " << actual << ", not " << expected.value;
    return message.str();
  }
  return "";
}

}  // namespace lanewise::reference
