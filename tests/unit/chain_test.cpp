// A chain gives the bits of its layers one by one.
#include <map>

#include "dispatch/context.h"
#include "tests/support/any_layer.h"
#include "tests/support/guarded.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Chains);

// Each layer's own descriptor has its sizes, and the last one's has the residual.
Tensor one_by_one(std::span<const AnyLayer> layers, const Context& context) {
  Tensor tensor;
  for (const AnyLayer& each : layers) {
    lw_run_desc run = each.run_desc();
    if (&each != layers.data()) run.input = tensor.data();
    Tensor output = each.problem().initial_output();
    each.layer().run(with_memory(run, output.data(), {}), context);
    tensor = std::move(output);
  }
  return tensor;
}

lw_run_desc whole_run(std::span<const AnyLayer> layers) {
  const lw_run_desc first = layers.front().run_desc();
  auto run = make<lw_run_desc>();
  run.batch = first.batch;
  std::ranges::copy(first.input_size, run.input_size);
  run.input = first.input;
  run.residual = layers.back().run_desc().residual;
  return run;
}

bool same_bytes(const void* given, const Tensor& expected) {
  return std::memcmp(given, expected.data(), expected.size() * sizeof(float)) == 0;
}

TEST_P(Chains, GiveTheBitsOfTheirLayersWhateverTheThreadsAndCaches) {
  std::map<std::string, int> kernels;
  const Context threaded = with_threads(3);
  for (int i = 0; i < 160; ++i) {
    const RandomChain drawn(i, random);
    const Tensor expected = one_by_one(drawn.layers, context);
    const Chain chain = drawn.chain();
    for (const Context* each : {&std::as_const(context), &threaded}) {
      each->get()->machine.caches = {8192, random.pick({2, 16, 128}) * 1024};
      lw_run_desc run = whole_run(drawn.layers);
      const lw_plan plan = chain.plan(without_pointers(run), *each);
      ++kernels[plan.kernel];
      Tensor output = drawn.layers.back().problem().initial_output();
      const Guarded workspace(plan.workspace_size + 1, Edge::kEnd);
      const bool lends = random.one_in(2);
      chain.run(with_memory(run, output.data(),
                            lends ? std::span(workspace.data() + 1, plan.workspace_size)
                                  : std::span<std::byte>()),
                *each);
      ASSERT_TRUE(same_bytes(output.data(), expected)) << drawn.describe() << plan.kernel;
    }
  }
  EXPECT_GT(kernels["bands"], 60);
  EXPECT_GT(kernels["layers"], 20);
}

// 1x1, depthwise and 1x1.
std::vector<AnyLayer> inverted_residual(int64_t side, Random& random) {
  LayerCase depthwise = conv_case(side, 144, 144, 3);
  depthwise.groups = 144;
  LayerCase projection = conv_case(side, 144, 24, 1);
  projection.has_residual = true;
  std::vector<AnyLayer> layers;
  for (const LayerCase& shape : {conv_case(side, 24, 144, 1), depthwise, projection})
    layers.emplace_back(shape, random);
  return layers;
}

Chain chain_of(std::span<const AnyLayer> layers) {
  return Chain({layers[0].layer().get(), layers[1].layer().get(), layers[2].layer().get()});
}

TEST_P(Chains, StayInTheirBuffersAndMayAddToTheOutput) {
  context.get()->machine.caches = {8192, 65536};
  const std::vector<AnyLayer> layers = inverted_residual(19, random);
  const Tensor expected = one_by_one(layers, context);
  lw_run_desc run = whole_run(layers);
  const auto rows_at = [&](const void* data, Edge edge) {
    return GuardedRows({static_cast<const float*>(data), expected.size()}, 24, 3, edge);
  };
  for (const Edge edge : {Edge::kStart, Edge::kEnd}) {
    const GuardedRows input = rows_at(layers[0].run_desc().input, edge);
    const GuardedRows output = rows_at(layers[2].run_desc().residual, edge);
    run.input = input.data();
    run.residual = run.output = output.data();
    run.input_stride = run.output_stride = run.residual_stride = 27;
    ASSERT_STREQ(chain_of(layers).plan(run, context).kernel, "bands");
    chain_of(layers).run(run, context);
    EXPECT_TRUE(same_bits(output.values(), expected));
    EXPECT_TRUE(output.gaps_are_unchanged());
  }
}

TEST_P(Chains, ADenseLayerTakesEachPixelAsARow) {
  context.get()->machine.caches = {8192, 16384};
  std::vector<AnyLayer> layers;
  for (const LayerCase& shape :
       {conv_case(20, 8, 40, 3), dense_case(400, 50, 40), conv_case(20, 50, 4, 3)})
    layers.emplace_back(shape, random);
  const Tensor expected = one_by_one(layers, context);
  Tensor output(expected.size());
  chain_of(layers).run(with_memory(whole_run(layers), output.data(), {}), context);
  EXPECT_TRUE(same_bits(output, expected));
}

