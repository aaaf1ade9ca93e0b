// Copies, arithmetic, softmax, norms and attention.
#include <deque>

#include "reference/tensor_problem.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Tensors);

template <class Visit>
void for_each_call(int rounds, int64_t size, Random& random, Visit visit) {
  for (int i = 0; i < rounds * kTensorCalls; ++i)
    visit(TensorProblem(static_cast<TensorCall>(i % kTensorCalls), size, random));
  for (int i = 0; i < rounds; ++i)
    visit(TensorProblem(TensorCall::kAttention, size, random, LW_COMPUTE_INT16));
}

lw_attention_desc one_head(const Tensor& query, const Tensor& key, const Tensor& value,
                           int64_t depth, Tensor& output) {
  auto desc = make<lw_attention_desc>();
  desc.query = tensor(query.data(), {1, 1, std::ssize(query) / depth, depth});
  desc.key = tensor(key.data(), {1, 1, std::ssize(key) / depth, depth});
  desc.value = tensor(value.data(), {1, 1, std::ssize(value) / depth, depth});
  output.assign(query.size(), 7);
  desc.output = output.data();
  return desc;
}

TEST_P(Tensors, AreRightAndStayInTheirBuffers) {
  for_each_call(40, 1, random, [&](const TensorProblem& problem) {
    expect_right(problem, 200);
    const Tensor expected = problem.compute(context);
    EXPECT_EQ(std::ranges::count_if(expected, [](float x) { return !std::isnan(x); }),
              problem.output_count());
    for (const Edge edge : {Edge::kStart, Edge::kEnd}) {
      std::deque<GuardedRows> copies;
      TensorProblem::Addresses addresses;
      for (size_t i = 0; i < addresses.size(); ++i)
        addresses[i] = copies.emplace_back(problem.inputs[i].storage, 1, 0, edge).data();
      const GuardedRows output(problem.initial_output(), 1, 0, edge);
      const size_t bytes = problem.plan(context).workspace_size;
      const Guarded workspace(bytes, edge);
      std::fill_n(workspace.data(), bytes, std::byte{0xFF});
      problem.run_at(context, addresses, output.data(), {workspace.data(), bytes});
      EXPECT_TRUE(same_bits(output.values(), expected)) << problem.describe();
    }
  });
}

TEST_P(Tensors, HaveTheSameBitsOnAnyThreadsAndTier) {
  const Context three = with_threads(3);
  const std::vector<lw_isa_info> all = isas();
  const lw_isa_info twin = *std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma);
  for_each_call(8, 4, random, [&](const TensorProblem& problem) {
    expect_right(problem, 50);
    const Tensor expected = problem.compute(context);
    EXPECT_TRUE(same_bits(problem.compute(three), expected)) << problem.describe();
    EXPECT_TRUE(same_bits(problem.compute({twin.name, 1}), expected)) << problem.describe();
  });
}

TEST_P(Tensors, SoftmaxOfExtremeRows) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  Tensor rows{-INFINITY, -INFINITY, kLowest,  kLowest, 1e30F, -1e30F,
              NAN,       0,         INFINITY, 0,       3,     -INFINITY};
  auto desc = make<lw_softmax_desc>();
  desc.input = tensor(desc.output = rows.data(), {6, 2});
  softmax(desc, context);
  EXPECT_TRUE(same_bits(rows, Tensor{0, 0, 0.5F, 0.5F, 1, 0, NAN, NAN, NAN, NAN, 1, 0}));
}

TEST_P(Tensors, NormKeepsItsAccuracyAroundALargeMeanAndWorksInPlace) {
  Tensor input(100, 10000);
  Tensor residual(100);
  for (size_t i = 0; i < residual.size(); ++i) residual[i] = i % 2 == 0 ? 1 : -1;
  auto desc = make<lw_norm_desc>();
  desc.input = tensor(desc.output = input.data(), {100});
  desc.residual = tensor(desc.sum = residual.data(), {100});
  norm(desc, context);
  for (size_t i = 0; i < input.size(); ++i) {
    EXPECT_NEAR(input[i], i % 2 == 0 ? 1 : -1, 1e-5);
    EXPECT_EQ(residual[i], i % 2 == 0 ? 10001 : 9999);
  }
}

