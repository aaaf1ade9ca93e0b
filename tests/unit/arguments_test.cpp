// A bad argument gets a status and a message that names it, and the output stays as it was.
#include <functional>

#include "reference/gradient_problem.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

constexpr int64_t kHuge = int64_t{1} << 40;

template <class Desc>
struct Mistake {
  const char* message;
  std::function<void(Desc&)> commit;
  lw_status status = LW_INVALID_ARGUMENT;
};

template <class Desc, class Call>
void expect_refused(const Desc& good, const std::vector<Mistake<Desc>>& mistakes, Tensor& output,
                    Call call) {
  for (const Mistake<Desc>& mistake : mistakes) {
    std::ranges::fill(output, 7);
    Desc desc = good;
    mistake.commit(desc);
    EXPECT_EQ(call(&desc), mistake.status) << mistake.message;
    EXPECT_NE(std::strstr(lw_last_error(), mistake.message), nullptr) << lw_last_error();
    EXPECT_EQ(output, Tensor(output.size(), 7)) << mistake.message;
  }
  EXPECT_EQ(call(&good), LW_OK) << lw_last_error();
}

template <class Desc>
void expect_not_created(const Desc& good, lw_status (*create)(const Desc*, lw_layer**),
                        const std::vector<Mistake<Desc>>& mistakes) {
  Tensor no_output;
  expect_refused(good, mistakes, no_output, [&](const Desc* desc) {
    lw_layer* layer = nullptr;
    const lw_status status = create(desc, &layer);
    EXPECT_EQ(layer != nullptr, status == LW_OK);
    lw_layer_destroy(layer);
    return status;
  });
}

TEST(Arguments, OfGradients) {
  Random random(1);
  const GradientProblem problem(conv_case(5, 4, 6, 3), random);
  Tensor output = problem.initial_output();
  const lw_conv_desc conv = problem.forward.conv_desc();
  const lw_gradient_desc desc = problem.desc_for(output.data());
  std::byte small[8];
  expect_refused<lw_gradient_desc>(
      desc,
      {{"struct_size is 0", [](auto& d) { d.struct_size = 0; }},
       {"batch is -1", [](auto& d) { d.batch = -1; }},
       {"too large", [](auto& d) { d.batch = d.input_size[0] = kHuge; }},
       {"input_size[1] is 0", [](auto& d) { d.input_size[1] = 0; }},
       {"output_size[0] is 4, but this input gives 5", [](auto& d) { d.output_size[0] = 4; }},
       {"input is null", [](auto& d) { d.input = nullptr; }},
       {"output_gradient is null", [](auto& d) { d.output_gradient = nullptr; }},
       {"input_stride is 3", [](auto& d) { d.input_stride = 3; }},
       {"output_gradient_stride is 5", [](auto& d) { d.output_gradient_stride = 5; }},
       {"input_gradient_stride is 3", [](auto& d) { d.input_gradient_stride = 3; }},
       {"input_gradient overlaps input", [](auto& d) { d.input = d.input_gradient; }},
       {"weight_gradient overlaps bias_gradient", [](auto& d) { --d.bias_gradient; }},
       {"workspace overlaps bias_gradient",
        [](auto& d) { std::tie(d.workspace, d.workspace_size) = std::pair(d.bias_gradient, 4); }},
       {"workspace_size is 8",
        [&](auto& d) { std::tie(d.workspace, d.workspace_size) = std::pair(small, 8); },
        LW_BUFFER_TOO_SMALL}},
      output, [&](const auto* d) { return lw_conv_gradients(nullptr, &conv, d); });
  expect_refused<lw_conv_desc>(
      conv,
      {{"weights is null", [](auto& d) { d.weights = nullptr; }},
       {"overlaps weights", [&](auto& d) { d.weights = output.data(); }},
       {"weight_gradient cannot have them",
        [](auto& d) {
          d.weight_output_stride = d.weight_input_stride = 1;
          d.weight_kernel_stride[0] = d.weight_kernel_stride[1] = 1;
        }},
       {"activation is set", [](auto& d) { d.activation.kind = LW_ACTIVATION_RELU; }},
       {"first, in conv \"one\"",
        [&](auto& d) { std::tie(d.scale, d.name) = std::pair(output.data(), "one"); }},
       {"only in f32", [](auto& d) { d.quantization.weight_format = LW_WEIGHTS_S16; },
        LW_UNSUPPORTED}},
      output, [&](const auto* d) { return lw_conv_gradients(nullptr, d, &desc); });
  const lw_pool_desc pool = problem.forward.pool_desc();
  EXPECT_EQ(lw_pool_gradient(nullptr, &pool, &desc), LW_INVALID_ARGUMENT);
  EXPECT_NE(std::strstr(lw_last_error(), "a pool has only an input_gradient"), nullptr);
  EXPECT_EQ(lw_activation_gradient(nullptr, {}, 4, desc.input, &output[1], output.data()),
            LW_INVALID_ARGUMENT);
  EXPECT_STREQ(lw_last_error(), "input_gradient overlaps output_gradient");
}

