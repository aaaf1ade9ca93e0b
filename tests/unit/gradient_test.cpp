#include <numeric>

#include "dispatch/context.h"
#include "reference/activation_problem.h"
#include "reference/gradient_problem.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Gradients);

LayerCase batch_of(int64_t batch, LayerCase shape, int64_t stride = 1, int64_t groups = 1) {
  shape.batch = batch;
  shape.groups = groups;
  for (AxisCase& axis : shape.axes) axis.stride = stride;
  return shape;
}

LayerCase line_case(int64_t inputs, int64_t outputs, const AxisCase& axis) {
  return {.kind = LayerKind::kConv,
          .input_channels = inputs,
          .output_channels = outputs,
          .axes = {axis}};
}

LayerCase transposed(LayerCase shape) {
  shape.kind = LayerKind::kTransposedConv;
  return shape;
}

// Each cuts its pixels, channels or taps in a way that small random ones do not.
std::vector<LayerCase> large_cases() {
  return {batch_of(9, conv_case(17, 70, 33, 1)),
          batch_of(2, conv_case(5, 1100, 290, 1)),
          batch_of(3, conv_case(27, 130, 40, 1), 2),
          batch_of(2, conv_case(12, 150, 70, 3, LW_CONV_AUTO)),
          batch_of(2, conv_case(9, 66, 20, 7), 2),
          batch_of(5, conv_case(45, 3, 70, 7), 2),
          batch_of(1, conv_case(20, 2, 3, 19)),
          batch_of(11, conv_case(15, 270, 270, 3), 1, 270),
          batch_of(1, conv_case(18, 5, 5, 17), 1, 5),
          batch_of(9, conv_case(15, 28, 42, 3), 1, 7),
          transposed(batch_of(12, conv_case(14, 20, 1, 5), 2)),
          transposed(batch_of(3, conv_case(10, 36, 80, 4), 2, 2)),
          line_case(20, 17, {3000, 3, 1, 1100, 7, 0}),
          line_case(1, 2, {2700, 600, 3, 1, 100, 100}),
          line_case(4, 5, {3, 2, 1, 1, 400, 400})};
}

std::vector<LayerCase> all_cases(int64_t rounds, Random& random) {
  std::vector<LayerCase> cases = large_cases();
  for (int64_t i = 0; i < rounds; ++i) {
    for (const Family family : kGradientFamilies)
      cases.push_back(random_gradient_layer(family, 1 + i % 2, random));
  }
  return cases;
}

// The verdict's own samples would mostly be of the input's gradient.
void expect_right_sums(const GradientProblem& problem, const Tensor& output, Random& random) {
  const int64_t first = std::ssize(problem.forward.input);
  for (int i = 0; i < 60 && !problem.shape.is_pool(); ++i) {
    const int64_t index = random.between(i < 55 ? first : first + problem.shape.weight_count(),
                                         problem.output_count() - 1);
    const Expected expected = problem.expected(index);
    ASSERT_NEAR(output[index], expected.value, 1e-6 * expected.magnitude)
        << problem.describe() << " at " << index - first;
  }
}

TEST_P(Gradients, AreRightWhateverTheTierThreadsAndCaches) {
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 7);
  const Context cramped = with_threads(2);
  cramped.get()->machine.caches = {1024, 16384};
  for (const LayerCase& shape : all_cases(12, random)) {
    const GradientProblem problem(shape, random);
    const Tensor output = problem.compute(context);
    expect_right(problem, 100);
    expect_right_sums(problem, output, random);
    ASSERT_TRUE(same_bits(problem.compute(twin), output)) << problem.describe();
    ASSERT_TRUE(same_bits(problem.compute(cramped), output)) << problem.describe();
  }
}

// Weights whose axes lie in another order, with gaps.
class Shuffled {
 public:
  Shuffled(const LayerCase& shape, lw_conv_desc& conv, Random& random) {
    const bool is_transposed = shape.is_transposed();
    std::vector<int64_t*> fields = {&conv.weight_output_stride, &conv.weight_input_stride};
    if (is_transposed) std::swap(fields[0], fields[1]);
    sizes_ = {is_transposed ? shape.input_channels : shape.output_channels,
              (is_transposed ? shape.output_channels : shape.input_channels) / shape.groups};
    for (size_t i = 0; i < shape.axes.size(); ++i) {
      sizes_.push_back(shape.axes[i].kernel);
      fields.push_back(&conv.weight_kernel_stride[i]);
    }
    std::vector<size_t> order(sizes_.size());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < std::ssize(order); ++i)
      std::swap(order[i], order[random.between(0, i)]);
    strides_.resize(order.size());
    int64_t stride = 1;
    for (const size_t axis : order) {
      *fields[axis] = strides_[axis] = stride += random.one_in(6) ? 1 : 0;
      stride *= sizes_[axis];
    }
  }

  Tensor spread(std::span<const float> weights) const {
    Tensor spaced(place(std::ssize(weights) - 1) + 1, NAN);
    for (int64_t i = 0; i < std::ssize(weights); ++i) spaced[place(i)] = weights[i];
    return spaced;
  }

 private:
  int64_t place(int64_t index) const {
    int64_t offset = 0;
    for (size_t axis = sizes_.size(); axis-- > 0; index /= sizes_[axis])
      offset += index % sizes_[axis] * strides_[axis];
    return offset;
  }

  std::vector<int64_t> sizes_, strides_;
};

