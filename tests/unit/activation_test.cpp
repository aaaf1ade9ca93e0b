#include <cfloat>
#include <cstdlib>

#include "reference/activation_problem.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Activation);

Tensor apply(const Context& context, const lw_activation& activation, Tensor values) {
  check(lw_activate(context.get(), activation, std::ssize(values), values.data(), values.data()));
  return values;
}

// The bounds of docs/numerics.md. The step between the floats tried can be lowered to 1.
TEST_P(Activation, StaysWithinItsErrorBound) {
  const char* setting = std::getenv("LANEWISE_TEST_FLOAT_STEP");
  const uint64_t step = setting == nullptr ? 20011 : std::stoul(setting);
  const std::pair<int64_t, double> bounds[] = {
      {LW_ACTIVATION_RELU, 0},          {LW_ACTIVATION_RELU6, 0},
      {LW_ACTIVATION_LEAKY_RELU, 1e-8}, {LW_ACTIVATION_HARD_SIGMOID, 1e-7},
      {LW_ACTIVATION_HARD_SWISH, 2e-7}, {LW_ACTIVATION_SIGMOID, 1e-7},
      {LW_ACTIVATION_TANH, 1.5e-7},     {LW_ACTIVATION_SILU, 2e-7},
      {LW_ACTIVATION_GELU, 2e-7},       {LW_ACTIVATION_GELU_TANH, 2e-7}};
  for (const auto& [kind, bound] : bounds) {
    double worst = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
      Tensor inputs;
      for (; bits <= UINT32_MAX && inputs.size() < 8192; bits += step) {
        const auto x = std::bit_cast<float>(static_cast<uint32_t>(bits));
        if (std::isfinite(x)) inputs.push_back(x);
      }
      const Tensor outputs = apply(context, {kind, 0, 0}, inputs);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const double exact = activate({kind, 0, 0}, inputs[i]);
        const double error =
            std::abs(outputs[i] - exact) /
            std::max(1.0, std::abs(kind == LW_ACTIVATION_LEAKY_RELU ? inputs[i] : exact));
        worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
      }
    }
    EXPECT_LE(worst, bound) << kActivationNames.at(kind);
    RecordProperty(kActivationNames.at(kind), ::testing::PrintToString(worst));
  }
}

TEST_P(Activation, KeepsNanAndReachesItsLimits) {
  for (int64_t kind = LW_ACTIVATION_NONE; kind <= LW_ACTIVATION_GELU_TANH; ++kind) {
    const lw_activation activation = sample_activation(kind);
    const Tensor inputs{NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX};
    const Tensor outputs = apply(context, activation, inputs);
    EXPECT_TRUE(std::isnan(outputs[0])) << kActivationNames.at(kind);
    for (size_t i = 1; i < inputs.size(); ++i) {
      EXPECT_EQ(outputs[i], static_cast<float>(activate(activation, inputs[i])))
          << kActivationNames.at(kind) << " of " << inputs[i];
    }
  }
}

TEST_P(Activation, TanhAndSigmoidAreAccurateNearZero) {
  for (const float x : {1e-30F, 1e-10F, 1e-4F, -0.01F}) {
    EXPECT_FLOAT_EQ(apply(context, {LW_ACTIVATION_TANH, 0, 0}, {x})[0], std::tanh(x));
  }
  EXPECT_FLOAT_EQ(apply(context, {LW_ACTIVATION_SIGMOID, 0, 0}, {-80})[0], std::exp(-80.0F));
}

TEST_P(Activation, ReluKeepsNanInEveryLaneFusedOrNot) {
  for (int64_t count = 1; count <= 70; ++count) {
    Tensor inputs;
    Tensor expected;
    for (int64_t i = 0; i < count; ++i) {
      inputs.push_back(std::array{NAN, -1.0F, 2.0F}[(i + count) % 3]);
      expected.push_back(std::array{NAN, 0.0F, 2.0F}[(i + count) % 3]);
    }
    const GuardedRows input(inputs, count, 0, Edge::kEnd);
    const GuardedRows output(inputs, count, 0, Edge::kEnd);
    check(
        lw_activate(context.get(), {LW_ACTIVATION_RELU, 0, 0}, count, input.data(), output.data()));
    EXPECT_TRUE(same_bits(output.values(), expected));

    LayerCase shape = dense_case(1, count, 1);
    shape.activation.kind = LW_ACTIVATION_RELU;
    LayerProblem fused(shape, random);
    fused.input = {1};
    fused.weights = inputs;
    EXPECT_TRUE(same_bits(fused.compute(context), expected));
  }
}

}  // namespace
}  // namespace lanewise::testing