TEST(Arguments, OfMatmul) {
  Random random(1);
  MatmulProblem problem({4, 5, 6}, random);
  problem.desc.c = problem.c.data();
  std::byte small[8];
  expect_refused<lw_matmul_desc>(
      problem.desc,
      {{"struct_size is 0", [](auto& d) { d.struct_size = 0; }},
       {"m is -1", [](auto& d) { d.m = -1; }},
       {"flags", [](auto& d) { d.flags = 2; }, LW_UNSUPPORTED},
       {"a is null", [](auto& d) { d.a = nullptr; }},
       {"b is null", [](auto& d) { d.b = nullptr; }},
       {"c is null", [](auto& d) { d.c = nullptr; }},
       {"a is not aligned", [](auto& d) { d.a = static_cast<const char*>(d.a) + 1; }},
       {"a_stride is 5, shorter than a row of 6", [](auto& d) { d.a_stride = 5; }},
       {"b_stride is -5", [](auto& d) { d.b_stride = -5; }},
       {"c_stride is 4", [](auto& d) { d.c_stride = 4; }},
       {"a is too large", [](auto& d) { d.m = d.k = kHuge; }},
       {"c_stride is 9223372036854775807", [](auto& d) { d.c_stride = INT64_MAX; }},
       {"c overlaps a", [](auto& d) { d.a = d.c; }},
       {"c overlaps b", [](auto& d) { d.b = static_cast<float*>(d.c) + 19; }},
       {"batch[0] is 3, but batch_rank is 0", [](auto& d) { d.batch[0] = 3; }},
       {"batch_rank is 3", [](auto& d) { d.batch_rank = 3; }},
       {"batch[0] is -2", [](auto& d) { d.batch_rank = 1, d.batch[0] = -2; }},
       {"batch is too large", [](auto& d) { d.batch_rank = 2, d.batch[0] = d.batch[1] = kHuge; }},
       {"c_batch_stride is {3, 0}",
        [](auto& d) { d.batch_rank = 1, d.batch[0] = 2, d.c_batch_stride[0] = 3; }},
       {"workspace overlaps c", [](auto& d) { d.workspace = d.c, d.workspace_size = 8; }},
       {"workspace_size is 8",
        [&](auto& d) { d.transpose_a = 1, d.workspace = small, d.workspace_size = 8; },
        LW_BUFFER_TOO_SMALL}},
      problem.c, [](const lw_matmul_desc* desc) { return lw_matmul(nullptr, desc); });
  EXPECT_EQ(lw_matmul(nullptr, nullptr), LW_INVALID_ARGUMENT);
}

