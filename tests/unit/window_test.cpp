// Convolution and pooling: worked examples, and what random descriptions do not reach.
#include "reference/random_cases.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

template <class Desc>
Tensor run_once(const Desc& desc, lw_run_desc run, int64_t channels, const Context& context) {
  const Layer layer(desc);
  int64_t size = run.batch * channels;
  for (const int64_t side : layer.plan(run, context).output_size)
    size *= std::max<int64_t>(side, 1);
  Tensor output(size, NAN);
  run.output = output.data();
  layer.run(run, context);
  return output;
}

LW_TIER_SUITE(Conv);

TEST_P(Conv, PadsArePerSide) {
  for (const int64_t before : {0, 1}) {
    LayerProblem problem({.kind = LayerKind::kConv, .axes = {{4, 3, 2, 1, before, 1 - before}}},
                         random);
    problem.input = {1, 2, 3, 4};
    problem.weights = {1, 1, 1};
    EXPECT_EQ(problem.compute(context), before == 0 ? (Tensor{6, 7}) : (Tensor{3, 9}));
  }
}

TEST_P(Conv, SamePaddingIsNeverNegative) {
  LayerProblem problem({.kind = LayerKind::kConv, .axes = {{3, 1, 3}}}, random);
  problem.input = {1, 2, 3};
  problem.weights = {1};
  lw_conv_desc desc = problem.conv_desc();
  desc.window.padding = LW_PADDING_SAME_UPPER;
  EXPECT_EQ(run_once(desc, problem.run_desc(), 1, context), Tensor{1});
}

TEST(Window, SameResolvesToExplicitPads) {
  for (const int32_t padding : {LW_PADDING_SAME_UPPER, LW_PADDING_SAME_LOWER}) {
    lw_window window{2, padding, {3, 3}, {2, 1}, {1, 2}, {}, {}};
    const int64_t size[] = {8, 8};
    check(lw_window_resolve_same(&window, size));
    const int64_t odd = padding == LW_PADDING_SAME_LOWER ? 1 : 0;
    EXPECT_EQ(std::tuple(window.padding, window.pad_begin[0], window.pad_end[0],
                         window.pad_begin[1], window.pad_end[1]),
              std::tuple(int32_t{LW_PADDING_EXPLICIT}, odd, 1 - odd, int64_t{2}, int64_t{2}));
  }
}

TEST_P(Conv, GroupsKeepToTheirOwnInputs) {
  LayerCase shape = conv_case(1, 4, 16, 1);
  shape.groups = 2;
  LayerProblem problem(shape, random);
  problem.input = {1, 2, 3, 4};
  std::ranges::fill(problem.weights, 1);
  EXPECT_EQ(problem.compute(context), (Tensor{3, 3, 3, 3, 3, 3, 3, 3, 7, 7, 7, 7, 7, 7, 7, 7}));
}

TEST_P(Conv, TransposedSameCropsAsKerasOrPyTorchDo) {
  for (const int64_t before : {1, 2}) {
    const AxisCase axis{7, 5, 2, 1, before, 3 - before};
    const LayerProblem cropped({.kind = LayerKind::kTransposedConv,
                                .input_channels = 3,
                                .output_channels = 2,
                                .axes = {axis, axis}},
                               random);
    lw_conv_desc desc = cropped.conv_desc();
    desc.window = {
        2, before == 1 ? LW_PADDING_SAME_UPPER : LW_PADDING_SAME_LOWER, {5, 5}, {2, 2}, {}, {}, {}};
    const Tensor output = run_once(desc, cropped.run_desc(), 2, context);
    ASSERT_EQ(output.size(), 14 * 14 * 2);
    EXPECT_EQ(Verdict(cropped).find_error(output), "");
  }
}

