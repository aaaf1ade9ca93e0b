// An operation with seeded operands, which can run through the public API and can say what each
// output should be. The float64 formulas share no code with the library.
#pragma once

#include <lanewise/lanewise.hpp>
#include <span>
#include <string>

#include "reference/tensor.h"

namespace lanewise::reference {

struct Expected {
  double value;
  double magnitude;  // The sum of its terms' sizes, which is what rounding errors scale with.
  double slack = 0;  // What rounding to integers may add.
};

// Of a sum in 16-bit fixed point, as a share of the product of its operands' Euclidean norms: about
// ten standard deviations.
constexpr double kInt16Error = 1e-4;

class Problem {
 public:
  virtual ~Problem() = default;

  virtual std::string describe() const = 0;
  // What the output holds before a run. It has no gaps.
  virtual Tensor initial_output() const = 0;
  virtual int64_t output_count() const { return std::ssize(initial_output()); }
  virtual double output_at(std::span<const float> output, int64_t index) const {
    return output[index];
  }
  virtual lw_plan plan(const Context& context) const = 0;
  virtual void run(const Context& context, float* output, std::span<std::byte> workspace) const = 0;
  virtual Expected expected(int64_t index) const = 0;

  Tensor compute(const Context& context) const;
};

// Float64 results for a problem's outputs, worked out once to judge many runs.
class Verdict {
 public:
  // Takes every output, or `samples` of them spread over all.
  explicit Verdict(const Problem& problem, int64_t samples = INT64_MAX);

  // Describes the first output that is off by more than rounding explains; empty if there is none.
  // Each may also be off by `leeway` times the largest.
  std::string find_error(std::span<const float> output, double leeway = 0) const;

 private:
  const Problem& problem_;
  std::vector<std::pair<int64_t, Expected>> samples_;
  double largest_ = 0;
};

inline bool uses_winograd(const lw_plan& plan) {
  return std::string_view(plan.kernel).starts_with("winograd");
}

// Winograd's errors scale with the largest output rather than with each one's terms.
constexpr double kWinogradLeeway = 2e-5;
inline double leeway_of(const lw_plan& plan) { return uses_winograd(plan) ? kWinogradLeeway : 0; }

}  // namespace lanewise::reference
