// The pool's workers, and the floating-point mode that they share with the caller.
#ifdef _WIN32
#include <windows.h>
// It needs the first.
#include <tlhelp32.h>
#endif

#include <bit>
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

#ifdef _WIN32
int count_threads() {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 thread{};
  thread.dwSize = sizeof thread;
  int count = 0;
  for (BOOL found = Thread32First(snapshot, &thread); found != 0;
       found = Thread32Next(snapshot, &thread))
    count += thread.th32OwnerProcessID == GetCurrentProcessId() ? 1 : 0;
  CloseHandle(snapshot);
  return count;
}

int64_t busy_milliseconds() {
  FILETIME start, end, kernel, user;  // NOLINT(readability-isolate-declaration)
  GetProcessTimes(GetCurrentProcess(), &start, &end, &kernel, &user);
  return (std::bit_cast<int64_t>(kernel) + std::bit_cast<int64_t>(user)) / 10000;
}

TEST_F(Threads, WorkersSleepWhenIdleAndEndWithTheirContext) {
  const int before = count_threads();
  {
    const Context context("", 2);
    EXPECT_TRUE(computes(context));
    EXPECT_EQ(count_threads(), before + 1);
    const int64_t busy = busy_milliseconds();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    EXPECT_LT(busy_milliseconds() - busy, 100);
  }
  EXPECT_EQ(count_threads(), before);
}
#else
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
#endif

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
