// Static int8: exact sums, rounding, and one-shot products.
#include <cfenv>
#include <numeric>

#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Integer);

lw_dense_desc static_dense(int64_t k, int64_t n, const void* weights, lw_encoding input,
                           lw_encoding output) {
  auto desc = make<lw_dense_desc>();
  desc.input_channels = k;
  desc.output_channels = n;
  desc.weights = weights;
  desc.quantization.source_format = LW_WEIGHTS_S8;
  desc.quantization.input = input;
  desc.quantization.output = output;
  return desc;
}

template <class T>
std::vector<T> run_rows(const lw_dense_desc& desc, int64_t m, const void* input,
                        const Context& context) {
  std::vector<T> output(m * desc.output_channels);
  auto run = make<lw_run_desc>();
  run.batch = m;
  run.input = input;
  run.output = output.data();
  Layer(desc).run(run, context);
  return output;
}

constexpr lw_encoding kSums{LW_TYPE_S32, 0, 0};

TEST_P(Integer, ExtremeOperandsDoNotSaturate) {
  struct Case {
    int32_t type;
    int input, weight, sum;
  };
  for (const Case each :
       {Case{LW_TYPE_U8, 255, 127, 2'072'640}, Case{LW_TYPE_U8, 255, -128, -2'088'960},
        Case{LW_TYPE_S8, -128, -128, 1'048'576}}) {
    for (const auto& [m, n] : {std::pair{1, 17}, {5, 70}, {13, 33}, {9, 2}}) {
      const std::vector<uint8_t> input(m * 64, each.input);
      const std::vector<int8_t> weights(n * 64, each.weight);
      const std::vector<int32_t> sums(m * n, each.sum);
      const lw_encoding encoding{each.type, 0, 0};
      EXPECT_EQ(run_rows<int32_t>(static_dense(64, n, weights.data(), encoding, kSums), m,
                                  input.data(), context),
                sums);

      std::vector<int32_t> output(m * n);
      auto desc = make<lw_matmul_desc>();
      std::tie(desc.m, desc.n, desc.k) = std::tuple(m, n, 64);
      std::tie(desc.a, desc.b, desc.c) = std::tuple(input.data(), weights.data(), output.data());
      desc.a_encoding = encoding;
      desc.b_encoding.type = LW_TYPE_S8;
      desc.c_encoding = kSums;
      matmul(desc, context);
      EXPECT_EQ(output, sums);
    }
  }
}

