// Each tier may take its own way to an 8-bit sum. These drive each way to its limits, and hold it
// to the portable tier's plain sums.
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(ExactSums);
LW_TIER_SUITE(ExactSumsAtScale);

LayerCase in_integers(LayerCase shape, int32_t input = LW_TYPE_U8, int32_t output = LW_TYPE_S32) {
  shape.precision = {LW_WEIGHTS_S8, LW_COMPUTE_DEFAULT, input, output};
  shape.precision.has_tensor_zero_points = shape.precision.has_integer_bias = true;
  return shape;
}

template <class Draw>
void fill(const Octets& bytes, Draw draw) {
  for (uint8_t& byte : const_cast<Octets&>(bytes)) byte = static_cast<uint8_t>(draw());
}

// Returns the kernel's name.
std::string expect_plain_sums(const QuantizedProblem& problem, const Context& context) {
  const lw_plan plan = problem.plan(context);
  const Guarded input(problem.input.size(), Edge::kEnd);
  const Guarded workspace(plan.workspace_size, Edge::kEnd);
  std::memcpy(input.data(), problem.input.data(), problem.input.size());
  std::memset(workspace.data(), 0xA5, plan.workspace_size);
  Tensor output = problem.initial_output();
  lw_run_desc run =
      with_memory(problem.run_desc(), output.data(), {workspace.data(), plan.workspace_size});
  run.input = input.data();
  problem.layer().run(run, context);
  EXPECT_TRUE(octets_of(output) == octets_of(problem.compute({"portable", 1})))
      << problem.describe() << " by " << plan.kernel;
  return plan.kernel;
}

bool has_winograd(std::string_view isa) {
  return isa != "portable" && isa != "neondot" && isa != "neoni8mm";
}

TEST_P(ExactSums, WinogradOnRaggedImages) {
  for (const int64_t dilation : {1, 2}) {
    LayerCase shape = conv_case(23, 60, dilation == 1 ? 40 : 48, 3);
    shape.axes[0] = {26, 3, 1, dilation, 0, 2 * dilation - (dilation - 1) * 2};
    shape.axes[1].input = 31;
    const QuantizedProblem problem(
        in_integers(shape, dilation == 1 ? LW_TYPE_U8 : LW_TYPE_S8, LW_TYPE_U8), random);
    expect_right(problem, 100);
    const std::string kernel = expect_plain_sums(problem, context);
    if (!std::string_view(GetParam().name).ends_with("vnni")) {
      EXPECT_EQ(kernel == "int8-winograd", has_winograd(GetParam().name));
    }
  }
}

// The transforms grow most where signs alternate, and the sums where they all agree.
TEST_P(ExactSumsAtScale, WinogradAtTheEndsOfTheRange) {
  for (const int64_t channels : {224, 452}) {
    for (int round = 0; round < 4; ++round) {
      const QuantizedProblem problem(in_integers(conv_case(20, channels, 80, 3)), random);
      fill(problem.weights.bytes, [&] { return round < 2 || random.one_in(2) ? -128 : 127; });
      fill(problem.input, [&] { return round == 0 || (round > 1 && random.one_in(2)) ? 0 : 255; });
      const std::string kernel = expect_plain_sums(problem, with_threads(1 + round));
      EXPECT_EQ(kernel == "int8-winograd", has_winograd(GetParam().name));
    }
  }
}

// Any `terms` weights of up to 128 / terms are safe together.
void expect_no_saturation(int64_t terms, const char* kernel, std::string_view isa,
                          const Context& context, Random& random) {
  const int64_t most = 128 / terms;
  for (int round = 0; round < 32; ++round) {
    const int64_t depth = random.pick({258, 264, 512, 771});
    const QuantizedProblem problem(
        in_integers(dense_case(random.between(4, 20), random.between(11, 90), depth),
                    random.one_in(2) ? LW_TYPE_U8 : LW_TYPE_S8,
                    random.one_in(2) ? LW_TYPE_S32 : LW_TYPE_U8),
        random);
    // The start looks safe. After it come sums just within the bound, just beyond, and far beyond.
    int64_t place = 0;
    fill(problem.weights.bytes, [&]() -> int64_t {
      const int64_t k = place++ % depth;
      const int64_t sign = round % 2 == 0 ? 1 : -1;
      if (k < 256) return random.between(0, most) * sign;
      if (round % 8 < 4) return (most + (random.one_in(round % 4 < 2 ? 200 : 4) ? 1 : 0)) * sign;
      return random.one_in(round % 4 + 1) ? random.pick({64, 65, -64, -65, 127, -128})
                                          : random.between(-most, most);
    });
    fill(problem.input, [&] { return problem.precision.input == LW_TYPE_U8 ? 255 : 127; });
    EXPECT_EQ(expect_plain_sums(problem, context) == kernel,
              isa == "sse42" || isa == "avx2" || isa == "avx512");
  }
}

