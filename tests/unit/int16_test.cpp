// What is particular to 16-bit fixed point. layer_test.cpp holds it to every layer's promises.
#include <cfloat>

#include "api/saved/format.h"
#include "dispatch/context.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Int16);
LW_TIER_SUITE(Int16AtScale);

LayerCase in_int16(LayerCase shape) {
  shape.precision = kInt16;
  return shape;
}

// The norm of the difference, over that of the f32 layer's output.
double relative_error(const LayerProblem& problem, const Context& context) {
  LayerCase shape = problem.shape;
  shape.precision = {};
  shape.algorithm = LW_CONV_DIRECT;
  Random unused(0);
  LayerProblem exact(shape, unused);
  exact.input = problem.input;
  exact.weights = problem.weights;
  const Tensor expected = exact.compute(context);
  const Tensor output = problem.compute(context);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < output.size(); ++i) {
    errors += std::pow(double{output[i]} - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  return std::sqrt(errors / squares);
}

TEST_P(Int16, EveryTileShapeGivesTheBitsOfOneRowAlone) {
  constexpr int64_t kRows = 17;
  constexpr int64_t kDepth = 261;
  for (int64_t n = 1; n <= 80; n += 3) {
    LayerCase shape = in_int16(dense_case(kRows, n, kDepth));
    shape.has_scale = shape.has_bias = shape.has_residual = true;
    const LayerProblem problem(shape, random);
    expect_right(problem, 100);
    const Tensor whole = problem.compute(context);
    for (int64_t m = 1; m < kRows; ++m) {
      Tensor some(m * n);
      lw_run_desc run = problem.run_desc();
      run.batch = m;
      run.output = some.data();
      problem.layer().run(run, context);
      ASSERT_TRUE(same_bits(some, std::span(whole).first(m * n))) << m << "x" << n;
    }
  }
}

// A row that is parallel to a column meets the Cauchy-Schwarz bound, and a wrapped sum would be far
// off. Each size of block rounds its codes differently.
TEST_P(Int16, RowsParallelToTheWeightsDoNotOverflow) {
  for (int64_t k = 1; k <= 530; k += k < 260 ? 1 : 27) {
    LayerProblem problem(in_int16(dense_case(4, 4, k)), random);
    for (int64_t i = 0; i < k; ++i) {
      problem.input[k + i] = 1;
      problem.input[2 * k + i] = i % 3 == 0 ? -3 : 3;
    }
    problem.input[3 * k + k / 2] = 1e6;
    problem.weights = problem.input;
    for (const float sign : {1.0F, -1.0F}) {
      std::ranges::transform(problem.weights, problem.input.begin(),
                             [&](float x) { return sign * x; });
      const Tensor output = problem.compute(context);
      for (int64_t i = 0; i < 16; i += 5)
        ASSERT_NEAR(output[i] / problem.expected(i).value, 1, 5e-4) << k << ", row " << i / 5;
    }
  }
}

TEST_P(Int16, OperandsMayHaveAnySizeThatTheResultAllows) {
  const std::pair<float, float> sizes[] = {
      {3e38F, 1e-3F},  {1e-3F, 3e38F},   {3e38F, 1e-30F}, {1e-30F, 3e38F}, {1e18F, 1e18F},
      {2e19F, 1e-10F}, {1e-15F, 1e-15F}, {1e-20F, 1e10F}, {1e-36F, 1e20F}, {1e20F, 1e-36F}};
  for (const auto& [input, weight] : sizes) {
    LayerProblem problem(in_int16(dense_case(3, 17, 300)), random);
    for (float& x : problem.input) x *= input;
    for (float& x : problem.weights) x *= weight;
    const Tensor output = problem.compute(context);
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      const Expected expected = problem.expected(i);
      ASSERT_NEAR(output[i], expected.value, expected.slack) << input << " x " << weight;
    }
  }
}

// No scale is finer than the least subnormal, so that is all the error that these can have.
TEST_P(Int16, SubnormalsAreKeptAndZerosGiveZero) {
  for (const float tiny : {0.0F, FLT_TRUE_MIN, 1000 * FLT_TRUE_MIN, FLT_MIN / 2}) {
    for (const bool is_weight : {false, true}) {
      LayerProblem problem(in_int16(dense_case(1, 1, 100)), random);
      std::ranges::fill(problem.input, is_weight ? 0x1p80F : tiny);
      std::ranges::fill(problem.weights, is_weight ? tiny : 0x1p80F);
      const double expected = 100 * 0x1p80 * tiny;
      const double step = tiny == 0 ? 0 : 100 * 0x1p80 * FLT_TRUE_MIN;
      EXPECT_NEAR(problem.compute(context)[0], expected, 5e-4 * expected + step) << tiny;
    }
  }
}

TEST_P(Int16, ANonFiniteInputSpoilsItsOwnRowOnly) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    LayerProblem problem(in_int16(dense_case(7, 20, 600)), random);
    Tensor expected = problem.compute(context);
    problem.input[3 * 600 + random.between(0, 599)] = bad;
    std::fill_n(&expected[size_t{3} * 20], 20, NAN);
    EXPECT_TRUE(same_bits(problem.compute(context), expected)) << bad;
  }
}

TEST_P(Int16, ANonFiniteWeightSpoilsItsOwnColumnOnly) {
  Random same = random;
  Tensor expected = LayerProblem(in_int16(dense_case(7, 20, 600)), same).compute(context);
  LayerProblem problem(in_int16(dense_case(7, 20, 600)), random);
  problem.weights[5 * 600 + 300] = INFINITY;
  for (size_t row = 0; row < 7; ++row) expected[row * 20 + 5] = NAN;
  EXPECT_TRUE(same_bits(problem.compute(context), expected));
}

