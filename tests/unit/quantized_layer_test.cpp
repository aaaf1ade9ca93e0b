// Layers in every number format: their results, bits and memory.
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Quantized);
// Too slow for an emulator of the whole machine.
LW_TIER_SUITE(QuantizedAtScale);

std::vector<LayerCase> one_of_each(int64_t size, Random& random) {
  std::vector<LayerCase> shapes;
  for (const Family family : kIntegerFamilies)
    shapes.push_back(random_integer_layer(family, size, random));
  for (const int32_t format : compressed_formats())
    shapes.push_back(random_compressed_dense(format, size, random));
  return shapes;
}

std::vector<int32_t> gguf_block_formats() {
  std::vector<int32_t> formats = compressed_formats();
  std::erase_if(formats, [](int32_t format) {
    const lw_weight_format_info info = weight_formats()[format];
    return info.block_size == 0 || info.has_scale_arrays != 0;
  });
  return formats;
}

LayerCase in(const Precision& precision, LayerCase shape) {
  shape.precision = precision;
  return shape;
}

// The first tier that must give this one's bits.
Context twin_of(const lw_isa_info& tier) {
  const std::vector<lw_isa_info> all = isas();
  return {std::ranges::find(all, tier.has_fma, &lw_isa_info::has_fma)->name, 1};
}

// Rows of bytes with gaps between them, against an inaccessible page.
struct Spaced {
  Spaced(const Octets& bytes, int64_t rows, int64_t width, int64_t gap, Edge edge)
      : rows(rows), width(width), stride(width + gap), memory(rows * stride - gap, edge) {
    std::memset(memory.data(), 0xFF, rows * stride - gap);
    for (int64_t i = 0; i < rows && !bytes.empty(); ++i)
      std::memcpy(memory.data() + i * stride, &bytes[i * width], width);
  }

  bool operator==(const Spaced& other) const {
    return std::memcmp(memory.data(), other.memory.data(), (rows - 1) * stride + width) == 0;
  }

  int64_t rows, width, stride;
  Guarded memory;
};

TEST_P(Quantized, RandomLayersAreRightAndKeepToTheirBuffers) {
  for (int round = 0; round < 8; ++round) {
    for (const LayerCase& shape : one_of_each(1, random)) {
      const QuantizedProblem problem(shape, random);
      const Tensor expected = problem.compute(twin_of(GetParam()));
      ASSERT_EQ(Verdict(problem, 50).find_error(expected), "") << problem.describe();

      const Edge edge = round % 2 == 0 ? Edge::kEnd : Edge::kStart;
      const int64_t gap = round / 2 % 2 * 3;
      const int64_t in = shape.precision.is_static() ? 1 : 4;
      const int64_t out =
          shape.precision.output == LW_TYPE_U8 || shape.precision.output == LW_TYPE_S8 ? 1 : 4;
      const auto like_output = [&](const Octets& bytes) {
        return Spaced(bytes, shape.output_pixels(), shape.output_channels * out, gap * out, edge);
      };
      const Spaced input(problem.input, shape.input_pixels(), shape.input_channels * in, gap * in,
                         edge);
      const Spaced output = like_output(problem.residual);
      lw_run_desc run = problem.run_desc();
      run.input = input.memory.data();
      run.input_stride = input.stride / in;
      run.output = output.memory.data();
      run.output_stride = run.residual_stride = output.stride / out;
      if (shape.has_residual) run.residual = run.output;
      run.workspace_size = problem.layer().plan(without_pointers(run), context).workspace_size;
      const Guarded workspace(run.workspace_size, Edge::kEnd);
      std::memset(workspace.data(), 0xA5, run.workspace_size);
      run.workspace = workspace.data();
      problem.layer().run(run, context);
      ASSERT_TRUE(output == like_output(octets_of(expected))) << problem.describe();
    }
  }
}