void expect_decoding_matches_prefill(int64_t compute, const Context& context, Random& random) {
  constexpr int64_t kDepth = 24;
  constexpr int64_t kTokens = 270;
  const Tensor query = random_tensor(kTokens * kDepth, random);
  Tensor key = random_tensor(kTokens * kDepth, random);
  Tensor value = random_tensor(kTokens * kDepth, random);
  key.back() = value.back() = NAN;
  Tensor all;
  lw_attention_desc prefill = one_head(query, key, value, kDepth, all);
  prefill.causal = LW_CAUSAL_FIRST;
  prefill.compute = compute;
  attention(prefill, context);
  EXPECT_EQ(std::ranges::count_if(all, [](float x) { return std::isnan(x); }), kDepth);

  for (const int64_t seen : {1, 17, 128, 129, 269}) {
    const auto row = [&](const Tensor& rows) {
      return std::span(rows).subspan((seen - 1) * kDepth, kDepth);
    };
    const Tensor latest(row(query).begin(), row(query).end());
    Tensor one;
    lw_attention_desc decode = one_head(latest, key, value, kDepth, one);
    decode.key_counts = &seen;
    decode.compute = compute;
    attention(decode, context);
    EXPECT_TRUE(same_bits(one, row(all))) << seen;
  }
}

TEST_P(Tensors, DecodingMatchesPrefillAndHiddenKeysNeverLeak) {
  expect_decoding_matches_prefill(LW_COMPUTE_F32, context, random);
  expect_decoding_matches_prefill(LW_COMPUTE_INT16, context, random);
}

TEST_P(Tensors, OneQueryOnALongCacheTakesEveryThreadAndKeepsItsBits) {
  constexpr int64_t kDepth = 64;
  const Tensor query = random_tensor(kDepth, random);
  const Tensor key = random_tensor(9001 * kDepth, random);
  const Tensor value = random_tensor(9001 * kDepth, random);
  Tensor alone;
  Tensor shared;
  attention(one_head(query, key, value, kDepth, alone), context);
  const lw_attention_desc desc = one_head(query, key, value, kDepth, shared);
  for (const int64_t threads : {2, 3, 4}) {
    EXPECT_EQ(plan(desc, with_threads(threads)).threads, threads);
    attention(desc, with_threads(threads));
    EXPECT_TRUE(same_bits(shared, alone)) << threads;
  }
}

TEST_P(Tensors, SoftmaxGivesAShortRowTheSameBitsAloneAsAmongMany) {
  for (int64_t columns = 1; columns <= 17; ++columns) {
    const Tensor rows = random_tensor(100 * columns, random);
    const auto softmax_of = [&](int64_t first, int64_t count) {
      Tensor output(count * columns);
      auto desc = make<lw_softmax_desc>();
      desc.input = tensor(&rows[first * columns], {count, columns});
      desc.output = output.data();
      softmax(desc, context);
      return output;
    };
    const Tensor all = softmax_of(0, 100);
    EXPECT_TRUE(same_bits(softmax_of(41, 1), std::span(all).subspan(41 * columns, columns)));
  }
}

// Equal weights on equal values come nearest to the bound on a sum.
TEST_P(Tensors, Int16AttentionAveragesValuesOfAnySize) {
  constexpr int64_t kDepth = 40;
  for (const int64_t keys : {1, 7, 128, 300}) {
    for (const float size : {0.0F, 1e-30F, -1.0F, 1e30F}) {
      const Tensor query(3 * kDepth, 100);
      const Tensor key(keys * kDepth, -100);
      const Tensor value(keys * kDepth, size);
      Tensor output;
      lw_attention_desc desc = one_head(query, key, value, kDepth, output);
      desc.compute = LW_COMPUTE_INT16;
      attention(desc, context);
      for (const float mean : output) ASSERT_NEAR(mean, size, 3e-4 * std::abs(size)) << keys;
    }
  }
}