TEST_P(Conv, DirectSpreadsANanNoFurtherThanItsWindow) {
  for (const auto& [outputs, groups] : {std::pair(32, 1), {2, 1}, {32, 32}}) {
    LayerCase shape = conv_case(12, 32, outputs, 3);
    shape.groups = groups;
    LayerProblem problem(shape, random);
    std::fill_n(&problem.input[size_t{5 * 12 + 6} * 32], 32, NAN);
    EXPECT_EQ(
        std::ranges::count_if(problem.compute(context), [](float x) { return std::isnan(x); }),
        9 * outputs);
  }
}

TEST_P(Conv, PaddedTapsAreLeftOutRatherThanZero) {
  for (const int64_t groups : {1, 16}) {
    LayerCase shape = conv_case(9, 16, 16, 3);
    shape.groups = groups;
    LayerProblem problem(shape, random);
    problem.weights[0] = INFINITY;
    EXPECT_TRUE(std::isfinite(problem.compute(context)[0]));
    expect_right(problem);
  }
}

TEST_P(Conv, TakesHwioWeights) {
  for (const int64_t algorithm : {LW_CONV_DIRECT, LW_CONV_WINOGRAD}) {
    const LayerProblem problem(conv_case(6, 5, 7, 3, algorithm), random);
    Tensor hwio(problem.weights.size());
    for (size_t i = 0; i < hwio.size(); ++i)
      hwio[(i % 9 * 5 + i / 9 % 5) * 7 + i / 45] = problem.weights[i];
    lw_conv_desc desc = problem.conv_desc();
    desc.weights = hwio.data();
    desc.weight_output_stride = 1;
    desc.weight_input_stride = 7;
    desc.weight_kernel_stride[0] = 105;
    desc.weight_kernel_stride[1] = 35;
    EXPECT_TRUE(
        same_bits(run_once(desc, problem.run_desc(), 7, context), problem.compute(context)));
  }
}

TEST_P(Conv, HugeKernelsAndManyChannelsMatchTheReference) {
  for (const auto& [inputs, outputs, groups] :
       {std::tuple(3, 5, 1), {20, 2, 1}, {12, 12, 12}, {12, 12, 3}, {5, 15, 5}, {48, 48, 3}}) {
    LayerCase shape = conv_case(20, inputs, outputs, 19);
    shape.groups = groups;
    expect_right(LayerProblem(shape, random), 300);
  }
  for (const auto& [inputs, outputs, groups] : {std::tuple(1100, 1100, 1100),
                                                {1104, 1104, 138},
                                                {1104, 1104, 69},
                                                {400, 1200, 400},
                                                {1700, 140, 1}}) {
    LayerCase shape = conv_case(4, inputs, outputs, 2);
    shape.groups = groups;
    shape.has_bias = true;
    expect_right(LayerProblem(shape, random), 500);
  }
}

TEST_P(Conv, WinogradErrorIsWithin2e5OfTheLargestOutput) {
  for (const int64_t inputs : {64, 1024}) {
    LayerCase shape = conv_case(16, inputs, 32, 3, LW_CONV_WINOGRAD);
    shape.hints_size = true;
    for (const bool follows_relu : {false, true}) {
      LayerProblem problem(shape, random);
      for (float& x : problem.input) x = follows_relu ? std::max(x, 0.0F) : x;
      ASSERT_STREQ(problem.plan(context).kernel, "winograd-4x4");
      EXPECT_EQ(Verdict(problem, 1000).find_error(problem.compute(context), kWinogradLeeway), "");
    }
  }
}

TEST_P(Conv, AutoFollowsTheDescriptionAndItsHint) {
  const auto kernel = [&](int64_t side, int64_t inputs, int64_t outputs, bool hints,
                          int64_t algorithm = LW_CONV_AUTO) {
    LayerCase shape = conv_case(side, inputs, outputs, 3, algorithm);
    shape.hints_size = hints;
    return std::string(LayerProblem(shape, random).plan(context).kernel);
  };
  EXPECT_EQ(kernel(56, 64, 64, true), "winograd-4x4");
  EXPECT_EQ(kernel(56, 64, 64, true, LW_CONV_DIRECT), "direct");
  EXPECT_EQ(kernel(7, 320, 320, true), "winograd-2x2");
  EXPECT_EQ(kernel(2, 64, 64, true), "direct");
  EXPECT_EQ(kernel(56, 3, 64, true), "stem");
  EXPECT_EQ(kernel(7, 64, 64, false), kernel(56, 64, 64, false));
}