TEST_P(Quantized, EveryTileShapeGivesTheBitsOfOneRowAlone) {
  for (const auto& [name, precision] : all_precisions()) {
    if (precision.takes_floats()) continue;
    // Five panels and a K with a tail, so that wide and narrow tiles both run.
    const QuantizedProblem problem(in(precision, dense_case(15, 77, 37)), random);
    const Octets whole = octets_of(problem.compute(twin_of(GetParam())));
    const int64_t row_bytes = 77 * (precision.is_static() ? 1 : 4);
    for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 15}) {
      Tensor output = problem.initial_output();
      lw_run_desc run = with_memory(problem.run_desc(), output.data(), {});
      run.batch = m;
      problem.layer().run(run, context);
      EXPECT_EQ(std::memcmp(output.data(), whole.data(), m * row_bytes), 0)
          << name << " with " << m << " rows";
    }
  }
}

TEST_P(Quantized, AnyNumberOfRowsFitsThePlannedWorkspace) {
  for (const int64_t n : {64, 96, 176, 256, 384}) {
    const int64_t most = 4096 / n + 8;
    const QuantizedProblem problem(in(kStaticInt8, dense_case(most, n, 4)), random);
    const Tensor whole = problem.compute(twin_of(GetParam()));
    for (int64_t m = 1; m <= most; ++m) {
      lw_run_desc run = problem.run_desc();
      run.batch = m;
      const size_t size = problem.layer().plan(run, context).workspace_size;
      const Guarded workspace(size, Edge::kEnd);
      Tensor output = problem.initial_output();
      problem.layer().run(with_memory(run, output.data(), {workspace.data(), size}), context);
      ASSERT_EQ(std::memcmp(output.data(), whole.data(), m * n), 0) << m << "x" << n;
    }
  }
}

TEST_P(Quantized, ZeroPointsOfBlocksMeetATailOfK) {
  for (const auto& [k, sum] : {std::pair{96, -6096.0F}, {40, -2540.0F}}) {
    for (const int32_t compute : {LW_COMPUTE_F32, LW_COMPUTE_INT8}) {
      const std::vector<uint8_t> codes(19 * 48, 0x55);
      const std::vector<uint8_t> zero_points(19 * 2, 0x77);
      const std::vector<float> scales(19 * 3, 0.25F);
      auto desc = make<lw_dense_desc>();
      desc.input_channels = k;
      desc.output_channels = 19;
      desc.weights = codes.data();
      desc.quantization.source_format = LW_WEIGHTS_NBITS4;
      desc.quantization.compute = compute;
      desc.quantization.weight_scales = scales.data();
      desc.quantization.weight_zero_points = zero_points.data();
      for (const int64_t m : {1, 2, 5}) {
        const std::vector<float> input(m * k, 127);
        std::vector<float> output(m * 19);
        auto run = with_memory(make<lw_run_desc>(), output.data(), {});
        run.batch = m;
        run.input = input.data();
        Layer(desc).run(run, context);
        EXPECT_EQ(output, std::vector<float>(m * 19, sum));
      }
    }
  }
}

TEST_P(Quantized, ExtremeCodesDoNotSaturate) {
  for (const int32_t format : {LW_WEIGHTS_Q4_0, LW_WEIGHTS_Q8_0}) {
    for (const uint8_t code : {0x00, 0x7F, 0x80, 0xFF}) {
      QuantizedProblem problem(in({format}, dense_case(5, 17, 32)), random);
      const size_t block = problem.weights.bytes.size() / 17;
      for (size_t i = 0; i < 17 * block; ++i)  // The scale is 1.
        problem.weights.bytes[i] = i % block == 0 ? 0 : i % block == 1 ? 0x3C : code;
      std::fill_n(reinterpret_cast<float*>(problem.input.data()), 5 * 32, -127.0F);
      float sum = 0;
      for (int k = 0; k < 32; ++k) sum -= 127 * problem.weights.value(0, k);
      EXPECT_EQ(problem.compute(context), Tensor(5 * 17, sum));
    }
  }
}

