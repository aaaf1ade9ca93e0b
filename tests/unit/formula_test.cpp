// Formulas, and the calls along an axis.
#include <cfloat>
#include <deque>

#include "reference/strided_problem.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Formulas);

template <class Visit>
void for_each_call(int rounds, int64_t size, Random& random, Visit visit) {
  for (int i = 0; i < 3 * rounds; ++i) {
    visit(FormulaProblem(size, random));
    visit(AxisProblem(static_cast<AxisCall>(i % 3), size, random));
  }
}

template <class T>
lw_tensor vector_of(const T& values, int32_t type = LW_TYPE_F32) {
  return {std::data(values), 1, type, {std::ssize(values)}, {}};
}

template <class T>
lw_output output_of(T& values, int32_t type = LW_TYPE_F32) {
  return std::bit_cast<lw_output>(vector_of(values, type));
}

lw_status evaluate_into(const lw_output& output, const std::vector<lw_tensor>& inputs,
                        const std::vector<lw_step>& steps, const Context& context = {}) {
  const lw_formula_desc desc{sizeof desc,  inputs.data(),     std::ssize(inputs),
                             steps.data(), std::ssize(steps), output};
  return lw_evaluate(context.get(), &desc);
}

TEST_P(Formulas, AreRightAndStayInTheirBuffers) {
  for_each_call(40, 1, random, [&](const StridedProblem& problem) {
    expect_right(problem, 200);
    const Tensor expected = problem.compute(context);
    EXPECT_EQ(std::ranges::count_if(expected, [](float x) { return !std::isnan(x); }),
              problem.output_count());
    for (const Edge edge : {Edge::kStart, Edge::kEnd}) {
      std::deque<GuardedRows> copies;
      const auto guarded = [&](const Tensor& values) {
        return copies.emplace_back(values, 1, 0, edge).data();
      };
      const auto& [a, b, c] = problem.inputs;
      const StridedProblem::Addresses inputs{guarded(a.storage), guarded(b.storage),
                                             guarded(c.storage)};
      problem.run_at(context, inputs, guarded(problem.initial_output()));
      EXPECT_TRUE(same_bits(copies.back().values(), expected)) << problem.describe();
    }
  });
}

TEST_P(Formulas, HaveTheSameBitsOnAnyThreadsAndTier) {
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 1);
  const Context three = with_threads(3);
  for_each_call(8, 5, random, [&](const StridedProblem& problem) {
    expect_right(problem, 50);
    EXPECT_TRUE(same_bits(problem.compute(three), problem.compute(twin))) << problem.describe();
  });
}

TEST_P(Formulas, ScaleAndShiftLongRows) {
  constexpr int64_t kColumns = 20'001;
  const Tensor x = random_tensor(2 * kColumns, random);
  const std::array<float, 2> scales{2, -0.5F};
  const float bias = 3;
  Tensor y(x.size());
  check(evaluate_into(
      std::bit_cast<lw_output>(tensor(y.data(), {2, kColumns})),
      {tensor(x.data(), {2, kColumns}), tensor(scales.data(), {2, 1}), tensor(&bias, {1})},
      {{LW_STEP_MULTIPLY_ADD, {0, 1, 2}, 0, {}}}, context));
  for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i], x[i] * scales[i / kColumns] + bias) << i;
}

// In units of the last place. Infinities and NaN must be met exactly.
double error_of(float actual, double exact) {
  const auto nearest = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : INFINITY;
  if (!std::isfinite(nearest) || !std::isfinite(actual)) return actual == nearest ? 0 : INFINITY;
  return std::abs(actual - exact) /
         std::ldexp(1, std::ilogb(std::max(std::abs(nearest), FLT_MIN)) - 23);
}

double worst_error(const lw_step& step, const Tensor& a, const Tensor& b, const Context& context) {
  Tensor output(a.size());
  check(evaluate_into(output_of(output), {vector_of(a), vector_of(b)}, {step}, context));
  double worst = 0;
  for (size_t i = 0; i < a.size(); ++i)
    worst = std::max(worst, error_of(output[i], apply_step(step, a[i], b[i], 0)));
  return worst;
}

