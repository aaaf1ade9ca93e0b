#include <set>

#include "dispatch/context.h"
#include "dispatch/host_cpu.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Matmul);

TEST_P(Matmul, RandomShapesMatchTheReference) {
  for (int i = 0; i < 200; ++i)
    expect_right(MatmulProblem(random_matmul(1 + i % 3, random), random), 500);
}

TEST_P(Matmul, EveryRouteMatchesTheReferenceOnAnyThreads) {
  std::set<std::string> kernels;
  const Context alone = with_threads(1);
  const Context threaded = with_threads(5);
  // Routes follow the CPU's maker and caches, so these are not the host's.
  const auto imitate = [](const Context& context, lw::Core core) {
    context.get()->machine.caches = {32768, 1 << 20};
    context.get()->machine.core = core;
  };
  for (const auto& [m, n, k] : {std::tuple(1, 4200, 130),
                                {1, 301, 9000},
                                {5, 1100, 300},
                                {20, 700, 1100},
                                {90, 1500, 70},
                                {2, 130, 33000},
                                {1, 256, 1100},
                                {9, 70, 33000},
                                {300, 130, 1100},
                                {530, 70, 90},
                                {900, 1, 700},
                                {70, 10, 500},
                                {700, 1800, 3}}) {
    for (int form = 0; form < 4; ++form) {
      const MatmulProblem problem({m, n, k, form % 2 == 1, form >= 2, 0.5F, 2}, random);
      expect_right(problem, 300);
      const Tensor expected = problem.compute(context);
      for (const auto& [each, core] : {std::pair(&alone, lw::Core::kZen4),
                                       {&alone, lw::Core::kZen3},
                                       {&alone, lw::Core::kIntel},
                                       {&threaded, static_cast<lw::Core>((form + 1) % 4)}}) {
        imitate(*each, core);
        EXPECT_TRUE(same_bits(expected, problem.compute(*each))) << problem.describe();
        kernels.insert(problem.plan(*each).kernel);
      }
    }
  }
  EXPECT_EQ(kernels, (std::set<std::string>{"dot", "tile-in-place", "tile-packing", "tile-streamed",
                                            "tile-strips"}));
}

