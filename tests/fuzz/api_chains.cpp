// Chains of small convolutions and pools, on inputs of any size.
#include <cstring>

#include "dispatch/context.h"
#include "reference/layer_problem.h"
#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {
namespace {

using namespace reference;

constexpr int64_t kMostChannels = 20;
constexpr double kMostPixels = 1500;

// The layers' own fields have another target, so these are all valid.
LayerCase draw_follower(Fields& fields, int64_t rank, int64_t channels) {
  const int64_t kind = fields.choice(4);
  LayerCase shape{.kind = kind == 3 ? LayerKind::kMaxPool : LayerKind::kConv,
                  .batch = 0,
                  .input_channels = channels,
                  .output_channels = kind < 2 ? 1 + fields.choice(kMostChannels) : channels,
                  .groups = kind < 2 ? 1 : channels};
  if (kind == 2 && channels <= kMostChannels) shape.output_channels *= 1 + fields.choice(4);
  shape.ceil_mode = shape.is_pool() && fields.flag();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t kernel = 1 + fields.choice(rank == 3 ? 2 : 5);
    shape.axes.push_back({1, kernel, 1 + fields.choice(3), 1 + fields.choice(2),
                          fields.choice(kernel), fields.choice(kernel)});
  }
  return shape;
}

double pixels_of(int64_t batch, std::span<const int64_t> size) {
  auto pixels = static_cast<double>(std::max<int64_t>(batch, 1));
  for (const int64_t side : size) pixels *= static_cast<double>(side);
  return pixels;
}

// False if a tensor on the way would be too large.
bool run_one_by_one(std::span<const LayerProblem> problems, lw_run_desc run, const Context& context,
                    Tensor& tensor) {
  for (const LayerProblem& problem : problems) {
    const lw_plan plan = problem.layer().plan(run, context);
    const double pixels = pixels_of(run.batch, {plan.output_size, problem.shape.axes.size()});
    if (pixels > 4 * kMostPixels) return false;
    Tensor output(run.batch == 0 ? 0 : std::lround(pixels) * problem.shape.output_channels);
    run.input = tensor.data();
    problem.layer().run(with_memory(run, output.data(), {}), context);
    tensor = std::move(output);
    std::ranges::copy(plan.output_size, run.input_size);
  }
  return true;
}

}  // namespace

void fuzz_chain(Fields& fields) {
  Random random(1);
  const int64_t rank = 1 + fields.choice(3);
  std::vector<LayerProblem> problems;
  std::vector<const lw_layer*> layers;
  problems.reserve(LW_MAX_CHAIN_LAYERS);
  int64_t channels = 1 + fields.choice(kMostChannels);
  for (int64_t left = 1 + fields.choice(LW_MAX_CHAIN_LAYERS); left > 0; --left) {
    problems.emplace_back(draw_follower(fields, rank, channels), random);
    layers.push_back(problems.back().layer().get());
    channels = problems.back().shape.output_channels;
  }
  const Chain chain(layers);
  const Context context = fields.context();
  // Only a small cache cuts such small tensors into bands.
  context.get()->machine.caches = {8192, int64_t{2048} << fields.choice(8)};
  auto run = make<lw_run_desc>();
  run.batch = fields.size(0, 3);
  for (int64_t axis = 0; axis < rank; ++axis) run.input_size[axis] = fields.size(1, 120 / rank);
  auto plan = make<lw_plan>();
  if (!is_accepted(lw_chain_plan(context.get(), chain.data(), chain.size(), &run, &plan))) return;
  const double pixels = pixels_of(run.batch, {run.input_size, static_cast<size_t>(rank)});
  if (pixels > kMostPixels) return;

  Tensor input(run.batch == 0 ? 0 : std::lround(pixels) * problems.front().shape.input_channels);
  random.fill(input);
  Tensor expected = input;
  if (!run_one_by_one(problems, run, context, expected)) return;
  Tensor output(expected.size());
  std::vector<std::byte> workspace(plan.workspace_size);
  run.input = input.data();
  chain.run(with_memory(run, output.data(), workspace), context);
  demand(output.empty() ||
             std::memcmp(output.data(), expected.data(), output.size() * sizeof(float)) == 0,
         "a chain differs from its layers");
}

}  // namespace lanewise::fuzz