constexpr std::array kSpecial = {0.0F,    -0.0F,   1.0F,     -1.0F,    0.5F,      -0.5F,
                                 2.0F,    -2.0F,   3.0F,     -3.0F,    1e-42F,    65520.0F,
                                 FLT_MIN, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

TEST_P(Formulas, FunctionsKeepTheirErrorBoundsOverAllFloats) {
  const char* given = std::getenv("LANEWISE_TEST_FLOAT_STEP");
  Tensor all(kSpecial.begin(), kSpecial.end());
  const uint64_t stride = given == nullptr ? 40'009 : std::stoull(given);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += stride)
    all.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const std::tuple<const char*, int32_t, double> bounds[] = {
      {"sqrt", LW_STEP_SQRT, 0.5}, {"exp", LW_STEP_EXP, 2},         {"log", LW_STEP_LOG, 2},
      {"log1p", LW_STEP_LOG1P, 2}, {"erf", LW_STEP_ERF, 2},         {"sin", LW_STEP_SIN, 2},
      {"cos", LW_STEP_COS, 2},     {"floor", LW_STEP_FLOOR, 0},     {"ceil", LW_STEP_CEIL, 0},
      {"round", LW_STEP_ROUND, 0}, {"f16", LW_STEP_ROUND_TO_F16, 0}};
  for (const auto& [name, kind, bound] : bounds) {
    const double worst = worst_error({kind, {}, 0, {}}, all, all, context);
    RecordProperty(name, std::to_string(worst));
    EXPECT_LE(worst, bound) << name;
  }
  Tensor exponents = random_tensor(std::ssize(all), random);
  for (size_t i = 0; i < all.size(); ++i)
    exponents[i] = i % 2 == 0 ? 3 * exponents[i] : std::round(9 * exponents[i]);
  const double worst = worst_error({LW_STEP_POWER, {0, 1}, 0, {}}, all, exponents, context);
  RecordProperty("pow", std::to_string(worst));
  EXPECT_LE(worst, 1);
}

TEST_P(Formulas, StepsOfTwoOperandsMeetEverySpecialPair) {
  Tensor a;
  Tensor b;
  for (const float first : kSpecial) {
    a.insert(a.end(), kSpecial.size(), first);
    b.insert(b.end(), kSpecial.begin(), kSpecial.end());
  }
  for (int32_t kind = LW_STEP_ADD; kind <= LW_STEP_LESS_EQUAL; ++kind) {
    if (kind == LW_STEP_MULTIPLY_ADD) continue;
    EXPECT_LE(worst_error({kind, {0, 1}, 0, {}}, a, b, context), kind == LW_STEP_POWER ? 1 : 0.5)
        << kind;
  }
}

TEST_P(Formulas, IntegersWrapSaturateAndNeverTrap) {
  using Longs = std::array<int64_t, 4>;
  const Longs a{INT64_MIN, -7, 7, INT64_MAX};
  const Longs b{-1, 2, 0, 1};
  Longs result;
  const auto after = [&](const std::vector<lw_tensor>& inputs, const lw_step& step) {
    check(evaluate_into(output_of(result, LW_TYPE_S64), inputs, {step}, context));
    return result;
  };
  const std::vector both{vector_of(a, LW_TYPE_S64), vector_of(b, LW_TYPE_S64)};
  EXPECT_EQ(after(both, {LW_STEP_DIVIDE, {0, 1}, 0, {}}), (Longs{INT64_MIN, -3, 0, INT64_MAX}));
  EXPECT_EQ(after(both, {LW_STEP_ADD, {0, 1}, 0, {}}), (Longs{INT64_MAX, -5, 7, INT64_MIN}));
  const std::array floats{-1e30F, -2.9F, NAN, INFINITY};
  EXPECT_EQ(after({vector_of(floats)}, {LW_STEP_TO_INTEGER, {}, 0, {}}),
            (Longs{INT64_MIN, -2, 0, INT64_MAX}));
}

TEST_P(Formulas, ALongMeanDoesNotDrift) {
  const Tensor tenths(3'000'000, 0.1F);
  std::array<float, 1> mean{};
  reduce({sizeof(lw_reduce_desc), LW_REDUCE_MEAN, 0, vector_of(tenths), {}, output_of(mean)},
         context);
  EXPECT_NEAR(mean[0], 0.1, 1e-6);
}

TEST(FormulaArguments, AreRefusedByNameAndLeaveTheOutputAlone) {
  const std::array<float, 3> x{1, 2, 3};
  const std::array<int64_t, 3> places{0, -3, 3};
  std::array<float, 3> y{7, 7, 7};
  const lw_tensor floats = vector_of(x);
  const lw_tensor integers = vector_of(places, LW_TYPE_S64);
  const auto expect_refusal = [&](lw_status status, const char* words) {
    EXPECT_EQ(status, LW_INVALID_ARGUMENT) << words;
    EXPECT_NE(std::string(lw_last_error()).find(words), std::string::npos) << lw_last_error();
    EXPECT_EQ(y, (std::array<float, 3>{7, 7, 7}));
  };
  const lw_output output = output_of(y);
  const lw_step add{LW_STEP_ADD, {0, 1}, 0, {}};
  expect_refusal(evaluate_into(output, {floats}, {add}), "steps[0].operands[1] is 1");
  expect_refusal(evaluate_into(output, {floats, integers}, {add}), "is an integer");
  expect_refusal(evaluate_into(output, std::vector(9, floats), {}), "input_count");
  expect_refusal(evaluate_into(output, {floats, floats}, std::vector(33, add)), "step_count");
  expect_refusal(evaluate_into(output, {vector_of(std::span(x).first(2))}, {}), "inputs[0]");
  const lw_index_desc index{sizeof index, 0, floats, integers, output};
  expect_refusal(lw_gather(nullptr, &index), "indices");
  expect_refusal(lw_scatter(nullptr, &index), "indices");
  const lw_reduce_desc sum{sizeof sum, LW_REDUCE_SUM, 0, floats, {}, output};
  expect_refusal(lw_reduce(nullptr, &sum), "output");
  const lw_resize_desc wider{sizeof wider, LW_RESIZE_LINEAR, 1,  0, 0, 0, 0, 0,
                             floats,       output,           {}, {}};
  expect_refusal(lw_resize(nullptr, &wider), "axis");
}

}  // namespace
}  // namespace lanewise::testing
