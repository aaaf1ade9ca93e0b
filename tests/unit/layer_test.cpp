// What every kind of layer promises.
#include <set>

#include "dispatch/context.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Layers);

constexpr int kKinds = kFamilies + std::size(kInt16Families);

// Each family in turn, in f32 and then in int16, at sizes 1 to `largest`.
LayerCase nth_case(int index, int64_t largest, Random& random) {
  const int kind = index % kKinds;
  const int64_t size = 1 + index / kKinds % largest;
  if (kind < kFamilies) return random_layer(static_cast<Family>(kind), size, random);
  return random_int16_layer(kInt16Families[kind - kFamilies], std::min<int64_t>(size, 2), random);
}

TEST_P(Layers, RandomDescriptionsMatchTheReferenceThroughEveryKernel) {
  std::set<std::string> kernels;
  for (int i = 0; i < 60 * kKinds; ++i) {
    const LayerProblem problem(nth_case(i, 3, random), random);
    expect_right(problem, 300);
    kernels.insert(problem.plan(context).kernel);
  }
  EXPECT_EQ(kernels, (std::set<std::string>{"average-pool",
                                            "depthwise",
                                            "depthwise-slide",
                                            "depthwise-slide-spread",
                                            "depthwise-spread",
                                            "direct",
                                            "direct-dot",
                                            "dot",
                                            "group-lanes",
                                            "lane-groups",
                                            "int16",
                                            "int16-direct",
                                            "max-pool",
                                            "phases",
                                            "pixel-lanes",
                                            "stem",
                                            "tile",
                                            "winograd-2x2",
                                            "winograd-2x2-int16",
                                            "winograd-4x4",
                                            "winograd-4x4-int16"}));
}

TEST_P(Layers, BitsDependOnNeitherTierNorThreadsNorCaches) {
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 1);
  const Context threaded = with_threads(3);
  const Context cramped = with_threads(1);
  cramped.get()->machine.caches = {1024, 16384};
  for (int i = 0; i < 20 * kKinds; ++i) {
    const LayerProblem problem(nth_case(i, 4, random), random);
    const Tensor expected = problem.compute(context);
    for (const Context* other : {&twin, &threaded, &cramped}) {
      ASSERT_TRUE(same_bits(problem.compute(*other), expected)) << problem.describe();
    }
  }
}

TEST_P(Layers, BitsDependOnNeitherBatchNorPlaceInIt) {
  for (int i = 0; i < 8 * kKinds; ++i) {
    LayerCase shape = nth_case(i, 2, random);
    shape.batch = 11;
    const LayerProblem problem(shape, random);
    const Tensor whole = problem.compute(context);
    const size_t outputs = whole.size() / shape.batch;
    for (const size_t image : {0, 6, 10}) {
      Tensor alone(outputs);
      lw_run_desc run = problem.run_desc();
      run.batch = 1;
      run.input = &problem.input[image * problem.input.size() / shape.batch];
      if (shape.has_residual) run.residual = &problem.residual[image * outputs];
      run.output = alone.data();
      problem.layer().run(run, context);
      ASSERT_TRUE(same_bits(alone, {&whole[image * outputs], outputs})) << problem.describe();
    }
  }
}

template <class Desc>
Layer packed_against_guard(Desc desc, lw_status (*measure)(const Desc*, size_t*),
                           std::optional<Guarded>& memory) {
  check(measure(&desc, &desc.memory_size));
  desc.memory = memory.emplace(desc.memory_size, Edge::kEnd).data();
  return Layer(desc);
}

// Packs from guarded sources, which are unmapped on return.
Layer guarded_layer(const LayerProblem& problem, Edge edge, std::optional<Guarded>& memory) {
  const GuardedRows weights(problem.weights, 1, 0, edge);
  const GuardedRows scale(problem.scale, 1, 0, edge);
  const GuardedRows bias(problem.bias, 1, 0, edge);
  const auto aimed = [&](auto desc) {
    if constexpr (requires { desc.weights; }) desc.weights = weights.data();
    desc.scale = scale.data();
    desc.bias = bias.data();
    return desc;
  };
  if (problem.shape.is_pool())
    return packed_against_guard(aimed(problem.pool_desc()), lw_pool_packed_size, memory);
  if (problem.shape.axes.empty())
    return packed_against_guard(aimed(problem.dense_desc()), lw_dense_packed_size, memory);
  return packed_against_guard(aimed(problem.conv_desc()), lw_conv_packed_size, memory);
}

