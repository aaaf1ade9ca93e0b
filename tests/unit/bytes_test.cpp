// Tables, arithmetic, pools and resizing on 8-bit tensors, and choosing an encoding.
#include <cfloat>
#include <numeric>

#include "reference/byte_problem.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Bytes);
LW_TIER_SUITE(BytesAtScale);

template <class Visit>
void for_each_call(int rounds, int64_t size, Random& random, Visit visit) {
  for (int i = 0; i < 4 * rounds; ++i)
    visit(ByteProblem(static_cast<ByteCall>(i % 4), size, random));
}

lw_tensor vector_of(const Octets& bytes) {
  return {bytes.data(), 1, LW_TYPE_U8, {std::ssize(bytes)}, {}};
}
lw_output output_of(Octets& bytes) { return std::bit_cast<lw_output>(vector_of(bytes)); }

TEST_P(Bytes, AreRightAndStayInTheirBuffers) {
  for_each_call(60, 1, random, [&](const ByteProblem& problem) {
    expect_right(problem, 300);
    Octets expected = octets_of(problem.compute(context));
    expected.resize(problem.result.bytes.size());
    for (const Edge edge : {Edge::kStart, Edge::kEnd}) {
      const Guarded a(problem.inputs[0].bytes.size(), edge);
      const Guarded b(problem.inputs[1].bytes.size(), edge);
      const Guarded output(expected.size(), edge);
      const auto start = [](const Guarded& memory) {
        return reinterpret_cast<uint8_t*>(memory.data());
      };
      std::ranges::copy(problem.inputs[0].bytes, start(a));
      std::ranges::copy(problem.inputs[1].bytes, start(b));
      std::fill_n(start(output), expected.size(), 0);
      problem.run_at(context, {start(a), start(b)}, start(output));
      EXPECT_EQ(Octets(start(output), start(output) + expected.size()), expected)
          << problem.describe();
    }
  });
}

TEST_P(BytesAtScale, AreRightWithTheSameBitsOnAnyThreads) {
  for_each_call(12, 4, random, [&](const ByteProblem& problem) {
    expect_right(problem, 500);
    EXPECT_EQ(octets_of(problem.compute(with_threads(3))), octets_of(problem.compute(context)))
        << problem.describe();
  });
}

TEST_P(Bytes, EveryEntryOfATableIsFoundInPlace) {
  const Octets table = random_octets(LW_TABLE_BYTES, random);
  Octets bytes(3 * LW_TABLE_BYTES + 5);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i + i / LW_TABLE_BYTES);
  Octets expected = bytes;
  for (uint8_t& byte : expected) byte = table[byte];
  lookup({sizeof(lw_lookup_desc), vector_of(bytes), output_of(bytes), table.data()}, context);
  EXPECT_EQ(bytes, expected);
}

TEST_P(Bytes, AHugeScaleDoesNotSwampTheOtherOperand) {
  const Octets a(70, 200);
  Octets b(70);
  std::iota(b.begin(), b.end(), uint8_t{0});
  for (const float scale : {1e7F, FLT_MAX}) {
    Octets sum(70);
    binary_bytes({sizeof(lw_binary_bytes_desc),
                  LW_BINARY_ADD,
                  vector_of(a),
                  vector_of(b),
                  output_of(sum),
                  {},
                  {LW_TYPE_U8, 200, scale},
                  {LW_TYPE_U8, 0, 0.1F},
                  {LW_TYPE_U8, 0, 0.1F},
                  0},
                 context);
    EXPECT_EQ(sum, b) << scale;
  }
}

TEST_P(Bytes, AMeanOfManyPixelsIsExact) {
  constexpr int64_t kPixels = 70'000;
  Octets image(3 * kPixels, 255);
  for (int64_t i = 0; i < kPixels; ++i) image[3 * i + 1] = i % 2 == 0 ? 10 : 30;
  auto desc = make<lw_pool_desc>();
  desc.channels = 3;
  desc.kind = LW_POOL_AVERAGE;
  desc.global = desc.window.rank = 1;
  desc.input = desc.output = {LW_TYPE_U8, 7, 0.3F};
  const Layer pool(desc);
  Octets means(3);
  auto run = make<lw_run_desc>();
  run.batch = 1;
  run.input_size[0] = kPixels;
  run.input = image.data();
  run.output = means.data();
  pool.run(run, context);
  EXPECT_EQ(means, (Octets{255, 20, 255}));
  run.input_size[0] = LW_MAX_BYTE_POOL_TAPS + 1;
  EXPECT_THROW(pool.plan(run, context), Error);
}