// Halves of 0x3C3C are a little over 1. Without VNNI, the codes' sums have only 16 bits.
TEST_P(Quantized, ExtremeBlocksOfEveryGgufFormatDoNotSaturate) {
  for (const int32_t format : gguf_block_formats()) {
    for (const auto& [code, input] :
         {std::pair{0x00, 127.F}, {0x00, -127.F}, {0xFF, 127.F}, {0xFF, -127.F}}) {
      for (const int64_t m : {1, 5}) {
        QuantizedProblem problem(in({format}, dense_case(m, 17, 256)), random);
        const auto block = static_cast<size_t>(weight_formats()[format].bytes);
        for (size_t i = 0; i < problem.weights.bytes.size(); ++i) {
          const bool is_half = format == LW_WEIGHTS_Q6_K ? i % block >= 204 : i % block < 4;
          problem.weights.bytes[i] = is_half ? 0x3C : code;
        }
        std::fill_n(reinterpret_cast<float*>(problem.input.data()), m * 256, input);
        double sum = 0;
        for (int k = 0; k < 256; ++k) sum += input * problem.weights.value(0, k);
        for (const float output : problem.compute(context))
          ASSERT_NEAR(output, sum, 1e-5 * std::abs(sum) + 0.1) << problem.describe();
      }
    }
  }
}

TEST_P(Quantized, ARowThatIsNotFiniteGivesNanAndLeavesTheOthers) {
  for (const int32_t format : {LW_WEIGHTS_S8, LW_WEIGHTS_Q4_0, LW_WEIGHTS_Q4_K, LW_WEIGHTS_Q6_K}) {
    QuantizedProblem problem(in({format}, dense_case(5, 20, 45)), random);
    const Tensor clean = problem.compute(context);
    auto* input = reinterpret_cast<float*>(problem.input.data());
    input[44] = NAN;
    input[45] = -INFINITY;
    std::fill_n(input + 90, 45, 0.0F);
    std::fill_n(input + 135, 45, 1e-42F);
    const Tensor output = problem.compute(context);
    for (int j = 0; j < 20; ++j) {
      EXPECT_TRUE(std::isnan(output[j]) && std::isnan(output[20 + j]));
      EXPECT_EQ(output[40 + j], 0);
      EXPECT_NEAR(output[60 + j], 0, 1e-37);
      EXPECT_EQ(output[80 + j], clean[80 + j]);
    }
  }
}

// Each weight is an output of its own, so each must come through as it is.
void expect_halves_convert(int64_t step, const Context& context) {
  std::vector<uint16_t> halves = {0x0001, 0x03FF, 0x0400, 0x7BFF, 0x7C00,
                                  0xFC00, 0x7C01, 0x7F80, 0x7FC0};
  for (int64_t bits = 0; bits < 65536; bits += step) halves.push_back(static_cast<uint16_t>(bits));
  for (const int32_t format : {LW_WEIGHTS_F16, LW_WEIGHTS_BF16}) {
    auto desc = make<lw_dense_desc>();
    desc.input_channels = 1;
    desc.output_channels = std::ssize(halves);
    desc.weights = halves.data();
    desc.quantization.source_format = format;
    const Layer layer(desc);
    for (const int64_t m : {1, 5}) {
      const Tensor input(m, 1);
      Tensor output(m * halves.size());
      Tensor expected;
      for (size_t i = 0; i < output.size(); ++i) {
        const uint16_t half = halves[i % halves.size()];
        const float value =
            format == LW_WEIGHTS_F16 ? f16_value(half) : std::bit_cast<float>(uint32_t{half} << 16);
        expected.push_back(value + 0.0F);  // A sum starts at +0.
      }
      auto run = with_memory(make<lw_run_desc>(), output.data(), {});
      run.batch = m;
      run.input = input.data();
      layer.run(run, context);
      EXPECT_TRUE(same_bits(output, expected)) << "format " << format << ", " << m << " rows";
    }
  }
}

