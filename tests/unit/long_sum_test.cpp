// Sums that are carried in blocks keep every promise of the others.
#include "dispatch/context.h"
#include "tests/support/guarded.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(LongSums);

// The pads leave the windows at both ends with too few terms to be long.
LayerCase long_window(LayerKind kind, int64_t inputs, int64_t outputs, int64_t groups,
                      int64_t taps) {
  return {.kind = kind,
          .input_channels = inputs,
          .output_channels = outputs,
          .groups = groups,
          .axes = {{taps, taps, 1, 1, 2, 2}},
          .algorithm = LW_CONV_DIRECT};
}

std::vector<LayerCase> long_cases() {
  return {dense_case(1, 70, 32'769),
          dense_case(9, 17, 33'024),
          dense_case(5, 3, 37'000),
          long_window(LayerKind::kConv, 3641, 17, 1, 9),
          long_window(LayerKind::kConv, 3641, 2, 1, 9),
          long_window(LayerKind::kConv, 17, 17, 17, 32'769),
          long_window(LayerKind::kConv, 3, 9, 3, 32'769),
          long_window(LayerKind::kConv, 8, 8, 2, 8193),
          long_window(LayerKind::kTransposedConv, 6554, 13, 1, 6),
          long_window(LayerKind::kAveragePool, 5, 5, 5, 32'769)};
}

TEST_P(LongSums, AreRightWhateverTheTierThreadsCachesAndWorkspace) {
  const std::vector<lw_isa_info> all = isas();
  const Context twin(std::ranges::find(all, GetParam().has_fma, &lw_isa_info::has_fma)->name, 3);
  const Context cramped = with_threads(1);
  cramped.get()->machine.caches = {1024, 16384};
  for (LayerCase shape : long_cases()) {
    shape.has_bias = shape.has_residual = true;
    shape.activation.kind = LW_ACTIVATION_LEAKY_RELU;
    const LayerProblem problem(shape, random);
    expect_right(problem, 20);
    const Tensor expected = problem.compute(context);
    ASSERT_TRUE(same_bits(problem.compute(twin), expected)) << problem.describe();

    Tensor output = problem.residual;
    lw_run_desc run = problem.run_desc();
    run.residual = run.output = output.data();
    run.workspace_size = problem.layer().plan(run, cramped).workspace_size;
    const Guarded workspace(run.workspace_size + 1, Edge::kEnd);
    std::fill_n(workspace.data(), run.workspace_size + 1, std::byte{0xFF});
    run.workspace = workspace.data() + 1;
    problem.layer().run(run, cramped);
    ASSERT_TRUE(same_bits(output, expected)) << problem.describe();
  }
}

}  // namespace
}  // namespace lanewise::testing
