// A fixture that runs a test on each tier of the build, and skips those that the host lacks.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "reference/layer_problem.h"
#include "reference/matmul_problem.h"

namespace lanewise::testing {

using namespace reference;

class TierTest : public ::testing::TestWithParam<lw_isa_info> {
 protected:
  void SetUp() override {
    if (GetParam().missing != nullptr) GTEST_SKIP() << "this host lacks " << GetParam().missing;
    context = with_threads(1);
  }

  static Context with_threads(int64_t threads) { return {GetParam().name, threads}; }

  void expect_right(const Problem& problem, int64_t samples = 2000) const {
    const std::string error =
        Verdict(problem, samples)
            .find_error(problem.compute(context), leeway_of(problem.plan(context)));
    EXPECT_EQ(error, "") << problem.describe() << " by " << problem.plan(context).kernel;
  }

  Context context;
  Random random{1};
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define LW_TIER_SUITE(Suite)                                                 \
  using Suite = ::lanewise::testing::TierTest;                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::lanewise::isas()), \
                           [](const auto& tier) { return tier.param.name; })
// NOLINTEND(bugprone-macro-parentheses)

inline ::testing::AssertionResult same_bits(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size())
    return ::testing::AssertionFailure() << a.size() << " values against " << b.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::bit_cast<uint32_t>(a[i]) == std::bit_cast<uint32_t>(b[i]) ||
        (std::isnan(a[i]) && std::isnan(b[i])))
      continue;
    return ::testing::AssertionFailure() << "value " << i << " is " << a[i] << " against " << b[i];
  }
  return ::testing::AssertionSuccess();
}

// A plan must give the same workspace before the caller has any tensors.
inline lw_run_desc without_pointers(lw_run_desc run) {
  run.input = run.residual = run.output = nullptr;
  return run;
}

inline LayerCase dense_case(int64_t m, int64_t n, int64_t k) {
  return {.batch = m, .input_channels = k, .output_channels = n};
}

// Square, and padded so as to keep its size at stride 1.
inline LayerCase conv_case(int64_t side, int64_t inputs, int64_t outputs, int64_t kernel,
                           int64_t algorithm = LW_CONV_DIRECT) {
  const AxisCase axis{side, kernel, 1, 1, kernel / 2, kernel / 2};
  return {.kind = LayerKind::kConv,
          .input_channels = inputs,
          .output_channels = outputs,
          .axes = {axis, axis},
          .algorithm = algorithm};
}

}  // namespace lanewise::testing

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const lw_isa_info& isa, std::ostream* stream) { *stream << isa.name; }
