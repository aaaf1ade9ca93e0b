// The trace hook, profiles and finite checks. tests/python covers their files and the environment.
#include <thread>

#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

using ::testing::IsSubstring;

TEST(Diagnostics, TheHookHearsOfEveryKindOfCall) {
  std::vector<std::string> lines;
  auto desc = make<lw_context_desc>();
  desc.isa = "portable";
  desc.trace_data = &lines;
  desc.trace = [](void* data, const lw_trace_event* event) {
    EXPECT_GT(event->nanoseconds, 0);
    EXPECT_STREQ(event->isa, "portable");
    static_cast<std::vector<std::string>*>(data)->push_back(
        (::testing::Message() << event->operation << '|' << event->name << '|' << event->shape
                              << '|' << event->kernel << '|' << event->flops)
            .GetString());
  };
  const Context context(desc);
  Random random(1);
  const LayerProblem conv(conv_case(5, 3, 4, 3), random);
  lw_conv_desc named = conv.conv_desc();
  named.name = "stem";
  Tensor output = conv.initial_output();
  Layer(named).run(with_memory(conv.run_desc(), output.data(), {}), context);
  MatmulProblem({.m = 2, .n = 3, .k = 4}, random).compute(context);
  uint8_t bytes[8];
  check(lw_activate(context.get(), {LW_ACTIVATION_TANH, 0, 0}, 8, output.data(), output.data()));
  check(lw_quantize(context.get(), {LW_TYPE_U8, 0, 0}, 8, output.data(), bytes));
  const lw_layout_desc layout{sizeof layout, 1, 2, 3, output.data(), &output[10], 0};
  check(lw_to_channels_last(context.get(), &layout));
  EXPECT_EQ(lines, (std::vector<std::string>{"conv|stem|1x5x5x3 > 1x5x5x4 k3x3|direct|5400",
                                             "matmul||2x4 @ 4x3|tile-in-place|48",
                                             "activate||8|activate|0", "quantize||8|quantize|0",
                                             "to_channels_last||1x2x3|transpose|0"}));
}

TEST(Diagnostics, AProfileSumsTheCallsOfAllThreadsAndSortsByTime) {
  Random random(1);
  const LayerProblem large(dense_case(200, 300, 400), random);
  const LayerProblem small(dense_case(1, 2, 3), random);
  large.compute({});
  small.compute({});
  Profile outer;
  large.compute({});
  Profile inner;
  {
    const auto work = [&] {
      for (int i = 0; i < 1200; ++i) small.compute({});
    };
    std::thread other(work);  // Apple's library has no jthread.
    work();
    other.join();
  }
  inner.stop();
  large.compute({});
  outer.stop();
  large.compute({});

  const std::vector<lw_profile_entry> entries = outer.entries();
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_GE(entries[0].nanoseconds, entries[1].nanoseconds);
  const lw_profile_entry& entry = *std::ranges::find(entries, 2, &lw_profile_entry::calls);
  EXPECT_STREQ(entry.shape, "200x400 > 200x300");
  EXPECT_EQ(entry.flops, 2 * 2.0 * 200 * 300 * 400);
  EXPECT_NEAR(entry.bytes, 2 * 4.0 * (200 * 400 + 200 * 300 + 304 * 400), 1000);
  ASSERT_EQ(inner.entries().size(), 1U);
  EXPECT_EQ(inner.entries()[0].calls, 2400);
}

TEST(Diagnostics, ARunningProfileCannotBeRead) {
  lw_profile* profile = nullptr;
  check(lw_profile_start(&profile));
  const char* text = nullptr;
  EXPECT_EQ(lw_profile_table(profile, &text), LW_INVALID_ARGUMENT);
  EXPECT_EQ(lw_profile_write_trace(profile, "unwritten"), LW_INVALID_ARGUMENT);
  lw_profile_destroy(profile);
}

TEST(Diagnostics, ANameStaysOnItsLineWhateverItsBytes) {
  Random random(1);
  const LayerProblem problem(dense_case(1, 2, 3), random);
  lw_dense_desc desc = problem.dense_desc();
  desc.name =
      "a\n\x1B[2J\"\\%s\xC3\xA9\xFF\xC0\x80\xE2\x80\xAE\xF0\x9F";  // NOLINT(misc-misleading-bidirectional)
  Tensor output = problem.initial_output();
  Profile profile;
  Layer(desc).run(with_memory(problem.run_desc(), output.data(), {}));
  EXPECT_PRED_FORMAT2(IsSubstring,
                      R"("a\u000a\u001b[2J\"\\%sé\ufffd\ufffd\ufffd\u202e\ufffd\ufffd")",
                      profile.table());

  const std::string too_long(LW_MAX_NAME_BYTES + 1, 'n');
  desc.name = too_long.c_str();
  EXPECT_THROW(Layer{desc}, Error);
}

TEST(Diagnostics, TheFiniteCheckNamesTheTensorAndIndex) {
  Random random(1);
  LayerCase shape = conv_case(4, 3, 2, 1);
  shape.batch = 2;
  shape.has_residual = true;
  LayerProblem problem(shape, random);
  std::ranges::fill(problem.weights, 2.0F);
  const auto failure = [&](Tensor& output) {
    const lw_run_desc run = with_memory(problem.run_desc(), output.data(), {});
    EXPECT_EQ(lw_layer_run(nullptr, problem.layer().get(), &run), LW_NOT_FINITE);
    return std::string(lw_last_error());
  };
  {
    const FiniteCheck check;
    Tensor output = problem.compute({});
    const Tensor before = output;
    problem.residual[5] = -INFINITY;
    EXPECT_EQ(failure(output), "residual[0, 0, 2, 1] is -Inf in conv [2x4x4x3 > 2x4x4x2 k1x1]");
    problem.residual[5] = 0;
    problem.input[((1 * 4 + 2) * 4 + 3) * 3 + 1] = NAN;
    EXPECT_PRED_FORMAT2(IsSubstring, "input[1, 2, 3, 1] is NaN", failure(output));
    EXPECT_EQ(output, before);
    problem.input[((1 * 4 + 2) * 4 + 3) * 3 + 1] = 3e38F;
    EXPECT_PRED_FORMAT2(IsSubstring, "output[1, 2, 3, 0] is Inf", failure(output));
  }
  EXPECT_NO_THROW(problem.compute({}));
}

TEST(Diagnostics, TheFiniteCheckReadsOnlyWhatAProductReads) {
  Random random(1);
  const FiniteCheck check;
  MatmulProblem unread({.m = 2, .n = 3, .k = 4, .alpha = 0}, random);
  std::ranges::fill(unread.a, NAN);
  std::ranges::fill(unread.c, NAN);
  EXPECT_NO_THROW(unread.compute({}));

  MatmulProblem transposed({.m = 2, .n = 3, .k = 4, .transpose_b = true}, random);
  transposed.b[2 * 4 + 1] = NAN;
  EXPECT_THROW(transposed.compute({}), Error);
  EXPECT_STREQ(lw_last_error(), "b[1, 2] is NaN in matmul [2x4 @ 4x3T]");
}

}  // namespace
}  // namespace lanewise::testing