TEST(Arguments, OfARun) {
  Random random(1);
  LayerCase shape = conv_case(6, 3, 4, 3);
  shape.axes[1].pad_begin = shape.axes[1].pad_end = 0;
  const LayerProblem problem(shape, random);
  Tensor output = problem.initial_output();
  lw_run_desc good = problem.run_desc();
  good.output = output.data();
  std::byte small[8];
  expect_refused<lw_run_desc>(
      good,
      {{"batch is -1", [](auto& d) { d.batch = -1; }},
       {"input is null", [](auto& d) { d.input = nullptr; }},
       {"output is null", [](auto& d) { d.output = nullptr; }},
       {"input_size[2] is 5, but the layer's rank is 2", [](auto& d) { d.input_size[2] = 5; }},
       {"workspace is null", [](auto& d) { d.workspace_size = 8; }},
       {"input_size[0] is 0", [](auto& d) { d.input_size[0] = 0; }},
       {"input_size[1] is 2, which leaves an empty output", [](auto& d) { d.input_size[1] = 2; }},
       {"input_size are too large", [](auto& d) { d.input_size[0] = d.input_size[1] = kHuge; }},
       {"input_channels is 5, but the layer's is 3", [](auto& d) { d.input_channels = 5; }},
       {"output_channels is 5", [](auto& d) { d.output_channels = 5; }},
       {"output_size[1] is 6, but this input gives 4", [](auto& d) { d.output_size[1] = 6; }},
       {"input_stride is 2", [](auto& d) { d.input_stride = 2; }},
       {"output_stride is 3", [](auto& d) { d.output_stride = 3; }},
       {"residual_stride is 3", [](auto& d) { d.residual_stride = 3; }},
       {"output overlaps input", [](auto& d) { d.input = d.output; }},
       {"output overlaps residual",
        [](auto& d) { d.residual = static_cast<float*>(d.output) + 1; }},
       {"workspace_size is 8", [&](auto& d) { d.workspace = small, d.workspace_size = 8; },
        LW_BUFFER_TOO_SMALL}},
      output,
      [&](const lw_run_desc* run) { return lw_layer_run(nullptr, problem.layer().get(), run); });
  EXPECT_EQ(lw_layer_run(nullptr, nullptr, &good), LW_INVALID_ARGUMENT);
}

TEST(Arguments, ChannelsOfOneTensorDoNotOverlap) {
  Random random(1);
  const LayerProblem problem(dense_case(5, 4, 3), random);
  Tensor wide(35);
  for (size_t i = 0; i < 15; ++i) wide[i / 3 * 7 + i % 3] = problem.input[i];
  lw_run_desc run = problem.run_desc();
  run.input = wide.data();
  run.output = &wide[3];
  run.input_stride = run.output_stride = 7;
  problem.layer().run(run);
  EXPECT_EQ(wide[34], problem.compute({}).back());
  run.output = &wide[2];
  EXPECT_THROW(problem.layer().run(run), Error);
}

TEST(Arguments, HeadsInOtherColumnsOfOneMatrixDoNotOverlap) {
  Random random(1);
  MatmulProblem problem({.m = 4, .n = 8, .k = 8, .batch = {1, 2}}, random);
  Tensor wide(256, 1);
  std::ranges::fill(problem.b, 1);
  lw_matmul_desc desc = problem.desc;
  desc.a = wide.data();
  desc.c = &wide[16];
  desc.a_stride = desc.c_stride = 32;
  desc.a_batch_stride[1] = desc.c_batch_stride[1] = 8;
  matmul(desc);
  EXPECT_EQ(std::ranges::count(wide, 8), 64);
  for (const int column : {15, 17}) {
    desc.c = &wide[column];
    EXPECT_THROW(matmul(desc), Error);
  }
}