TEST_P(Gradients, StayInTheirBuffersAndKeepTheirBitsAtAnyStrides) {
  const Context threaded = with_threads(3);
  for (const LayerCase& shape : all_cases(8, random)) {
    const GradientProblem problem(shape, random);
    const Tensor all = problem.compute(context);
    const std::span of_input = std::span(all).first(problem.forward.input.size());
    const Edge edge = random.one_in(3) ? Edge::kStart : Edge::kEnd;
    const auto guarded = [&](std::span<const float> values, int64_t width) {
      return GuardedRows(values, width, random.pick({0, 1, 70}), edge);
    };
    const GuardedRows input = guarded(problem.forward.input, shape.input_channels);
    const GuardedRows gradient = guarded(problem.output_gradient, shape.output_channels);
    const GuardedRows result = guarded(problem.forward.input, shape.input_channels);
    lw_gradient_desc desc = problem.desc_for(nullptr);
    std::tie(desc.input, desc.input_stride) = std::pair(input.data(), input.stride());
    std::tie(desc.output_gradient, desc.output_gradient_stride) =
        std::pair(gradient.data(), gradient.stride());
    std::tie(desc.input_gradient, desc.input_gradient_stride) =
        std::pair(result.data(), result.stride());
    if (shape.is_pool()) {
      pool_gradient(problem.forward.pool_desc(), desc, threaded);
    } else {
      lw_conv_desc conv = problem.forward.conv_desc();
      const Shuffled order(shape, conv, random);
      const Tensor spaced = order.spread(problem.forward.weights);
      const GuardedRows weights(spaced, 1, 0, edge);
      const GuardedRows of_weights(spaced, 1, 0, edge);
      const GuardedRows of_bias(Tensor(shape.output_channels), 1, 0, edge);
      conv.weights = weights.data();
      desc.weight_gradient = of_weights.data();
      desc.bias_gradient = of_bias.data();
      desc.workspace_size = plan(conv, desc, threaded).workspace_size;
      const Guarded workspace(desc.workspace_size, Edge::kEnd);
      desc.workspace = std::memset(workspace.data(), 0xFF, desc.workspace_size);
      conv_gradients(conv, desc, threaded);
      const std::span sums = std::span(all).subspan(of_input.size(), shape.weight_count());
      ASSERT_TRUE(same_bits(of_weights.values(), order.spread(sums))) << problem.describe();
      ASSERT_TRUE(same_bits(of_bias.values(), std::span(all).last(shape.output_channels)));
    }
    ASSERT_TRUE(same_bits(result.values(), of_input)) << problem.describe();
    ASSERT_TRUE(result.gaps_are_unchanged()) << problem.describe();
  }
}

TEST_P(Gradients, EachAloneHasTheSameBitsAndNeedsOnlyItsOwnOperands) {
  for (const LayerCase& shape : all_cases(3, random)) {
    if (shape.is_pool()) continue;
    const GradientProblem problem(shape, random);
    Tensor output = problem.initial_output();
    const lw_gradient_desc whole = problem.desc_for(output.data());
    for (const auto result : {&lw_gradient_desc::input_gradient, &lw_gradient_desc::weight_gradient,
                              &lw_gradient_desc::bias_gradient}) {
      lw_conv_desc conv = problem.forward.conv_desc();
      lw_gradient_desc desc = problem.desc_for(nullptr);
      desc.*result = whole.*result;
      if (desc.input_gradient == nullptr) conv.weights = nullptr;
      if (desc.weight_gradient == nullptr) desc.input = nullptr;
      conv_gradients(conv, desc, context);
    }
    ASSERT_TRUE(same_bits(output, problem.compute(context))) << problem.describe();
  }
}

TEST_P(Gradients, ASmallerBatchHasItsImagesBitsAndFitsTheSameWorkspace) {
  const Context threaded = with_threads(3);
  for (const LayerCase& shape : all_cases(3, random)) {
    if (shape.is_pool()) continue;
    const GradientProblem problem(shape, random);
    Bytes workspace(problem.plan(threaded).workspace_size);
    Tensor output = problem.initial_output();
    lw_gradient_desc desc = problem.desc_for(output.data(), workspace);
    desc.batch = random.between(1, shape.batch);
    const int64_t skipped = shape.batch - desc.batch;
    desc.output_gradient += std::ssize(problem.output_gradient) / shape.batch * skipped;
    conv_gradients(problem.forward.conv_desc(), desc, threaded);
    const int64_t image = std::ssize(problem.forward.input) / shape.batch;
    const Tensor all = problem.compute(context);
    ASSERT_TRUE(same_bits(std::span(output).first(desc.batch * image),
                          std::span(all).subspan(skipped * image, desc.batch * image)))
        << problem.describe();
  }
}

