// The pool's workers, and the floating-point mode that they share with the caller.
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/support/faults.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

class Threads : public ::testing::Test {
 protected:
  bool computes(const Context& context) const {
    return same_bits(problem.compute(context), expected);
  }

  Random random{1};
  const LayerProblem problem{conv_case(32, 16, 64, 3), random};
  const Tensor expected = problem.compute({});
};

// The state letter of each of the pool's threads.
std::string worker_states() {
  std::string states;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id;
    std::string name;
    std::string state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    if (name == "(lanewise)") states += state;
  }
  return states;
}

bool workers_become(const std::string& states) {
  for (int i = 0; i < 1000 && worker_states() != states; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return worker_states() == states;
}

TEST_F(Threads, WorkersSleepWhenIdleAndEndWithTheirContext) {
  {
    const Context context("", 2);
    ASSERT_EQ(problem.plan(context).threads, 2);
    EXPECT_TRUE(computes(context));
    EXPECT_TRUE(workers_become("S"));
  }
  EXPECT_TRUE(workers_become(""));
}

TEST_F(Threads, LazyWorkersStartOnlyForWorkThatRepaysThem) {
  thread_starts.arm(0);
  const Context context({sizeof(lw_context_desc), nullptr, 3, nullptr, nullptr,
                         LW_CONTEXT_LAZY_THREADS, nullptr, nullptr});
  MatmulProblem({10, 10, 10}, random).compute(context);
  EXPECT_EQ(thread_starts.calls, 0);
  EXPECT_TRUE(computes(context));
  EXPECT_EQ(thread_starts.calls, 2);
}

TEST_F(Threads, TheCallersRoundingModeNeitherMattersNorChanges) {
  const Context four("", 4);
  const MatmulProblem tiny({5, 5, 5}, random);
  const Tensor tiny_expected = tiny.compute({});
  const LayerProblem early(conv_case(8, 16, 16, 3, LW_CONV_WINOGRAD), random);
  const Tensor early_expected = early.compute({});
  LayerProblem late(early.shape, random);
  late.weights = early.weights;
  late.input = early.input;

  // Winograd and the direct method cost exactly the same here.
  LayerCase tie = conv_case(3, 64, 64, 3, LW_CONV_AUTO);
  tie.axes[1].input = 35;
  tie.hints_size = true;
  const char* kernel = LayerProblem(tie, random).plan({}).kernel;

  std::fesetround(FE_UPWARD);
  EXPECT_STREQ(LayerProblem(tie, random).plan({}).kernel, kernel);
  EXPECT_TRUE(computes({}));
  EXPECT_TRUE(computes(four));
  EXPECT_TRUE(same_bits(tiny.compute({}), tiny_expected));
  EXPECT_TRUE(same_bits(late.compute({}), early_expected));
  const volatile float small = 1e-20F;
  const volatile float sum = 1 + small;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
}

TEST_F(Threads, SubnormalsAreFlushedOnlyOnRequest) {
  LayerProblem subnormal(dense_case(256, 256, 32), random);
  std::ranges::fill(subnormal.weights, 0x1p-140F);
  std::ranges::fill(subnormal.input, 1);
  const Context flushing({sizeof(lw_context_desc), nullptr, 2, nullptr, nullptr,
                          LW_CONTEXT_FLUSH_TO_ZERO, nullptr, nullptr});
  const Tensor flushed = subnormal.compute(flushing);
  EXPECT_EQ(flushed, Tensor(flushed.size(), 0));
  EXPECT_TRUE(same_bits(subnormal.compute({}), Tensor(flushed.size(), 0x1p-135F)));
  const volatile float tiny = 0x1p-140F;
  EXPECT_GT(tiny * 2, 0);
}

}  // namespace
}  // namespace lanewise::testing