TEST_P(Conv, WithNoHintASmallImageIsDirectInAnyBatch) {
  for (const Precision& precision : {Precision{}, kInt16}) {
    for (const auto& [side, batch] : {std::pair(1, 1), {1, 50}, {3, 2}}) {
      LayerCase shape = conv_case(side, 64, 80, 3, LW_CONV_AUTO);
      shape.batch = batch;
      shape.has_scale = shape.has_bias = true;
      shape.precision = precision;
      Random same = random;
      const LayerProblem automatic(shape, random);
      shape.algorithm = LW_CONV_DIRECT;
      const Tensor expected = LayerProblem(shape, same).compute(context);
      EXPECT_TRUE(same_bits(automatic.compute(context), expected)) << shape.describe();

      const std::vector<unsigned char> saved = automatic.layer().to_bytes();
      Tensor output(expected.size());
      Layer::from_bytes(saved.data(), saved.size())
          .run(with_memory(automatic.run_desc(), output.data(), {}), context);
      EXPECT_TRUE(same_bits(output, expected)) << shape.describe();
    }
  }
}

TEST_P(Conv, GroupsOfAPanelGiveEveryTiersBits) {
  LayerCase shape = conv_case(11, 176, 176, 3);
  shape.groups = 11;
  shape.has_bias = shape.has_residual = true;
  const LayerProblem problem(shape, random);
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 1);
  EXPECT_TRUE(same_bits(problem.compute(context), problem.compute(twin)));
}

// With a dilation, which means nothing at a kernel of 1, a layer is never packed by phases.
TEST_P(Conv, PhasesGiveTheBitsOfPanels) {
  for (int i = 0; i < 30; ++i) {
    LayerCase shape = random_layer(Family::kLongStride, 2, random);
    if (shape.axes.size() == 3) continue;
    shape.axes.insert(shape.axes.begin(), AxisCase{});
    Random same = random;
    const LayerProblem phases(shape, random);
    shape.axes[0].dilation = 2;
    const LayerProblem panels(shape, same);
    ASSERT_STRNE(panels.plan(context).kernel, "phases");
    ASSERT_TRUE(same_bits(phases.compute(context), panels.compute(context))) << shape.describe();
  }
}

TEST_P(Conv, ThinLayersTakeKernelsThatFillTheLanes) {
  const auto expect_kernel = [&](const char* kernel, LayerKind kind, int64_t inputs,
                                 int64_t outputs, int64_t groups, std::vector<AxisCase> axes) {
    const LayerProblem problem({kind, 1, inputs, outputs, groups, std::move(axes)}, random);
    EXPECT_STREQ(problem.plan(context).kernel, kernel) << problem.describe();
    expect_right(problem, 200);
  };
  const LayerKind conv = LayerKind::kConv;
  expect_kernel("phases", LayerKind::kTransposedConv, 130, 1, 1, {{9, 1024, 256}});
  expect_kernel("phases", LayerKind::kTransposedConv, 21, 21, 1, {{2, 64, 32}, {3, 64, 32}});
  expect_kernel("group-lanes", conv, 256, 64, 64, {{9}, {9}});
  expect_kernel("group-lanes", conv, 256, 32, 32, {{9, 2, 1, 1, 1, 0}, {9, 3, 2}});
  expect_kernel("depthwise-slide-spread", conv, 40, 120, 40, {{40, 5, 2, 1, 2, 2}, {300, 5}});
  expect_kernel("pixel-lanes", conv, 1, 1, 1, {{16000, 5}});
  expect_kernel("pixel-lanes", LayerKind::kMaxPool, 1, 1, 1, {{64, 2, 2}, {64, 2, 2}});
  expect_kernel("stem", conv, 3, 32, 1, {{64, 3, 2, 1, 1, 1}, {64, 3, 2, 1, 1, 1}});
}