// Only the bands that lack the long pad suit the sliding kernel, which spreads its inputs first.
TEST_P(Chains, HaveScratchForTheKernelOfEachBand) {
  context.get()->machine.caches = {8192, 65536};
  for (const AxisCase& axis : {AxisCase{3000, 3, 1, 1, 2, 0}, AxisCase{3000, 5, 2, 1, 0, 4}}) {
    LayerCase shape{
        .kind = LayerKind::kConv, .input_channels = 16, .output_channels = 16, .axes = {{3000, 1}}};
    std::vector<AnyLayer> layers;
    layers.emplace_back(shape, random);
    shape.axes = {axis};
    shape.groups = 16;
    shape.output_channels = 64;
    layers.emplace_back(shape, random);
    const Tensor expected = one_by_one(layers, context);
    const Chain chain({layers[0].layer().get(), layers[1].layer().get()});
    const lw_plan plan = chain.plan(without_pointers(whole_run(layers)), context);
    ASSERT_STREQ(plan.kernel, "bands");
    const Guarded workspace(plan.workspace_size, Edge::kEnd);
    Tensor output(expected.size());
    chain.run(
        with_memory(whole_run(layers), output.data(), {workspace.data(), plan.workspace_size}),
        context);
    EXPECT_TRUE(same_bits(output, expected));
  }
}

TEST_P(Chains, NeedNoRoomForTheWideTensors) {
  const std::vector<AnyLayer> layers = inverted_residual(4, random);
  lw_run_desc run = without_pointers(whole_run(layers));
  run.batch = 100;
  run.input_size[0] = 500;
  run.input_size[1] = 300;
  const lw_plan plan = chain_of(layers).plan(run, context);
  EXPECT_LE(plan.workspace_size, 2'200'000);
  EXPECT_EQ(std::pair(plan.output_size[0], plan.output_size[1]),
            std::pair(int64_t{500}, int64_t{300}));
}

TEST(Chain, ErrorsNameTheLayer) {
  Random random(1);
  const std::vector<AnyLayer> layers = inverted_residual(4, random);
  const lw_layer* expand = layers[0].layer().get();
  const AnyLayer line({.kind = LayerKind::kConv, .input_channels = 144, .axes = {{9, 3}}}, random);
  const AnyLayer wide({.kind = LayerKind::kConv, .input_channels = 144, .axes = {{9, 5}, {9, 5}}},
                      random);
  LayerCase bytes = conv_case(4, 144, 8, 1);
  bytes.precision = {.weights = LW_WEIGHTS_S8, .input = LW_TYPE_U8};
  const AnyLayer integer(bytes, random);
  const AnyLayer dense(dense_case(1, 24, 24), random);
  const auto huge = [](lw_run_desc& run) {
    run.batch = int64_t{1} << 40;
    run.input_size[0] = run.input_size[1] = int64_t{1} << 30;
  };
  Tensor output(size_t{16} * 144, 7);
  const auto error_of = [&](std::vector<const lw_layer*> chain, auto change) -> std::string {
    lw_run_desc run = with_memory(whole_run(layers), output.data(), {});
    change(run);
    const lw_status status = lw_chain_run(nullptr, chain.data(), std::ssize(chain), &run);
    return status == LW_OK ? "no error" : lw_last_error();
  };
  const auto as_is = [](lw_run_desc& /*run*/) {};
  const std::vector<const lw_layer*> block{expand, layers[1].layer().get(),
                                           layers[2].layer().get()};
  std::byte few[8];
  for (const auto& [error, words] : std::vector<std::pair<std::string, const char*>>{
           {error_of({}, as_is), "count is 0"},
           {error_of(std::vector(9, expand), as_is), "count is 9"},
           {error_of({expand, nullptr}, as_is), "layers[1] is null"},
           {error_of({expand, expand}, as_is), "layers[1] takes 24 channels"},
           {error_of({expand, line.layer().get()}, as_is), "layers[1] has rank 1"},
           {error_of({expand, integer.layer().get()}, as_is), "layers[1] takes elements"},
           {error_of({expand, wide.layer().get()}, as_is), "at layers[1]"},
           {error_of({dense.layer().get(), expand}, huge), "batch and input_size are too large"},
           {error_of(block, [](auto& run) { run.output_size[1] = 5; }), "output_size[1] is 5"},
           {error_of(block, [&](auto& run) { run.input = output.data(); }), "overlaps input"},
           {error_of(block, [&](auto& run) { run.workspace = few, run.workspace_size = 8; }),
            "workspace_size is 8"}}) {
    EXPECT_NE(error.find(words), std::string::npos) << error;
  }
  EXPECT_EQ(std::ranges::count(output, 7), output.size());
  EXPECT_EQ(error_of(block, [](auto& run) { run.batch = 0, run.input = nullptr; }), "no error");
}

}  // namespace
}  // namespace lanewise::testing