TEST(Arguments, OfAConvolution) {
  Random random(1);
  const LayerProblem problem(conv_case(6, 4, 6, 3), random);
  Bytes memory(128);
  expect_not_created<lw_conv_desc>(
      problem.conv_desc(), lw_conv_create,
      {{"weights is null", [](auto& d) { d.weights = nullptr; }},
       {"input_channels is 0", [](auto& d) { d.input_channels = 0; }},
       {"input_channels is 4, which is not divisible by groups, 3", [](auto& d) { d.groups = 3; }},
       {"output_channels is 6, which is not divisible by groups, 4", [](auto& d) { d.groups = 4; }},
       {"window.rank is 4", [](auto& d) { d.window.rank = 4; }},
       {"window.kernel[1] is 0", [](auto& d) { d.window.kernel[1] = 0; }},
       {"window.stride[0] is -1", [](auto& d) { d.window.stride[0] = -1; }},
       {"window.pad_end[1] is -1", [](auto& d) { d.window.pad_end[1] = -1; }},
       {"window.padding is SAME", [](auto& d) { d.window.padding = LW_PADDING_SAME_UPPER; }},
       {"output_padding[0] is 1", [](auto& d) { d.output_padding[0] = 1; }},
       {"weight_kernel_stride is 0", [](auto& d) { d.weight_input_stride = 1; }},
       {"weights is too large", [](auto& d) { d.input_channels = d.output_channels = kHuge; }},
       {"activation.kind is 99", [](auto& d) { d.activation.kind = 99; }, LW_UNSUPPORTED},
       {"alpha is 2, but this kind takes none",
        [](auto& d) {
          d.activation = {LW_ACTIVATION_SILU, 2, 0};
        }},
       {"window.kernel[2] is 3, but window.rank is 2", [](auto& d) { d.window.kernel[2] = 3; }},
       {"memory is null", [](auto& d) { d.memory_size = 128; }},
       {"activation.alpha is 2",
        [](auto& d) {
          d.activation = {LW_ACTIVATION_CLAMP, 2, 1};
        }},
       {"algorithm is 9", [](auto& d) { d.algorithm = 9; }, LW_UNSUPPORTED},
       {"LW_CONV_WINOGRAD", [](auto& d) { d.algorithm = LW_CONV_WINOGRAD, d.groups = 2; },
        LW_UNSUPPORTED},
       {"memory is not aligned", [&](auto& d) { d.memory = &memory[4]; }},
       {"memory_size is 128", [&](auto& d) { d.memory = memory.data(), d.memory_size = 128; },
        LW_BUFFER_TOO_SMALL}});
}

TEST(Arguments, OfDenseLayersAndPools) {
  Random random(1);
  const LayerProblem dense(dense_case(1, 4, 6), random);
  expect_not_created<lw_dense_desc>(
      dense.dense_desc(), lw_dense_create,
      {{"weights is null", [](auto& d) { d.weights = nullptr; }},
       {"output_channels is -4", [](auto& d) { d.output_channels = -4; }},
       {"weight_input_stride is 0", [](auto& d) { d.weight_output_stride = 6; }}});
  const LayerProblem pool({.kind = LayerKind::kMaxPool, .axes = {{4, 2}}}, random);
  expect_not_created<lw_pool_desc>(
      pool.pool_desc(), lw_pool_create,
      {{"channels is 0", [](auto& d) { d.channels = 0; }},
       {"volume is 33554432", [](auto& d) { d.window.kernel[0] = 1 << 25; }},
       {"kind is 2", [](auto& d) { d.kind = 2; }, LW_UNSUPPORTED},
       {"window.kernel[0] is 0", [](auto& d) { d.window.kernel[0] = 0; }}});
}

TEST(Arguments, OfAContextAndALayoutChange) {
  Tensor output(6);
  expect_refused<lw_context_desc>(
      make<lw_context_desc>(),
      {{"isa is \"avx9\"", [](auto& d) { d.isa = "avx9"; }},
       {"threads is -1", [](auto& d) { d.threads = -1; }},
       {"flags is 0x80", [](auto& d) { d.flags = 128; }, LW_UNSUPPORTED}},
      output, [](const lw_context_desc* desc) {
        lw_context* context = nullptr;
        const lw_status status = lw_context_create(desc, &context);
        lw_context_destroy(context);
        return status;
      });
  const Tensor input(6);
  expect_refused<lw_layout_desc>(
      {sizeof(lw_layout_desc), 1, 2, 3, input.data(), output.data(), 0},
      {{"pixel_stride is 1", [](auto& d) { d.pixel_stride = 1; }},
       {"input is too large", [](auto& d) { d.pixels = d.batch = kHuge; }},
       {"output overlaps input", [](auto& d) { d.input = d.output; }}},
      output, [](const lw_layout_desc* desc) { return lw_to_channels_last(nullptr, desc); });
}

TEST(Arguments, ALongerDescriptorWorksUnlessItSetsLaterFields) {
  struct {
    lw_matmul_desc known;
    int64_t later;
  } desc{};
  desc.known.struct_size = sizeof desc;
  EXPECT_EQ(lw_matmul(nullptr, &desc.known), LW_OK);
  desc.later = 1;
  EXPECT_EQ(lw_matmul(nullptr, &desc.known), LW_UNSUPPORTED);
}

}  // namespace
}  // namespace lanewise::testing