TEST_P(Quantized, SpecialHalvesConvert) { expect_halves_convert(257, context); }
TEST_P(QuantizedAtScale, EveryHalfConverts) { expect_halves_convert(1, context); }

TEST_P(QuantizedAtScale, FormatsAcrossRowsTailsAndBlocksOfK) {
  for (auto [name, precision] : all_precisions()) {
    if (precision.takes_floats()) continue;
    for (const auto& [m, n, k] : {std::array{1, 530, 301},
                                  {3, 65, 9001},
                                  {27, 130, 9001},
                                  {600, 20, 70},
                                  {40, 3, 5000},
                                  {7, 5, 0}}) {
      precision.has_tensor_zero_points = true;
      precision.has_weight_zero_points =
          m % 2 == 1 && k > 0 && precision.format().has_scale_arrays != 0;
      if (precision.weights == LW_WEIGHTS_NBITS4) precision.block_size = 32 << n % 4;
      const QuantizedProblem problem(in(precision, dense_case(m, n, k)), random);
      expect_right(problem, 100);
      EXPECT_EQ(octets_of(problem.compute(with_threads(3))),
                octets_of(problem.compute(twin_of(GetParam()))))
          << problem.describe();
    }
  }
}

TEST_P(QuantizedAtScale, LargerLayersOnThreeThreads) {
  const Context three = with_threads(3);
  for (int round = 0; round < 6; ++round) {
    for (const LayerCase& shape : one_of_each(4, random)) {
      const QuantizedProblem problem(shape, random);
      expect_right(problem, 200);
      EXPECT_EQ(octets_of(problem.compute(three)), octets_of(problem.compute(context)))
          << problem.describe();
    }
  }
}

TEST_P(QuantizedAtScale, WideDepthwiseLayersInOneToThreeDimensions) {
  for (const size_t rank : {1, 2, 3}) {
    LayerCase shape = in(kStaticInt8, conv_case(rank == 3 ? 5 : 31, 300, 300, 3));
    shape.precision.has_tensor_zero_points = true;
    shape.groups = 300;
    shape.axes.resize(rank, shape.axes[0]);
    shape.axes.back().dilation = static_cast<int64_t>(rank);
    const QuantizedProblem problem(shape, random);
    EXPECT_STREQ(problem.plan(context).kernel, "int8-depthwise");
    expect_right(problem);
  }
}

TEST_P(QuantizedAtScale, DecodedWeightsGiveTheBitsOfAnF32Layer) {
  for (const auto& [name, precision] : all_precisions()) {
    if (precision.takes_floats() || precision.multiplies_bytes()) continue;
    for (const int64_t m : {2, 11}) {
      const QuantizedProblem problem(in(precision, dense_case(m, 40, 333)), random);
      EXPECT_TRUE(same_bits(problem.compute(context), problem.decoded().compute(context))) << name;
    }
  }
}

TEST_P(QuantizedAtScale, WorkspaceStaysWithinFourMegabytes) {
  for (const auto& [name, precision] : all_precisions()) {
    for (const auto& [n, k] : {std::pair{16, 65000}, {5000, 16}, {600, 1500}}) {
      const std::unique_ptr<Problem> problem =
          make_problem(in(precision, dense_case(1, n, k)), random);
      const auto* quantized = dynamic_cast<const QuantizedProblem*>(problem.get());
      if (quantized == nullptr) continue;
      lw_run_desc run = quantized->run_desc();
      run.batch = 100000;
      EXPECT_LE(quantized->layer().plan(run, context).workspace_size, 4U << 20) << name << " " << n;
    }
  }
}