TEST_P(Tensors, Int16AttentionTakesQueriesAndKeysOfAnySize) {
  constexpr int64_t kDepth = 300;
  const Tensor value = random_tensor(140 * kDepth, random);
  for (const float size : {3e38F, 1e34F, 1e-34F}) {
    Tensor query = random_tensor(3 * kDepth, random);
    Tensor key = random_tensor(140 * kDepth, random);
    // Every third key is small, and the scores stay near 1.
    for (float& x : query) x = x * 4 / size;
    for (int64_t i = 0; i < std::ssize(key); ++i)
      key[i] *= i / kDepth % 3 == 0 ? size / 1e6F : size;
    Tensor expected;
    Tensor output;
    attention(one_head(query, key, value, kDepth, expected), context);
    lw_attention_desc desc = one_head(query, key, value, kDepth, output);
    desc.compute = LW_COMPUTE_INT16;
    attention(desc, context);
    for (size_t i = 0; i < output.size(); ++i) ASSERT_NEAR(output[i], expected[i], 2e-3) << size;
  }
}

TEST(TensorArguments, AttentionsWorkspaceDoesNotGrowWithTheSequence) {
  const auto workspace = [](int64_t tokens) {
    auto desc = make<lw_attention_desc>();
    desc.query = desc.key = desc.value = tensor(nullptr, {1, 8, tokens, 64});
    return plan(desc).workspace_size;
  };
  EXPECT_LT(workspace(1 << 20), 256 << 10);
  EXPECT_GE(workspace(1 << 20), workspace(1 << 10));
}

TEST(TensorArguments, AreRefusedByName) {
  Tensor memory(64, 1);
  const auto expect_refusal = [&](lw_status status, const char* words) {
    EXPECT_EQ(status, LW_INVALID_ARGUMENT) << words;
    EXPECT_NE(std::string(lw_last_error()).find(words), std::string::npos) << lw_last_error();
    EXPECT_EQ(memory, Tensor(64, 1));
  };
  const auto refuse_binary = [&](auto change, const char* words) {
    auto desc = make<lw_binary_desc>();
    desc.a = desc.b = tensor(memory.data(), {2, 3});
    desc.output = &memory[32];
    change(desc);
    expect_refusal(lw_binary(nullptr, &desc), words);
  };
  refuse_binary([](auto& desc) { desc.b.size[1] = 2; }, "b.size[1] is 2");
  refuse_binary([](auto& desc) { desc.a.rank = 0; }, "a.size[0] is set, but its rank is 0");
  refuse_binary([](auto& desc) { desc.a.rank = 9; }, "a.rank is 9");
  refuse_binary([](auto& desc) { desc.a.stride[0] = -1; }, "a.stride[0] is -1");
  refuse_binary([](auto& desc) { desc.a.size[0] = desc.a.size[1] = 1LL << 40; }, "a is too large");
  refuse_binary([](auto& desc) { desc.b.data = nullptr; }, "b is null");
  refuse_binary([](auto& desc) { desc.output_stride[1] = 1; }, "overlap itself");
  refuse_binary([](auto& desc) { desc.output -= 31; }, "output overlaps a");
  refuse_binary([&](auto& desc) { desc.b = tensor(desc.output, {3}); }, "output overlaps b");
  refuse_binary([](auto& desc) { desc.kind = -1; }, "kind is -1");

  const auto refuse_attention = [&](auto change, const char* words) {
    auto desc = make<lw_attention_desc>();
    desc.query = desc.key = desc.value = tensor(memory.data(), {1, 3, 2, 4});
    desc.output = &memory[32];
    change(desc);
    expect_refusal(lw_attention(nullptr, &desc), words);
  };
  const int64_t too_many = 3;
  refuse_attention([](auto& desc) { desc.key.size[1] = desc.value.size[1] = 2; },
                   "does not divide");
  refuse_attention([](auto& desc) { desc.value.size[2] = 1; }, "value.size[2] is 1");
  refuse_attention([](auto& desc) { desc.key.stride[3] = 2; }, "key's last axis has stride 2");
  refuse_attention([&](auto& desc) { desc.mask = tensor(memory.data(), {3}); }, "mask's last axis");
  refuse_attention([&](auto& desc) { desc.key_counts = &too_many; }, "key_counts[0] is 3");
  refuse_attention([](auto& desc) { desc.scale = NAN; }, "scale is");
  refuse_attention([](auto& desc) { desc.compute = -1; }, "compute is -1");
}

}  // namespace
}  // namespace lanewise::testing