TEST_P(Layers, StayInTheirBuffersAndIgnoreStridesAndAlignment) {
  for (int i = 0; i < 40 * kKinds; ++i) {
    const LayerProblem problem(nth_case(i, 2, random), random);
    const Edge edge = random.one_in(2) ? Edge::kStart : Edge::kEnd;
    std::optional<Guarded> packed;
    const Layer layer = guarded_layer(problem, edge, packed);
    const int64_t channels = problem.shape.output_channels;
    const GuardedRows input(problem.input, problem.shape.input_channels, random.between(0, 2),
                            edge);
    const GuardedRows output(problem.initial_output(), channels, random.between(0, 2), edge);
    const GuardedRows residual(problem.residual, channels, random.between(0, 2), edge);
    lw_run_desc run = problem.run_desc();
    run.input = input.data();
    run.output = output.data();
    run.residual = residual.data();
    run.input_stride = input.stride();
    run.output_stride = output.stride();
    run.residual_stride = residual.stride();
    run.workspace_size = layer.plan(run, context).workspace_size;
    const Guarded workspace(run.workspace_size + 1, edge);
    std::fill_n(workspace.data(), run.workspace_size + 1, std::byte{0xFF});
    run.workspace = workspace.data() + 1;
    layer.run(run, context);
    ASSERT_TRUE(same_bits(output.values(), problem.compute(context))) << problem.describe();
    ASSERT_TRUE(output.gaps_are_unchanged()) << problem.describe();
  }
}

TEST_P(Layers, TheResidualMayBeTheOutputEvenWhenKIsBlocked) {
  context.get()->machine.caches = {1024, 16384};
  for (int i = 0; i < 9 * kKinds; ++i) {
    LayerCase shape = nth_case(i, 3, random);
    shape.has_residual = true;
    const LayerProblem problem(shape, random);
    Tensor output = problem.residual;
    lw_run_desc run = problem.run_desc();
    run.residual = run.output = output.data();
    problem.layer().run(run, context);
    ASSERT_TRUE(same_bits(output, problem.compute(context))) << problem.describe();
  }
}

TEST_P(Layers, ABatchOfZeroTouchesNothing) {
  for (int i = 0; i < 4 * kKinds; ++i) {
    const LayerProblem problem(nth_case(i, 1, random), random);
    lw_run_desc run = problem.run_desc();
    run.batch = 0;
    run.input = nullptr;
    EXPECT_EQ(lw_layer_run(context.get(), problem.layer().get(), &run), LW_OK) << lw_last_error();
  }
}

LW_TIER_SUITE(Dense);

TEST_P(Dense, EveryTileTailMatchesTheReference) {
  for (int64_t m = 1; m <= 20; ++m) {
    for (int64_t n = 1; n <= 80; ++n) {
      LayerCase shape = dense_case(m, n, n <= 12 && m % 2 == 0 ? 480 + m : 1 + (m + n) % 9);
      shape.has_scale = shape.has_bias = shape.has_residual = true;
      expect_right(LayerProblem(shape, random));
    }
  }
}

TEST_P(Dense, WithNoInputsGivesItsActivatedBias) {
  LayerCase shape = dense_case(3, 2, 0);
  shape.has_bias = true;
  shape.activation.kind = LW_ACTIVATION_RELU;
  LayerProblem problem(shape, random);
  problem.bias = {1, -2};
  EXPECT_EQ(problem.compute(context), (Tensor{1, 0, 1, 0, 1, 0}));
  EXPECT_EQ(LayerProblem(dense_case(3, 0, 5), random).compute(context), Tensor());
}

TEST_P(Dense, RoundsOnceWithFmaAndTwiceWithout) {
  LayerProblem problem(dense_case(1, 1, 2), random);
  problem.input = {-(1 + 0x1p-11F), 1 + 0x1p-12F};
  problem.weights = {1, 1 + 0x1p-12F};
  EXPECT_EQ(problem.compute(context)[0], GetParam().has_fma != 0 ? 0x1p-24F : 0);
}

TEST_P(Dense, TakesTransposedWeights) {
  const LayerProblem problem(dense_case(3, 21, 10), random);
  Tensor transposed(problem.weights.size());
  for (size_t i = 0; i < transposed.size(); ++i)
    transposed[i % 10 * 21 + i / 10] = problem.weights[i];
  lw_dense_desc desc = problem.dense_desc();
  desc.weights = transposed.data();
  desc.weight_output_stride = 1;
  desc.weight_input_stride = 21;
  Tensor output = problem.initial_output();
  lw_run_desc run = problem.run_desc();
  run.output = output.data();
  Layer(desc).run(run, context);
  EXPECT_TRUE(same_bits(output, problem.compute(context)));
}

TEST(DensePacking, LargeWeightsBarelyGrow) {
  auto desc = make<lw_dense_desc>();
  desc.input_channels = 2048;
  desc.output_channels = 1000;
  size_t bytes = 0;
  check(lw_dense_packed_size(&desc, &bytes));
  EXPECT_GE(bytes, size_t{2048} * 1000 * 4);
  EXPECT_LE(bytes, 1.01 * 2048 * 1000 * 4);
}

}  // namespace
}  // namespace lanewise::testing