TEST(QuantizedPacking, TakesLittleMoreThanItsSource) {
  Random random(1);
  for (auto [name, precision] : all_precisions()) {
    if (precision.takes_floats()) continue;
    precision.has_weight_zero_points = precision.weights == LW_WEIGHTS_NBITS4;
    const QuantizedProblem problem(in(precision, dense_case(1, 256, 1024)), random);
    const CompressedWeights& source = problem.weights;
    const lw_dense_desc desc = problem.dense_desc();
    size_t packed = 0;
    ASSERT_EQ(lw_dense_packed_size(&desc, &packed), LW_OK);
    EXPECT_LE(packed,
              1.04 * (source.bytes.size() + 4 * source.scales.size() + source.zero_points.size()))
        << name;
  }
}

TEST(QuantizedPacking, UnpacksToItsSource) {
  Random random(1);
  std::vector<int32_t> formats = gguf_block_formats();
  formats.insert(formats.end(), {LW_WEIGHTS_F16, LW_WEIGHTS_BF16});
  for (const int32_t format : formats) {
    for (const int64_t k : {1, 301, 512}) {
      const QuantizedProblem problem(in({format}, dense_case(1, 19, k)), random);
      const Octets& source = problem.weights.bytes;
      const Guarded unpacked(source.size(), Edge::kEnd);
      ASSERT_EQ(lw_dense_unpack(problem.layer().get(), unpacked.data(), source.size()), LW_OK);
      EXPECT_EQ(std::memcmp(unpacked.data(), source.data(), source.size()), 0)
          << problem.describe();
    }
  }
}

TEST(QuantizedPacking, UnpackingNamesWhatIsWrong) {
  Random random(1);
  const QuantizedProblem blocks(in({LW_WEIGHTS_Q4_K}, dense_case(1, 2, 256)), random);
  const LayerProblem floats(dense_case(1, 2, 36), random);
  const LayerProblem conv(conv_case(4, 2, 2, 3), random);
  uint8_t bytes[288];
  const auto error_of = [](const lw_layer* layer, void* weights, size_t size) {
    return lw_dense_unpack(layer, weights, size) == LW_OK ? std::string() : lw_last_error();
  };
  EXPECT_EQ(error_of(nullptr, bytes, 288), "layer is null");
  EXPECT_EQ(error_of(blocks.layer().get(), nullptr, 288), "weights is null");
  EXPECT_EQ(error_of(blocks.layer().get(), bytes, 287), "size is 287; the weights take 288 bytes");
  EXPECT_EQ(error_of(conv.layer().get(), bytes, 288), "layer is a conv, not a dense layer");
  EXPECT_EQ(lw_dense_unpack(floats.layer().get(), bytes, 288), LW_UNSUPPORTED);
}

TEST(QuantizedPacking, FromF32LosesNoMoreThanItsFormatMust) {
  Random random(1);
  const LayerProblem exact(dense_case(3, 21, 300), random);
  const Tensor expected = exact.compute({});
  // The error of a weight within [-1, 1] in each format, with that of the input for the 8-bit ones.
  for (const auto& [format, step] : {std::pair{LW_WEIGHTS_F16, 0x1p-11},
                                     {LW_WEIGHTS_BF16, 0x1p-8},
                                     {LW_WEIGHTS_S8, 0x1p-6},
                                     {LW_WEIGHTS_Q8_0, 0x1p-6},
                                     {LW_WEIGHTS_Q4_0, 0x1p-3},
                                     {LW_WEIGHTS_NBITS4, 0x1p-3}}) {
    lw_dense_desc desc = exact.dense_desc();
    desc.quantization.weight_format = format;
    Tensor output = exact.initial_output();
    Layer(desc).run(with_memory(exact.run_desc(), output.data(), {}));
    double squares = 0;
    for (size_t i = 0; i < output.size(); ++i) squares += std::pow(output[i] - expected[i], 2);
    const double error = std::sqrt(squares / static_cast<double>(output.size()));
    EXPECT_GT(error, step / 2) << format;
    EXPECT_LT(error, step * 4) << format;
  }
}

}  // namespace
}  // namespace lanewise::testing
