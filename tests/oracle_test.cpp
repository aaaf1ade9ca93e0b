// Agreement with OpenBLAS and oneDNN, through the benchmark's adapters.
#include "bench/peers/peers.h"
#include "reference/gradient_problem.h"
#include "reference/random_cases.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

void expect_agreement(const Problem& problem, const bench::Peer& peer, const Context& context) {
  const Tensor ours = problem.compute(context);
  const std::vector<bench::Contender> ways = peer.prepare(problem);
  ASSERT_FALSE(ways.empty());
  for (const bench::Contender& way : ways) {
    way.run();
    const Tensor theirs = way.result();
    ASSERT_EQ(theirs.size(), ours.size());
    float largest = 1;
    for (const float value : theirs) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_NEAR(ours[i], theirs[i], 2e-5 * largest)
          << problem.describe() << " against " << peer.name() << ' ' << way.kernel;
    }
  }
}

LW_TIER_SUITE(Oracles);

TEST_P(Oracles, ProductsAgreeWithOpenBlasAndOneDnn) {
  bench::Peers peers;
  bench::add_onednn(GetParam().name, peers);
  peers.resize(1);  // Without its bf16.
  bench::add_blas_peers(GetParam().name, peers);
  ASSERT_TRUE(peers.size() > 1 && peers[1]->name() == "OpenBLAS") << "OpenBLAS is not installed";
  for (int i = 0; i < 100; ++i) {
    const MatmulCase drawn = random_matmul(1 + i % 3, random);
    const MatmulProblem problem({.m = drawn.m,
                                 .n = drawn.n,
                                 .k = drawn.k,
                                 .transpose_a = drawn.transpose_a,
                                 .transpose_b = drawn.transpose_b,
                                 .batch = drawn.batch},
                                random);
    for (const auto& peer : peers) expect_agreement(problem, *peer, context);
  }
}

TEST_P(Oracles, LayersAndTheirGradientsAgreeWithOneDnn) {
  bench::Peers peers;
  bench::add_onednn(GetParam().name, peers);
  for (int i = 0; i < 40 * kFamilies; ++i) {
    LayerCase shape = random_layer(static_cast<Family>(i % kFamilies), 2, random);
    // oneDNN has no output padding beyond the end pad, nor outputs that lie wholly in the padding.
    const auto is_beyond_onednn = [](const AxisCase& axis) {
      return axis.output_padding > axis.pad_end ||
             std::max(axis.pad_begin, axis.pad_end) >= axis.kernel;
    };
    if (shape.is_pool() || std::ranges::any_of(shape.axes, is_beyond_onednn)) continue;
    shape.has_scale = shape.has_residual = false;
    shape.has_bias = true;
    shape.activation = {};
    expect_agreement(LayerProblem(shape, random), *peers[0], context);
    if (!shape.axes.empty()) expect_agreement(GradientProblem(shape, random), *peers[0], context);
  }
}

}  // namespace
}  // namespace lanewise::testing