TEST_P(Integer, TheDeepestSumIsExact) {
  constexpr int64_t kDepth = LW_MAX_INT8_DEPTH;
  const std::vector<int8_t> weights(kDepth, -128);
  for (const int64_t m : {1, 9}) {
    const std::vector<uint8_t> input(m * kDepth, 0);
    const auto desc = static_dense(kDepth, 1, weights.data(), {LW_TYPE_U8, 255, 0}, kSums);
    EXPECT_EQ(run_rows<int32_t>(desc, m, input.data(), context),
              std::vector<int32_t>(m, 2'147'483'520));
  }
}

TEST_P(Integer, TiesGoToEvenInEveryLaneWhateverTheCallersMode) {
  constexpr int8_t kSumsToRound[] = {1, 3, 5, -1, -3, -5};
  constexpr int kRounded[] = {0, 2, 2, 0, -2, -2};
  for (const int zero_point : {0, 7}) {
    std::vector<int8_t> weights;
    std::vector<int8_t> expected;
    for (int j = 0; j < 83; ++j) {
      weights.push_back(kSumsToRound[j % 6]);
      expected.push_back(static_cast<int8_t>(kRounded[j % 6] + zero_point));
    }
    const lw_encoding output{LW_TYPE_S8, zero_point, 2};
    const uint8_t one = 1;
    const std::vector<float> floats(weights.begin(), weights.end());
    std::vector<int8_t> quantized(floats.size());
    std::fesetround(FE_UPWARD);
    EXPECT_EQ(run_rows<int8_t>(static_dense(1, 83, weights.data(), {LW_TYPE_U8, 0, 0}, output), 1,
                               &one, context),
              expected);
    EXPECT_EQ(lw_quantize(context.get(), output, 83, floats.data(), quantized.data()), LW_OK);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(quantized, expected);
  }
}

TEST_P(Integer, AClampMayHaveEqualBounds) {
  const int8_t weight = 1;
  lw_dense_desc desc = static_dense(1, 1, &weight, {LW_TYPE_U8, 0, 0}, {LW_TYPE_U8, 0, 0});
  desc.activation = {LW_ACTIVATION_CLAMP, 5, 5};
  const uint8_t input[] = {4, 5, 6};
  std::vector<uint8_t> output(3, 0);
  auto run = with_memory(make<lw_run_desc>(), output.data(), {});
  run.batch = 3;
  run.input = input;
  run.residual = output.data();
  Layer(desc).run(run, context);
  EXPECT_EQ(output, std::vector<uint8_t>(3, 5));
}

TEST_P(Integer, PaddingReadsAsTheZeroPoint) {
  for (const int64_t groups : {1, 20}) {
    const std::vector<uint8_t> image(4 * 5 * 20, 77);
    const std::vector<int8_t> weights(20 * 20 * 9, 1);
    const std::vector<int32_t> bias(20, 5);
    auto desc = make<lw_conv_desc>();
    desc.input_channels = desc.output_channels = 20;
    desc.groups = groups;
    desc.window = conv_case(4, 1, 1, 3).window();
    desc.weights = weights.data();
    desc.quantization = static_dense(0, 0, nullptr, {LW_TYPE_U8, 77, 0}, kSums).quantization;
    desc.quantization.integer_bias = bias.data();
    const std::vector<int8_t> zero_points(20, 0);
    desc.quantization.weight_zero_points = zero_points.data();
    std::vector<int32_t> output(image.size());
    auto run = make<lw_run_desc>();
    run.batch = 1;
    run.input_size[0] = 4;
    run.input_size[1] = 5;
    run.input = image.data();
    run.output = output.data();
    Layer(desc).run(run, context);
    EXPECT_EQ(output, std::vector<int32_t>(image.size(), 5));
    // Zero points of 0 do not cost the fast kernel.
    EXPECT_EQ(std::string(Layer(desc).plan(run, context).kernel) == "int8-depthwise", groups > 1);
  }
}

TEST_P(Integer, QuantisingSaturatesAndTakesNanToTheZeroPoint) {
  constexpr float kInputs[] = {NAN, INFINITY, -INFINITY, 3e38F, -1e10F, 61.25F, -0.3F};
  constexpr uint8_t kBytes[] = {10, 255, 0, 255, 0, 132, 9};
  const lw_encoding encoding{LW_TYPE_U8, 10, 0.5F};
  for (int64_t count = 1; count <= 131; count += 5) {
    const Guarded floats(count * sizeof(float), Edge::kEnd);
    const Guarded bytes(count, Edge::kEnd);
    auto* values = reinterpret_cast<float*>(floats.data());
    for (int64_t i = 0; i < count; ++i) values[i] = kInputs[i % 7];
    ASSERT_EQ(lw_quantize(context.get(), encoding, count, values, bytes.data()), LW_OK);
    ASSERT_EQ(lw_dequantize(context.get(), encoding, count, bytes.data(), values), LW_OK);
    for (int64_t i = 0; i < count; ++i) {
      ASSERT_EQ(static_cast<uint8_t>(bytes.data()[i]), kBytes[i % 7]) << i;
      ASSERT_EQ(values[i], (kBytes[i % 7] - 10) * 0.5F) << i;
    }
  }
}

struct ByteMatrices {
  ByteMatrices(int64_t count, int64_t rows, int64_t columns, Random& random)
      : is_transposed(random.one_in(2)),
        stride((is_transposed ? rows : columns) + random.between(0, 3)),
        size((is_transposed ? columns : rows) * stride),
        length(rows * columns == 0 ? 0 : count * size - stride + (is_transposed ? rows : columns)),
        memory(length, Edge::kEnd) {
    random.fill(std::span(reinterpret_cast<uint8_t*>(memory.data()), length));
    const bool is_signed = random.one_in(2);
    encoding = {is_signed ? LW_TYPE_S8 : LW_TYPE_U8, is_signed ? 0 : 128, 0.125F};
    if (random.one_in(2)) encoding.zero_point += static_cast<int32_t>(random.between(-128, 127));
  }

  int32_t at(int64_t matrix, int64_t i, int64_t j) const {
    const auto byte = static_cast<uint8_t>(
        memory.data()[matrix * size + (is_transposed ? j * stride + i : i * stride + j)]);
    return (encoding.type == LW_TYPE_S8 ? static_cast<int8_t>(byte) : byte) - encoding.zero_point;
  }

  bool is_transposed;
  int64_t stride, size, length;
  Guarded memory;
  lw_encoding encoding{};
};

TEST_P(Integer, OneShotProductsInEveryLayoutAndType) {
  for (int round = 0; round < 40; ++round) {
    auto desc = make<lw_matmul_desc>();
    desc.m = random.pick({1, 3, 8, 19});
    desc.n = random.pick({1, 2, 16, 37, 70});
    desc.k = random.pick({0, 1, 7, 32, 67});
    desc.batch_rank = 1;
    desc.batch[0] = random.between(1, 2);
    const ByteMatrices a(desc.batch[0], desc.m, desc.k, random);
    const ByteMatrices b(desc.batch[0], desc.k, desc.n, random);
    std::tie(desc.a, desc.a_stride, desc.a_batch_stride[0], desc.transpose_a, desc.a_encoding) =
        std::tuple(a.memory.data(), a.stride, a.size, a.is_transposed, a.encoding);
    std::tie(desc.b, desc.b_stride, desc.b_batch_stride[0], desc.transpose_b, desc.b_encoding) =
        std::tuple(b.memory.data(), b.stride, b.size, b.is_transposed, b.encoding);
    // Powers of two, so that every expected value is exact.
    std::vector<float> scales(desc.n);
    for (float& scale : scales) scale = random.one_in(2) ? 1 : 0.25F;
    desc.b_scales = scales.data();

    const size_t count = desc.batch[0] * desc.m * desc.n;
    std::vector<int32_t> sums(count);
    std::vector<float> floats(count);
    std::vector<uint8_t> bytes(count);
    for (const auto& [encoding, output] : {std::pair<lw_encoding, void*>{kSums, sums.data()},
                                           {{}, floats.data()},
                                           {{LW_TYPE_U8, 99, 8}, bytes.data()}}) {
      desc.c_encoding = encoding;
      desc.c = output;
      matmul(desc, context);
    }
    for (size_t index = 0; index < count; ++index) {
      const auto [row, j] = std::div(static_cast<int64_t>(index), desc.n);
      int32_t sum = 0;
      for (int64_t k = 0; k < desc.k; ++k)
        sum += a.at(row / desc.m, row % desc.m, k) * b.at(row / desc.m, k, j);
      const float value = static_cast<float>(sum) * scales[j] / 64;
      ASSERT_EQ(sums[index], sum) << "round " << round;
      ASSERT_EQ(floats[index], value) << "round " << round;
      ASSERT_EQ(bytes[index], std::clamp(std::nearbyint(value / 8) + 99, 0.0F, 255.0F))
          << "round " << round;
    }
  }
}

TEST(IntegerArguments, WhatCannotBeDoneIsRefusedByName) {
  const std::vector<int8_t> weights(70000);
  const auto message = [&](auto change) {
    lw_dense_desc desc = static_dense(4, 2, weights.data(), {LW_TYPE_U8, 0, 0}, {LW_TYPE_U8, 0, 0});
    change(desc, desc.quantization);
    lw_layer* layer = nullptr;
    const lw_status status = lw_dense_create(&desc, &layer);
    lw_layer_destroy(layer);
    return status == LW_OK ? std::string("accepted") : lw_last_error();
  };
  const float not_finite[] = {1, NAN, 0, 0, 0, 0, 0, 0};
  const int32_t large[] = {0, INT32_MAX};
#define EXPECT_REFUSED(change, text)                                    \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, text,                     \
                      message([&]([[maybe_unused]] lw_dense_desc& desc, \
                                  [[maybe_unused]] lw_quantization& q) { change; }))
  EXPECT_REFUSED(desc.input_channels = 65794, "could overflow int32; the limit is 65793");
  EXPECT_REFUSED((desc.input_channels = 33026, q.weight_zero_points = &large[1]),
                 "the limit is 33025");
  EXPECT_REFUSED(q.integer_bias = large, "integer_bias[1] is 2147483647");
  EXPECT_REFUSED(q.input.zero_point = -1, "quantization.input.zero_point is -1");
  EXPECT_REFUSED(q.output.scale = -1, "quantization.output.scale is -1");
  EXPECT_REFUSED(q.output.scale = NAN, "must be positive and finite");
  EXPECT_REFUSED(q.output.scale = 1e-39F, "not subnormal");
  EXPECT_REFUSED(q.output.type = 9, "quantization.output.type is 9");
  EXPECT_REFUSED(q.input.type = LW_TYPE_F32, "needs a u8 or s8 input");
  EXPECT_REFUSED(q.residual.type = LW_TYPE_S8, "quantization.residual.type is s8");
  EXPECT_REFUSED(q.source_format = LW_WEIGHTS_F16, "needs S8 weights rather than F16");
  EXPECT_REFUSED(q.weight_format = LW_WEIGHTS_Q4_0, "only F32 can be converted");
  EXPECT_REFUSED(q.weight_scales = not_finite, "weight_scales[1] is nan");
  EXPECT_REFUSED((q.output = kSums, desc.bias = not_finite), "use quantization.integer_bias");
  EXPECT_REFUSED((q = {}, q.weight_format = LW_WEIGHTS_S8, desc.weights = not_finite),
                 "weights[1] is nan");
  EXPECT_REFUSED((q = {}, q.source_format = LW_WEIGHTS_NBITS4, q.block_size = 16),
                 "block_size is 16");
  EXPECT_REFUSED((q = {}, q.source_format = LW_WEIGHTS_Q4_0, q.block_size = 64), "takes only 32");
  EXPECT_REFUSED((q = {}, q.source_format = LW_WEIGHTS_NBITS4), "weight_scales is null");
  EXPECT_REFUSED((q = {}, q.source_format = LW_WEIGHTS_Q8_0, desc.weight_output_stride = 4),
                 "blocks take no strides");

  auto product = make<lw_matmul_desc>();
  product.k = 65794;
  product.a_encoding.type = LW_TYPE_U8;
  EXPECT_EQ(lw_matmul(nullptr, &product), LW_INVALID_ARGUMENT);
  product.b_encoding.type = LW_TYPE_S8;
  EXPECT_EQ(lw_matmul(nullptr, &product), LW_UNSUPPORTED);
  EXPECT_STREQ(lw_last_error(), "k is 65794, so a sum could overflow int32; the limit is 65793");

  float shared = 1;
  product.m = product.n = product.k = 1;
  product.a = product.b = weights.data();
  product.c = &shared;
  product.b_scales = &shared;
  EXPECT_EQ(lw_matmul(nullptr, &product), LW_INVALID_ARGUMENT);
  EXPECT_STREQ(lw_last_error(), "c overlaps b_scales");
}

}  // namespace
}  // namespace lanewise::testing
