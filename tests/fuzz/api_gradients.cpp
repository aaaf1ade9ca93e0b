// Backward passes of any description.
#include "reference/gradient_problem.h"
#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {

using namespace reference;

void fuzz_gradients(Fields& fields) {
  LayerCase shape{.kind = static_cast<LayerKind>(1 + fields.choice(4)),
                  .batch = fields.size(0, 9),
                  .groups = fields.size(1, 20)};
  for (int64_t* channels : {&shape.input_channels, &shape.output_channels}) {
    const int64_t each = shape.is_pool() ? 1 : fields.size(1, 40);
    *channels = static_cast<int64_t>(static_cast<uint64_t>(shape.groups) * each);
  }
  shape.axes.resize(1 + fields.choice(3));
  for (AxisCase& axis : shape.axes) axis = fields.axis(shape.is_transposed());
  shape.algorithm = shape.is_pool() ? 0 : fields.size(0, 2);
  shape.ceil_mode = shape.is_pool() && fields.flag();
  shape.counts_padding = shape.is_pool() && fields.flag();

  // A pool is planned as a convolution, whose sizes are within one of its own.
  auto conv = make<lw_conv_desc>();
  conv.input_channels = shape.input_channels;
  conv.output_channels = shape.output_channels;
  conv.groups = shape.groups;
  conv.window = shape.window();
  conv.transposed = shape.is_transposed() ? 1 : 0;
  conv.algorithm = shape.algorithm;
  auto desc = make<lw_gradient_desc>();
  desc.batch = shape.batch;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    desc.input_size[i] = shape.axes[i].input;
    conv.output_padding[i] = shape.axes[i].output_padding;
  }
  const Context context = fields.context();
  auto plan = make<lw_plan>();
  if (!is_accepted(lw_conv_gradients_plan(context.get(), &conv, &desc, &plan))) return;

  // The reference takes no defaults.
  const auto has_default = [](const AxisCase& axis) { return axis.stride * axis.dilation == 0; };
  if (shape.groups == 0 || std::ranges::any_of(shape.axes, has_default)) return;
  auto work = static_cast<double>(std::max<int64_t>(shape.batch, 1)) *
              static_cast<double>(shape.weight_count() + shape.groups);
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    work *= static_cast<double>(std::max(shape.axes[i].input, plan.output_size[i])) *
            static_cast<double>(shape.is_pool() ? shape.axes[i].kernel : 1);
  }
  if (work > (shape.is_pool() ? 3e4 : 1e6)) return;
  Random random(1);
  const GradientProblem problem(shape, random);
  Tensor output = problem.initial_output();
  std::vector<std::byte> workspace(plan.workspace_size);
  problem.run(context, output.data(), workspace);
  const std::string error = Verdict(problem, 12).find_error(output, 10 * leeway_of(plan));
  demand(error.empty(), problem.describe() + ": " + error);
}

}  // namespace lanewise::fuzz