TEST_P(Gradients, AnEmptyBatchGivesZeros) {
  for (const LayerCase& shape : large_cases()) {
    const GradientProblem problem(batch_of(0, shape, 1, shape.groups), random);
    ASSERT_EQ(problem.compute(context), Tensor(problem.output_count(), 0)) << problem.describe();
  }
}

// Every rounding of a constant leans the same way. The larger makes each share a long sum.
TEST_P(Gradients, KeepTheirErrorBoundOverMillionsOfPixels) {
  for (const int64_t pixels : {2'000'000, 9'000'000}) {
    GradientProblem problem(line_case(1, 1, {pixels}), random);
    std::ranges::fill(problem.forward.input, 1.1F);
    std::ranges::fill(problem.output_gradient, 0.7F);
    const Tensor output = problem.compute(context);
    const double sum = double{0.7F} * static_cast<double>(pixels);
    EXPECT_NEAR(output[pixels] / (sum * 1.1F), 1, 450 * 0x1p-24);
    EXPECT_NEAR(output[pixels + 1] / sum, 1, 450 * 0x1p-24);
  }
}

TEST_P(Gradients, AnInfinityMeetsNoPaddingInWideOrDepthwiseLayers) {
  for (const LayerCase& shape :
       {conv_case(4, 32, 2, 3), batch_of(1, conv_case(4, 5, 5, 3), 1, 5)}) {
    GradientProblem problem(shape, random);
    problem.output_gradient[0] = INFINITY;
    expect_right(problem);
  }
}

// Under UBSan this also shows that the two strides are never multiplied.
TEST_P(Gradients, OnePixelMayHaveAnyStrides) {
  for (const auto& [channels, groups] : {std::pair(1, 1), {32, 1}, {4, 4}}) {
    LayerCase shape = line_case(channels, channels, {1, 1, 1 << 27});
    shape.groups = groups;
    const GradientProblem problem(shape, random);
    Tensor output = problem.initial_output();
    lw_gradient_desc desc = problem.desc_for(output.data());
    desc.input_stride = int64_t{1} << 40;
    conv_gradients(problem.forward.conv_desc(), desc, context);
    EXPECT_EQ(Verdict(problem).find_error(output), "");
  }
}

TEST_P(Gradients, WeightsThatCountStayDirect) {
  GradientProblem problem(conv_case(16, 64, 64, 3, LW_CONV_AUTO), random);
  ASSERT_TRUE(uses_winograd(problem.plan(context)));
  for (Tensor* tensor : {&problem.forward.weights, &problem.output_gradient}) {
    for (float& x : *tensor) x = std::round(20 * x);
  }
  const Tensor output = problem.compute(context);
  for (int64_t i = 0; i < std::ssize(problem.forward.input); i += 97)
    ASSERT_EQ(output[i], problem.expected(i).value);
}

TEST_P(Gradients, AMaximumIsItsWindowsFirstNanOrLargest) {
  LayerCase shape = line_case(1, 1, {12, 3, 3});
  shape.kind = LayerKind::kMaxPool;
  GradientProblem problem(shape, random);
  problem.forward.input = {1, 5, 5, 9, NAN, NAN, -INFINITY, -INFINITY, -INFINITY, -0.0F, 0, -1};
  problem.output_gradient = {2, 3, 4, INFINITY};
  EXPECT_EQ(problem.compute(context), (Tensor{0, 2, 0, 0, 3, 0, 4, 0, 0, INFINITY, 0, 0}));
}

TEST_P(Gradients, EachActivationsSlopeIsRightEverywhere) {
  Tensor inputs = {0, -0.0F, 3, -3, 6, 0.25F, 0.5F, 2, -2, INFINITY, -INFINITY, NAN, 3e38F, -3e38F};
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 100'003)
    inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (int64_t kind = LW_ACTIVATION_NONE; kind <= LW_ACTIVATION_GELU_TANH; ++kind) {
    for (const lw_activation activation : {sample_activation(kind), lw_activation{kind, 0, 0}}) {
      const GuardedRows slopes(Tensor(inputs.size(), 1), 1, 0, Edge::kEnd);
      activation_gradient(activation, std::ssize(inputs), inputs.data(), slopes.data(),
                          slopes.data(), context);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const double expected = slope(activation, inputs[i]);
        const float actual = slopes.data()[i];
        ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= 4e-7)
            << kActivationNames.at(kind) << " at " << inputs[i] << " is off by "
            << actual - expected;
      }
    }
  }
}

}  // namespace
}  // namespace lanewise::testing
