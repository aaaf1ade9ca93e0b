// 8-bit convolutions whose channels are whole dwords, which a tier with dot products reads in
// place.
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(QuantizedConv);
LW_TIER_SUITE(QuantizedConvAtScale);

// The portable tier gathers every window, so it shares no plan with the others.
void expect_gathered_bits(const QuantizedProblem& problem, const Context& context, Edge edge) {
  const Guarded input(problem.input.size(), edge);
  std::memcpy(input.data(), problem.input.data(), problem.input.size());
  const size_t size =
      problem.layer().plan(without_pointers(problem.run_desc()), context).workspace_size;
  const Guarded workspace(size, Edge::kEnd);
  std::memset(workspace.data(), 0xA5, size);
  Tensor output = problem.initial_output();
  lw_run_desc run = with_memory(problem.run_desc(), output.data(), {workspace.data(), size});
  run.input = input.data();
  problem.layer().run(run, context);
  ASSERT_EQ(Verdict(problem, 50).find_error(output), "") << problem.describe();
  // FMA changes the bits of these.
  if (problem.shape.has_residual || problem.shape.activation.kind > LW_ACTIVATION_CLAMP) return;
  ASSERT_EQ(octets_of(output), octets_of(problem.compute({"portable", 1}))) << problem.describe();
}

TEST_P(QuantizedConv, AnyWindowGroupsAndZeroPoint) {
  for (int round = 0; round < 60; ++round) {
    const Family family = round % 3 == 0 ? Family::kTransposed : Family::kConv;
    LayerCase shape = random_integer_layer(family, 1, random);
    shape.groups = random.pick({1, 1, 2, 5, 37});
    shape.input_channels = shape.groups * 4 * random.between(1, 5);
    shape.output_channels = shape.groups * random.pick({16, 16, 4, 24, shape.groups > 2 ? 1 : 70});
    shape.precision.weights = LW_WEIGHTS_S8;
    shape.precision.has_weight_zero_points = false;
    expect_gathered_bits({shape, random}, context, round % 2 == 0 ? Edge::kEnd : Edge::kStart);
  }
}

TEST_P(QuantizedConv, NarrowGroupsAreMergedWhateverTheirCount) {
  for (const auto& [groups, inputs, outputs] :
       {std::tuple(12, 1, 5), {8, 1, 16}, {13, 2, 2}, {33, 2, 2}, {6, 6, 9}, {3, 1, 8}}) {
    LayerCase shape = random_integer_layer(Family::kConv, 1, random);
    shape.groups = groups;
    shape.input_channels = shape.groups * inputs;
    shape.output_channels = shape.groups * outputs;
    shape.precision.weights = LW_WEIGHTS_S8;
    shape.precision.has_weight_zero_points = false;
    expect_gathered_bits({shape, random}, context, Edge::kEnd);
  }
}

TEST_P(QuantizedConv, SumsFarBeyondTheOutputsRangeSaturate) {
  const std::vector<int8_t> weights(2 * 4 * 80, 100);
  const std::vector<uint8_t> input(4 * 10, 200);
  for (const int32_t type : {LW_TYPE_U8, LW_TYPE_S8}) {
    for (const float scale : {1e30F, -1e30F, 0.5F, -0.5F}) {
      const std::vector<float> scales(80, scale);
      auto desc = make<lw_conv_desc>();
      desc.input_channels = 4;
      desc.output_channels = 80;
      desc.window = {1, LW_PADDING_EXPLICIT, {2}, {}, {}, {}, {}};
      desc.weights = weights.data();
      desc.scale = scales.data();
      desc.quantization.source_format = LW_WEIGHTS_S8;
      desc.quantization.input.type = LW_TYPE_U8;
      desc.quantization.output = {type, 7, 1e-9F};
      std::vector<uint8_t> output(9 * 80);
      auto run = make<lw_run_desc>();
      run.batch = 1;
      run.input_size[0] = 10;
      run.input = input.data();
      run.output = output.data();
      Layer(desc).run(run, context);
      const int end = (scale > 0 ? 255 : 0) ^ (type == LW_TYPE_S8 ? 0x80 : 0);
      EXPECT_EQ(output, std::vector<uint8_t>(output.size(), end)) << scale;
    }
  }
}

TEST_P(QuantizedConvAtScale, SeveralBoxesAndSlices) {
  for (const int32_t input : {LW_TYPE_U8, LW_TYPE_S8}) {
    for (const int32_t output : {LW_TYPE_S8, LW_TYPE_F32, LW_TYPE_S32}) {
      for (LayerCase shape : {conv_case(40, 8, 20, 3), conv_case(5, 256, 330, 3)}) {
        shape.batch = 2;
        shape.precision = {LW_WEIGHTS_S8, LW_COMPUTE_DEFAULT, input, output};
        shape.precision.has_tensor_zero_points = true;
        const QuantizedProblem problem(shape, random);
        const std::string_view isa = GetParam().name;
        if (isa.ends_with("vnni") || isa.ends_with("dot")) {
          EXPECT_STREQ(problem.plan(context).kernel, "int8-direct");
        }
        for (const int64_t threads : {1, 3})
          expect_gathered_bits(problem, with_threads(threads), Edge::kEnd);
      }
    }
  }
}

}  // namespace
}  // namespace lanewise::testing
