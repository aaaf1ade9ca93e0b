// What the process around the library may do to it, for each operation and number format.
#ifdef __linux__
#include <sys/mman.h>
#include <sys/wait.h>
#endif

#include <cfenv>
#include <cfloat>
#include <filesystem>
#include <latch>
#include <thread>
#include <utility>

#include "dispatch/float_mode.h"
#include "dispatch/os/process.h"
#include "tests/support/faults.h"
#include "tests/support/small_stack.h"
#include "tests/support/tier_test.h"
#include "tests/support/workloads.h"

namespace lanewise::testing {
namespace {

class Hosts : public ::testing::TestWithParam<Workload> {
 protected:
  std::unique_ptr<Problem> fresh() const { return draw.make(); }

  bool computes(const Context& context) const {
    return same_bits(problem->compute(context), expected);
  }

  static Context with_parallel_for(lw_parallel_for_fn function, void* data) {
    return Context({sizeof(lw_context_desc), nullptr, 4, function, data, 0, nullptr, nullptr});
  }

  const Draw draw = find_parallel_draw(GetParam());
  const std::unique_ptr<Problem> problem = fresh();
  const Tensor expected = problem->compute({});
};

INSTANTIATE_TEST_SUITE_P(, Hosts, ::testing::ValuesIn(all_workloads()),
                         [](const auto& workload) { return workload.param.name; });

TEST_P(Hosts, TheCallersTasksMayRunInAnyOrderAndCallBackIn) {
  int calls = 0;
  Context context;
  std::function<void()> on_call = [&] {
    if (++calls > 1) return;
    EXPECT_TRUE(computes(context));
  };
  context = with_parallel_for(
      [](void* data, int64_t count, lw_task_fn task, void* task_data) {
        (*static_cast<std::function<void()>*>(data))();
        EXPECT_LE(count, 4);
        while (count > 0) task(task_data, --count);
      },
      &on_call);
  EXPECT_TRUE(computes(context));
  // A call may have several stages, and the inner one has had as many as the outer.
  const int both = std::exchange(calls, 1);
  EXPECT_TRUE(computes(context));
  EXPECT_EQ(both, 2 * (calls - 1));
  EXPECT_GE(both, 2);
}

TEST_P(Hosts, OthersTakeTheWorkOfAThreadThatIsSlow) {
  // So slow that it never starts.
  EXPECT_TRUE(computes(with_parallel_for(
      [](void*, int64_t count, lw_task_fn task, void* task_data) {
        for (int64_t i = 1; i < count; ++i) task(task_data, i);
      },
      nullptr)));
}

TEST_P(Hosts, ManyCallersShareOneLayerAndOneContext) {
  constexpr int kCallers = 200;
  const Context context("", 3);
  std::atomic<int> right = 0;
  std::latch ready(kCallers);
  {
    std::vector<std::jthread> callers(kCallers);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        ready.arrive_and_wait();
        right += computes(context) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, kCallers);
}

#ifdef __linux__
TEST_P(Hosts, ForkingDuringACallLeavesBothSidesWorking) {
  std::optional<Context> context(std::in_place, "", 2);
  Tensor output = problem->initial_output();
  Bytes workspace(problem->plan(*context).workspace_size);
  std::latch started(1);
  // It allocates nothing, since a sanitizer's allocator may not survive a fork while in use.
  const std::jthread busy([&](const std::stop_token& stop) {
    problem->run(*context, output.data(), workspace);
    started.count_down();
    while (!stop.stop_requested()) problem->run(*context, output.data(), workspace);
  });
  started.wait();
  for (int i = 0; i < 3; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      const bool is_right = i == 0 || computes(*context);
      context.reset();
      _exit(is_right ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(computes(*context));
  }
}
#endif

TEST_P(Hosts, ThreadsThatFailToStartAreDoneWithout) {
  for (int failing = 1; failing <= 3; ++failing) {
    thread_starts.arm(failing);
    EXPECT_TRUE(computes(Context("", 4)));
    EXPECT_EQ(thread_starts.calls, failing);
  }
  thread_starts.arm(0);
}

// LeakSanitizer sees anything that a failure leaves behind.
TEST_P(Hosts, EachFailedAllocationIsAnErrorOrHarmless) {
  int errors = 0;
  for (int failing = 1, calls = 1; failing <= calls; ++failing) {
    const std::unique_ptr<Problem> unpacked = fresh();
    allocations.arm(failing);
    try {
      Profile profile;
      EXPECT_TRUE(same_bits(unpacked->compute({"", 4}), expected));
      EXPECT_NE(profile.table(), "");
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), LW_OUT_OF_MEMORY);
      ++errors;
    }
    calls = std::max<int>(calls, allocations.calls + (allocations.calls == failing ? 1 : 0));
    allocations.arm(0);
    EXPECT_TRUE(same_bits(unpacked->compute({}), expected));
  }
  EXPECT_GE(errors, 2);
}

TEST_P(Hosts, ARunInTheCallersWorkspaceAllocatesNothing) {
  const Context context("", 4);
  Bytes workspace(problem->plan(context).workspace_size);
  Tensor output = problem->initial_output();
  const int64_t before = heap_calls();
  problem->run(context, output.data(), workspace);
  EXPECT_EQ(heap_calls(), before);
  EXPECT_TRUE(same_bits(output, expected));
}

TEST(HostHeap, EveryWayOfAllocatingIsCounted) {
  const auto counts = [](auto allocate) {
    const int64_t before = heap_calls();
    allocate();
    return heap_calls() > before;
  };
  // Volatile, so that the compiler cannot pair the calls off.
  void (*const volatile release)(void*) = std::free;
  EXPECT_TRUE(counts([&] { release(std::malloc(8)); }));
  EXPECT_TRUE(counts([&] { release(std::calloc(1, 8)); }));
  EXPECT_TRUE(counts([&] { release(std::realloc(nullptr, 8)); }));
  EXPECT_TRUE(counts([] { operator delete(operator new(8)); }));
#ifdef __linux__
  EXPECT_TRUE(counts([&] { release(std::aligned_alloc(64, 64)); }));
  EXPECT_TRUE(counts([] { std::fclose(std::fopen("/dev/null", "r")); }));
  EXPECT_TRUE(
      counts([] { munmap(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1); }));
#endif
  EXPECT_TRUE(counts([] { Context("", 1).threads(); }));
  EXPECT_FALSE(counts([] { lw_version(); }));
}

// Most ARM cores have no traps, and ignore this.
void set_traps(bool are_on) {
#ifdef _WIN32
  _controlfp(are_on ? 0 : _MCW_EM, _MCW_EM & ~_EM_DENORMAL);
#else
  are_on ? feenableexcept(FE_ALL_EXCEPT) : fedisableexcept(FE_ALL_EXCEPT);
#endif
}

TEST_P(Hosts, TheCallersFloatModeNeitherMattersNorChanges) {
  const Context four("", 4);
  const std::unique_ptr<Problem> unpacked = fresh();
  const volatile float tiny = 0x1p-140F;
  const volatile float small = 1e-20F;
  std::vector<Tensor> results;
  volatile float doubled = 1;
  volatile float sum = 0;
  {
    const lw::FloatMode flushing(true);
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    set_traps(true);
    results = {unpacked->compute({}), unpacked->compute(four)};
    set_traps(false);
    doubled = tiny * 2;
    sum = 1 + small;
    std::fesetround(FE_TONEAREST);
  }
  for (const Tensor& result : results) EXPECT_TRUE(same_bits(result, expected));
  EXPECT_EQ(doubled, 0);
  EXPECT_GT(sum, 1);
}

TEST_P(Hosts, ASmallStackIsEnoughOnEveryTier) {
  for (const std::string& isa : available_isas()) {
    const std::unique_ptr<Problem> unpacked = fresh();
    const Tensor usual = problem->compute({isa, 1});
    run_on_small_stack([&] {
      EXPECT_TRUE(same_bits(unpacked->compute({isa, 1}), usual));
      const Profile profile;
      EXPECT_TRUE(same_bits(unpacked->compute({isa, 2}), usual));
    });
  }
}

// Saves, loads, profiles and dumps. Returns how the call on a NaN ended.
lw_status use_files(const std::string& folder, const LayerProblem& problem) {
  auto cpu = make<lw_cpu_info>();
  check(lw_cpu_query(&cpu));
  Layer(problem.dense_desc()).save(folder + "/layer");
  const std::vector<unsigned char> bytes =
      Layer::load(folder + "/layer", LW_LOAD_IN_PLACE).to_bytes();
  const Layer layer = Layer::from_bytes(bytes.data(), bytes.size());
  Tensor output = problem.initial_output();
  const lw_run_desc run = with_memory(problem.run_desc(), output.data(), {});
  Profile profile;
  Layer::load(folder + "/layer").run(run, {"", 0});
  profile.write_trace(folder + "/trace.json");
  const FiniteCheck finder(folder + "/dumps");
  return lw_layer_run(nullptr, layer.get(), &run);
}

class HostFiles : public ::testing::Test {
 protected:
  HostFiles() {
    std::filesystem::create_directories(folder);
    problem.input[3] = NAN;
  }
  ~HostFiles() override { std::filesystem::remove_all(folder); }

  const std::string folder =
      ::testing::TempDir() + "lanewise-h\xC3\xB4tes-" + std::to_string(lw::process_id());
  Random random{1};
  LayerProblem problem{dense_case(3, 20, 30), random};
};

TEST_F(HostFiles, NeedOnlyASmallStack) {
  run_on_small_stack([&] { EXPECT_EQ(use_files(folder, problem), LW_NOT_FINITE); });
}

TEST_F(HostFiles, SurviveEachFailedAllocation) {
  allocations.arm(0);
  EXPECT_EQ(use_files(folder, problem), LW_NOT_FINITE);
  const int calls = allocations.calls;
  EXPECT_GT(calls, 5);
  for (int failing = 1; failing <= calls; ++failing) {
    allocations.arm(failing);
    try {
      EXPECT_EQ(use_files(folder, problem), LW_NOT_FINITE);
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), LW_OUT_OF_MEMORY) << error.what();
    }
  }
  allocations.arm(0);
}

}  // namespace
}  // namespace lanewise::testing