TEST_P(Bytes, PlanesBecomePixels) {
  for (const int64_t planes : {2, 3, 4, 5}) {
    for (const int64_t pixels : {1, 63, 1500}) {
      const Octets image = random_octets(planes * pixels, random);
      const Guarded output(image.size(), Edge::kEnd);
      const lw_tensor input{image.data(), 2, LW_TYPE_U8, {pixels, planes}, {1, pixels}};
      evaluate({sizeof(lw_formula_desc),
                &input,
                1,
                nullptr,
                0,
                {output.data(), 2, LW_TYPE_U8, {pixels, planes}, {}}},
               context);
      for (int64_t i = 0; i < planes * pixels; ++i)
        ASSERT_EQ(reinterpret_cast<const uint8_t*>(output.data())[i],
                  image[i % planes * pixels + i / planes]);
    }
  }
}

TEST_P(Bytes, AnEncodingSpansZeroAndEveryInput) {
  const auto expect_encoding = [&](const Tensor& values, float scale, int32_t zero_point) {
    const GuardedRows guarded(values, 1, 0, Edge::kEnd);
    const lw_encoding encoding =
        choose_encoding(std::ssize(values), guarded.data(), with_threads(3));
    EXPECT_EQ(std::tuple(encoding.type, encoding.scale, encoding.zero_point),
              std::tuple(int32_t{LW_TYPE_U8}, scale, zero_point))
        << values.size();
  };
  for (const int64_t count : {2, 17, 64, 131, 300'000}) {
    Tensor values = random_tensor(count, random);
    const int64_t place = random.between(0, count - 2);
    values[place] = -51;
    values.back() = 204;
    expect_encoding(values, 1, 51);
    for (const float bad : {NAN, -NAN, INFINITY, -INFINITY}) {
      values[place] = bad;
      EXPECT_THROW(choose_encoding(count, values.data(), context), Error);
    }
  }
  expect_encoding({0, -0.0F}, 1, 0);
  expect_encoding({510, 3}, 2, 0);
  expect_encoding({-510, -3}, 2, 255);
  expect_encoding({0x1p-125F}, FLT_MIN, 0);
  expect_encoding({FLT_MAX, -FLT_MAX / 4}, FLT_MAX / 255 + FLT_MAX / 4 / 255, 51);
  EXPECT_EQ(choose_encoding(0, nullptr, context).scale, 1);
}

TEST(ByteArguments, AreRefusedByNameAndLeaveTheOutputAlone) {
  const Octets input(300, 1);
  Octets output(300, 9);
  const lw_encoding plain{LW_TYPE_U8, 0, 1};
  const auto expect_refused = [&](lw_status status, const char* words) {
    EXPECT_NE(status, LW_OK) << words;
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, lw_last_error());
    EXPECT_EQ(output, Octets(300, 9));
  };
  const auto binary_with = [&](auto change) {
    lw_binary_bytes_desc desc{
        sizeof desc, 0, vector_of(input), vector_of(input), output_of(output), {}, plain, plain,
        plain,       0};
    change(desc);
    return lw_binary_bytes(nullptr, &desc);
  };
  expect_refused(binary_with([](auto& desc) { desc.kind = LW_BINARY_DIVIDE; }), "bytes lack");
  expect_refused(binary_with([](auto& desc) { desc.activation.kind = LW_ACTIVATION_GELU; }),
                 "lw_lookup");
  expect_refused(binary_with([](auto& desc) { desc.a.type = LW_TYPE_F32; }), "a.type");
  expect_refused(binary_with([](auto& desc) { desc.b_encoding.type = LW_TYPE_S8; }),
                 "b_encoding.type is s8");
  expect_refused(binary_with([](auto& desc) { desc.output_encoding.scale = -1; }),
                 "output_encoding.scale");
  expect_refused(binary_with([](auto& desc) { desc.b.size[0] = 7; }), "b");
  lw_lookup_desc lookup{sizeof lookup, vector_of(input), output_of(output), nullptr};
  expect_refused(lw_lookup(nullptr, &lookup), "table");
  lookup.table = output.data();
  expect_refused(lw_lookup(nullptr, &lookup), "overlap");
  expect_refused(lw_activation_table(nullptr, {}, {}, plain, output.data()), "input.type");

  const auto pool_with = [&](auto change) {
    auto desc = make<lw_pool_desc>();
    desc.channels = desc.global = 1;
    desc.input = desc.output = plain;
    change(desc);
    size_t bytes = 0;
    return lw_pool_packed_size(&desc, &bytes);
  };
  const float one = 1;
  expect_refused(pool_with([](auto& desc) { desc.output = {}; }), "output.type");
  expect_refused(pool_with([&](auto& desc) { desc.bias = &one; }), "takes neither");
  expect_refused(pool_with([](auto& desc) { desc.activation.kind = LW_ACTIVATION_TANH; }),
                 "lw_lookup");
}

}  // namespace
}  // namespace lanewise::testing