TEST_P(Int16, ANonFinitePixelSpoilsTheWindowsThatCoverItAndNoOtherImage) {
  constexpr int64_t kSide = 9;
  constexpr int64_t kChannels = 32;
  for (const int64_t algorithm : {LW_CONV_DIRECT, LW_CONV_WINOGRAD}) {
    LayerCase shape = in_int16(conv_case(kSide, kChannels, kChannels, 3, algorithm));
    shape.batch = 3;
    LayerProblem problem(shape, random);
    const Tensor clean = problem.compute(context);
    problem.input[((kSide + 8) * kSide + 4) * kChannels + 7] = INFINITY;
    const Tensor output = problem.compute(context);
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      const int64_t pixel = i / kChannels;
      const bool is_in_image = pixel / (kSide * kSide) == 1;
      if (is_in_image && pixel / kSide % kSide >= 7 && std::abs(pixel % kSide - 4) <= 1) {
        ASSERT_TRUE(std::isnan(output[i])) << pixel;
      } else if (!is_in_image || algorithm == LW_CONV_DIRECT) {
        ASSERT_EQ(output[i], clean[i]) << pixel;
      }
    }
  }
}

TEST_P(Int16, WithNoInputsADenseLayerGivesItsBias) {
  LayerCase shape = in_int16(dense_case(2, 2, 0));
  shape.has_bias = true;
  LayerProblem problem(shape, random);
  problem.bias = {1, -2};
  EXPECT_EQ(problem.compute(context), (Tensor{1, -2, 1, -2}));
}

TEST(Int16Layers, ConvolutionsThatWouldGainNothingStayInF32AndSaySo) {
  LayerCase depthwise = conv_case(8, 64, 64, 3);
  LayerCase narrow = depthwise;
  depthwise.groups = 64;
  narrow.groups = 8;
  for (const LayerCase& shape :
       {depthwise, narrow, conv_case(8, 3, 64, 3), conv_case(8, 64, 4, 3)}) {
    Random random(1);
    Random same(1);
    const LayerProblem problem(in_int16(shape), random);
    const LayerProblem plain(shape, same);
    EXPECT_STREQ(problem.layer().info().weight_format, "f32");
    EXPECT_STREQ(problem.plan({}).kernel, plain.plan({}).kernel);
    EXPECT_EQ(problem.layer().to_bytes(), plain.layer().to_bytes());
  }
}

TEST(Int16Layers, TakeLittleOverHalfTheBytesAndAreSavedInFormatTwo) {
  Random random(1);
  const LayerProblem problem(in_int16(dense_case(1, 256, 1024)), random);
  const std::vector<unsigned char> saved = problem.layer().to_bytes();
  EXPECT_LT(saved.size(), 0.51 * 256 * 1024 * sizeof(float));
  lw::Preamble preamble{};
  std::memcpy(&preamble, saved.data(), sizeof preamble);
  EXPECT_EQ(preamble.version, 2);
  EXPECT_STREQ(Layer::from_bytes(saved.data(), saved.size()).info().weight_format, "int16");
}

TEST_P(Int16AtScale, RelativeErrorsKeepTheirLimits) {
  for (const int64_t k : {32, 256, 768, 40000})
    EXPECT_LT(relative_error({in_int16(dense_case(9, 40, k)), random}, context), 3e-4) << k;
  for (const int64_t channels : {32, 128, 256, 512}) {
    for (const int64_t algorithm : {LW_CONV_DIRECT, LW_CONV_WINOGRAD}) {
      LayerCase shape = in_int16(conv_case(16, channels, 32, 3, algorithm));
      shape.hints_size = true;
      EXPECT_LT(relative_error({shape, random}, context), 8e-4) << shape.describe();
    }
  }
}

TEST_P(Int16AtScale, LargeLayersAreRightHoweverTheyAreCut) {
  LayerCase strided = conv_case(14, 300, 200, 3);
  LayerCase dilated = conv_case(40, 40, 32, 5);
  LayerCase transposed = conv_case(6, 290, 70, 4);
  for (AxisCase& axis : strided.axes) axis.stride = 2;
  for (AxisCase& axis : dilated.axes) axis.dilation = 9;
  for (AxisCase& axis : transposed.axes) axis.stride = 2;
  transposed.kind = LayerKind::kTransposedConv;
  const Context three = with_threads(3);
  three.get()->machine.caches = {8192, 65536};
  for (const LayerCase& shape :
       {dense_case(1, 530, 20000), dense_case(600, 70, 300), dense_case(27, 1600, 2100), strided,
        dilated, transposed, conv_case(19, 32, 32, 19), conv_case(14, 300, 130, 3, LW_CONV_AUTO)}) {
    const LayerProblem problem(in_int16(shape), random);
    expect_right(problem, 200);
    EXPECT_TRUE(same_bits(problem.compute(three), problem.compute(context))) << shape.describe();
  }
}

TEST_P(Int16AtScale, WorkspaceStaysWithinFourMegabytes) {
  for (const LayerCase& shape :
       {dense_case(1, 16, 200000), dense_case(1, 30000, 32), dense_case(1, 1000, 5000),
        conv_case(7, 2048, 64, 7), conv_case(7, 4096, 64, 3, LW_CONV_WINOGRAD)}) {
    const LayerProblem problem(in_int16(shape), random);
    for (const int64_t size : {1, 40, 3000}) {
      lw_run_desc run = without_pointers(problem.run_desc());
      run.batch = size;
      for (size_t axis = 0; axis < shape.axes.size(); ++axis) run.input_size[axis] = size;
      EXPECT_LE(problem.layer().plan(run, context).workspace_size, 4 << 20) << shape.describe();
    }
  }
}

}  // namespace
}  // namespace lanewise::testing