TEST_P(ExactSums, PairsOfWeightsThatWouldSaturate) {
  expect_no_saturation(2, "int8-pairs", GetParam().name, context, random);
}

TEST_P(ExactSums, QuadsOfWeightsThatWouldSaturate) {
  expect_no_saturation(4, "int8-quads", GetParam().name, context, random);
}

TEST_P(ExactSums, ATransposedConvolutionSkipsItsZeros) {
  for (int round = 0; round < 40; ++round) {
    LayerCase shape = random_integer_layer(Family::kTransposed, 1, random);
    shape.axes[0].stride = std::max<int64_t>(shape.axes[0].stride, 2);
    shape.precision.has_weight_zero_points = round % 2 == 0;
    const QuantizedProblem problem(shape, random);
    expect_right(problem, 200);
    EXPECT_STREQ(problem.plan(context).kernel, "int8-direct") << problem.describe();
  }
}

TEST_P(ExactSumsAtScale, DepthwiseInStripsAndBlocks) {
  for (int round = 0; round < 40; ++round) {
    const int64_t channels = random.pick({2, 24, 64, 90, 144, 600});
    LayerCase shape = conv_case(1, channels, channels, 1);
    shape.groups = channels;
    shape.batch = random.between(1, 2);
    for (AxisCase& axis : shape.axes) {
      axis = {random.between(13, channels < 100 ? 90 : 17),
              random.pick({1, 2, 3, 3, 5, 7}),
              random.between(1, 3),
              random.pick({1, 1, 2}),
              random.between(0, 4),
              random.between(0, 4)};
    }
    const QuantizedProblem problem(in_integers(shape, round % 2 == 0 ? LW_TYPE_U8 : LW_TYPE_S8,
                                               round % 3 == 0 ? LW_TYPE_S32 : LW_TYPE_U8),
                                   random);
    expect_right(problem, 500);
    EXPECT_EQ(expect_plain_sums(problem, with_threads(1 + round % 4)), "int8-depthwise");
  }
}

TEST_P(ExactSums, ARunMayBringItsInputsEncoding) {
  for (int round = 0; round < 62; ++round) {
    const LayerCase shape = round < 60
                                ? random_integer_layer(kIntegerFamilies[round % 6], 1, random)
                                : in_integers(conv_case(16, 64, 64, 3), LW_TYPE_U8, LW_TYPE_F32);
    const QuantizedProblem problem(shape, random);
    const auto with_another_input = [&](auto desc) {
      const bool is_signed = random.one_in(2);
      desc.quantization.input = {
          is_signed ? LW_TYPE_S8 : LW_TYPE_U8,
          static_cast<int32_t>(random.between(0, 255) - (is_signed ? 128 : 0)),
          4 * problem.quantization.input.scale};
      return Layer(desc);
    };
    const Layer other = shape.kind == LayerKind::kDense ? with_another_input(problem.dense_desc())
                                                        : with_another_input(problem.conv_desc());
    Tensor output = problem.initial_output();
    lw_run_desc run = with_memory(problem.run_desc(), output.data(), {});
    run.input_encoding = &problem.quantization.input;
    other.run(run, context);
    EXPECT_TRUE(octets_of(output) == octets_of(problem.compute(context))) << problem.describe();
  }
}

TEST(ExactSumArguments, OnlyALayerOfBytesTakesAnEncodingOfBytes) {
  Random random(1);
  const auto message = [](const auto& problem, lw_encoding encoding) {
    lw_run_desc run = problem.run_desc();
    run.input_encoding = &encoding;
    auto plan = make<lw_plan>();
    return lw_layer_plan(nullptr, problem.layer().get(), &run, &plan) == LW_OK
               ? ""
               : std::string(lw_last_error());
  };
  const QuantizedProblem bytes(in_integers(dense_case(2, 3, 4)), random);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "input is f32",
                      message(LayerProblem(dense_case(2, 3, 4), random), {LW_TYPE_U8, 0, 1}));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "input_encoding.type", message(bytes, {}));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "input_encoding.scale",
                      message(bytes, {LW_TYPE_U8, 0, NAN}));
}

}  // namespace
}  // namespace lanewise::testing