TEST_P(Matmul, SameBitsFollowFromAnOutputsOwnRowAndColumn) {
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 3);
  for (const auto& [m, n, k] :
       {std::tuple(20, 30, 25), {60, 700, 500}, {300, 40, 1100}, {12, 70, 33'000}}) {
    for (int form = 0; form < 4; ++form) {
      MatmulCase shape{m, n, k, form % 2 == 1, form >= 2};
      shape.has_same_bits = true;
      const MatmulProblem problem(shape, random);
      const Tensor whole = problem.compute(twin);
      context.get()->machine.core = static_cast<lw::Core>(form + 1);
      for (const auto& [rows, columns] :
           {std::pair(m, n), {1, n}, {m, 1}, {1, 1}, {4, n}, {m, 3}, {11, 12}}) {
        Tensor corner(int64_t{rows} * columns);
        lw_matmul_desc desc = problem.desc_for(corner.data(), {});
        std::tie(desc.m, desc.n) = std::pair(rows, columns);
        desc.a_stride = shape.transpose_a ? m : k;
        desc.b_stride = shape.transpose_b ? k : n;
        matmul(desc, context);
        for (int64_t i = 0; i < rows; ++i) {
          ASSERT_TRUE(same_bits(std::span(corner).subspan(i * columns, columns),
                                std::span(whole).subspan(i * n, columns)))
              << rows << 'x' << columns << " of " << problem.describe();
        }
      }
    }
  }
}

TEST_P(Matmul, WithBetaZeroEveryTailIgnoresC) {
  for (int64_t m = 1; m <= 65; ++m) {
    for (int64_t n = 1; n <= 65; ++n) {
      MatmulProblem problem({m, n, 3, false, (m + n) % 2 == 0}, random);
      std::ranges::fill(problem.a, 1);
      std::ranges::fill(problem.b, 2);
      std::ranges::fill(problem.c, NAN);
      ASSERT_EQ(problem.compute(context), Tensor(m * n, 6)) << problem.describe();
    }
  }
}

TEST_P(Matmul, WithAlphaZeroAAndBAreNotRead) {
  MatmulProblem problem({.m = 7, .n = 19, .k = 5, .alpha = 0, .beta = 1}, random);
  std::ranges::fill(problem.a, NAN);
  problem.desc.b = nullptr;
  problem.c[0] = 0.0F;
  problem.c[1] = -0.0F;
  EXPECT_TRUE(same_bits(problem.compute(context), problem.c));
}

TEST_P(Matmul, EmptyShapesSucceed) {
  for (const auto& [m, n] : {std::pair(0, 5), {5, 0}}) {
    auto desc = make<lw_matmul_desc>();
    desc.m = m;
    desc.n = n;
    desc.k = 3;
    EXPECT_EQ(lw_matmul(context.get(), &desc), LW_OK) << lw_last_error();
  }
  EXPECT_EQ(MatmulProblem({3, 20, 0}, random).compute(context), Tensor(60, 0));
  expect_right(MatmulProblem({.m = 3, .n = 20, .k = 0, .beta = 2}, random));
}

TEST_P(Matmul, StaysInItsBuffersAndIgnoresAlignment) {
  for (int i = 0; i < 600; ++i) {
    MatmulCase shape = random_matmul(1 + i % 2, random);
    if (i % 3 != 0)
      shape = {random.between(1, 33),
               random.between(1, 33),
               random.between(1, 33),
               random.one_in(3),
               random.one_in(3),
               1,
               shape.beta};
    shape.batch = {1, 1};
    const MatmulProblem problem(shape, random);
    const Edge edge = random.one_in(2) ? Edge::kStart : Edge::kEnd;
    const int64_t gap = random.between(0, 3);
    const GuardedRows a(problem.a, shape.transpose_a ? shape.m : shape.k, gap, edge);
    const GuardedRows b(problem.b, shape.transpose_b ? shape.k : shape.n, gap, edge);
    const GuardedRows c(problem.c, shape.n, gap, edge);
    lw_matmul_desc desc = problem.desc;
    desc.a = a.data();
    desc.b = b.data();
    desc.c = c.data();
    desc.a_stride = a.stride();
    desc.b_stride = b.stride();
    desc.c_stride = c.stride();
    desc.workspace_size = plan(desc, context).workspace_size;
    const Guarded workspace(desc.workspace_size, edge);
    if (desc.workspace_size > 0) desc.workspace = workspace.data();
    matmul(desc, context);
    ASSERT_EQ(Verdict(problem, 300).find_error(c.values()), "") << problem.describe();
    ASSERT_TRUE(c.gaps_are_unchanged()) << problem.describe();
    if (gap == 0) {
      ASSERT_TRUE(same_bits(c.values(), problem.compute(context))) << problem.describe();
    }
  }
}

TEST_P(Matmul, RowsMayBeGigabytesApart) {
  constexpr int64_t kStride = int64_t{1} << 31;
  constexpr size_t kBytes = (2 * kStride + 4096) * sizeof(float);
  void* mapping = Pages::reserve(kBytes);
  auto* rows = static_cast<float*>(mapping);
  for (int i = 0; i < 3; ++i) Pages::open(rows + i * kStride, 4096, true);
  for (int form = 0; form < 4; ++form) {
    const MatmulProblem problem({3, 3, 3, form % 2 == 1, form >= 2}, random);
    for (int i = 0; i < 9; ++i) {
      rows[i / 3 * kStride + i % 3] = problem.a[i];
      rows[i / 3 * kStride + i % 3 + 3] = problem.b[i];
    }
    lw_matmul_desc desc = problem.desc;
    desc.a = rows;
    desc.b = rows + 3;
    desc.c = rows + 6;
    desc.a_stride = desc.b_stride = desc.c_stride = kStride;
    matmul(desc, context);
    Tensor result;
    for (int i = 0; i < 9; ++i) result.push_back(rows[i / 3 * kStride + i % 3 + 6]);
    EXPECT_EQ(Verdict(problem).find_error(result), "") << problem.describe();
  }
  Pages::release(mapping, kBytes);
}

TEST_P(Matmul, AbsurdCacheSizesDoNoHarm) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  MatmulProblem problem({129, 67, 257}, random);
  std::ranges::fill(problem.a, 1);
  std::ranges::fill(problem.b, 1);
  for (const lw::ReportedCaches& caches :
       {lw::ReportedCaches{0, 0, 0}, {1, 1, 1}, {kHuge, kHuge, kHuge}, {1 << 20, 1 << 17, 0}}) {
    context.get()->machine.caches = lw::plausible_caches(caches);
    EXPECT_EQ(problem.compute(context), Tensor(size_t{129} * 67, 257));
  }
}

TEST_P(Matmul, WorkspaceIsAtMost4MbAThread) {
  for (const int64_t l2 : {128 << 10, 2 << 20}) {
    context.get()->machine.caches.l2 = l2;
    for (int i = 0; i < 20000; ++i) {
      auto desc = make<lw_matmul_desc>();
      for (int64_t* side : {&desc.m, &desc.n, &desc.k})
        *side = random.between(1, int64_t{1} << random.between(1, 20));
      desc.transpose_a = i % 2;
      desc.transpose_b = i / 2 % 2;
      context.get()->machine.core = static_cast<lw::Core>(i / 4 % 4);
      ASSERT_LE(plan(desc, context).workspace_size, 4'000'000)
          << desc.m << 'x' << desc.n << 'x' << desc.k << " form " << i % 4;
    }
  }
}

TEST_P(Matmul, SixtyFourThreadsAllHaveWorkButATinyProductWakesNone) {
  auto lazy = make<lw_context_desc>();
  lazy.isa = GetParam().name;
  lazy.threads = 64;
  lazy.flags = LW_CONTEXT_LAZY_THREADS;
  const Context many(lazy);
  EXPECT_EQ(MatmulProblem({512, 512, 512}, random).plan(many).threads, 64);
  EXPECT_EQ(MatmulProblem({10, 10, 10}, random).plan(many).threads, 1);
}

}  // namespace
}  // namespace lanewise::testing