TEST_P(Conv, WorkspaceGrowsWithNeitherImageNorBatch) {
  LayerCase transposed = conv_case(4, 64, 64, 4);
  transposed.kind = LayerKind::kTransposedConv;
  for (const LayerCase& shape :
       {conv_case(4, 64, 64, 3, LW_CONV_WINOGRAD), conv_case(4, 256, 64, 3), transposed}) {
    const LayerProblem problem(shape, random);
    const auto workspace = [&](int64_t batch, int64_t side) {
      lw_run_desc run = problem.run_desc();
      run.batch = batch;
      run.input_size[0] = run.input_size[1] = side;
      return problem.layer().plan(run, context).workspace_size;
    };
    EXPECT_LE(workspace(1, 4096), 1'200'000) << shape.describe();
    EXPECT_LE(workspace(100, 1 << 19), 1'200'000) << shape.describe();
    // Blocks share an image out evenly, so their size settles only on a large one.
    EXPECT_LE(workspace(100, 1 << 19), workspace(1, 1 << 17) * 101 / 100) << shape.describe();
  }
}

LW_TIER_SUITE(Pool);

TEST_P(Pool, GlobalCoversAnyImage) {
  for (const LayerKind kind : {LayerKind::kMaxPool, LayerKind::kAveragePool}) {
    for (const int64_t side : {1, 7, 300}) {
      const AxisCase whole{side, side};
      LayerProblem problem({.kind = kind,
                            .batch = 2,
                            .input_channels = 5,
                            .output_channels = 5,
                            .groups = 5,
                            .axes = {whole, whole}},
                           random);
      for (float& x : problem.input) x += 3;
      lw_pool_desc desc = problem.pool_desc();
      desc.global = 1;
      desc.window = {};
      EXPECT_EQ(Verdict(problem).find_error(run_once(desc, problem.run_desc(), 5, context)), "")
          << problem.describe();
    }
  }
}

TEST_P(Pool, MaxKeepsNanAndTheFirstOfTwoZeros) {
  LayerProblem problem({.kind = LayerKind::kMaxPool, .axes = {{10, 2, 2}}}, random);
  problem.input = {NAN, 1, 1, NAN, -0.0F, 0.0F, 0.0F, -0.0F, -INFINITY, -INFINITY};
  EXPECT_TRUE(same_bits(problem.compute(context), Tensor{NAN, NAN, -0.0F, 0.0F, -INFINITY}));
}

LW_TIER_SUITE(Layout);

TEST_P(Layout, ConvertsBothWays) {
  const Context threaded = with_threads(3);
  for (int i = 0; i < 100; ++i) {
    auto desc = make<lw_layout_desc>();
    desc.batch = random.between(1, 3);
    desc.channels = random.pick({1, 3, 4, 16, 33, 150});
    desc.pixels = random.pick({1, 3, 15, 16, 49, 1500});
    desc.pixel_stride = desc.channels + i % 3;
    const Tensor first = random_tensor(desc.batch * desc.channels * desc.pixels, random);
    Tensor expected(desc.batch * desc.pixels * desc.pixel_stride - i % 3, 9);
    Tensor last = expected;
    for (int64_t j = 0; j < std::ssize(first); ++j) {
      const int64_t pixel = j / desc.pixels / desc.channels * desc.pixels + j % desc.pixels;
      expected[pixel * desc.pixel_stride + j / desc.pixels % desc.channels] = first[j];
    }
    desc.input = first.data();
    desc.output = last.data();
    check(lw_to_channels_last(threaded.get(), &desc));
    ASSERT_TRUE(same_bits(last, expected));
    Tensor again(first.size());
    desc.input = last.data();
    desc.output = again.data();
    check(lw_to_channels_first(context.get(), &desc));
    ASSERT_TRUE(same_bits(again, first));
  }
}

}  // namespace
}  // namespace lanewise::testing
