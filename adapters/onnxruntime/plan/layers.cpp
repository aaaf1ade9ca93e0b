// Steps that run a layer.
#include "adapters/onnxruntime/plan/layer_steps.h"

namespace lanewise::onnx {

LayerSteps::LayerSteps(Planner& planner, const Layer& layer, const View& input)
    : planner_(planner) {
  const lw_layer_info info = layer.info();
  const int64_t rank = input.rank();
  if (info.rank == 0 ? rank < 1 : rank != info.rank + 2)
    throw std::invalid_argument("its input is " + to_text(input.sizes) +
                                ", with the wrong number of axes");
  const int64_t channel_axis = info.rank == 0 ? rank - 1 : 1;
  if (input.sizes[channel_axis] != info.input_channels) {
    throw std::invalid_argument("its input is " + to_text(input.sizes) + ", but it takes " +
                                std::to_string(info.input_channels) + " channels");
  }
  order_ = with_innermost(rank, channel_axis);
  input_ = planner.as_rows(input, order_);
  run_.batch = element_count(std::span(input.sizes).first(channel_axis));
  run_.input_stride = stride_of(input_);
  std::copy_n(input.sizes.end() - info.rank, info.rank, run_.input_size);
  const lw_plan plan = layer.plan(run_, planner.context());
  planner.reserve_workspace(plan.workspace_size);
  sizes_ = input.sizes;
  sizes_[channel_axis] = info.output_channels;
  std::copy_n(plan.output_size, info.rank, sizes_.end() - info.rank);
}

View LayerSteps::add(const Operation& operation, const Layer& layer) const {
  if (operation.ending.residual == kNone) return add(layer, place(operation), {});
  const View& given = planner_.view_of(operation.ending.residual);
  const Sizes sizes = broadcast_sizes(sizes_, given.sizes);
  if (sizes != sizes_) {
    const int64_t rank = std::ssize(sizes);
    const int64_t channel_axis = order_.back() + rank - std::ssize(sizes_);
    View output = planner_.place(operation.output, sizes, with_innermost(rank, channel_axis));
    add_broadcast(layer, output, given.broadcast(sizes));
    return output;
  }
  // Adding in place keeps one tensor fewer in the cache.
  const View residual = planner_.as_rows(given.broadcast(sizes), order_);
  const bool is_in_place = planner_.can_overwrite(residual) && residual.buffer != input_.buffer &&
                           !planner_.seats().of_part.contains(operation.output);
  return add(layer, is_in_place ? residual : place(operation), residual);
}

View LayerSteps::add(const Layer& layer, const View& output, const View& residual) const {
  add_step(output, residual, {}, [&layer](const Frame&) { return &layer; });
  return output;
}

// The residual is the larger, which the declared shapes did not show. The activation is packed into
// the layer, so it runs again for each slice.
void LayerSteps::add_broadcast(const Layer& layer, const View& output, const View& residual) const {
  if (output.rank() > std::ssize(sizes_)) {
    for (int64_t i = 0; i < output.sizes[0]; ++i)
      add_broadcast(layer, output.at(0, i), residual.at(0, i));
    return;
  }
  const int64_t axis = std::ranges::mismatch(sizes_, output.sizes).in1 - sizes_.begin();
  if (axis == output.rank())
    return planner_.copy(
        add(layer, planner_.temporary(sizes_, order_), planner_.as_rows(residual, order_)), output);
  for (int64_t i = 0; i < output.sizes[axis]; ++i)
    add_broadcast(layer, output.sliced(axis, i, 1), residual.sliced(axis, i, 1));
}

View plan(Planner& planner, const Operation& operation, const Dense& dense) {
  if (!operation.layer) throw std::logic_error("a dense layer was not packed");
  const View input = planner.input(operation, 0);
  require(!dense.is_gemm || input.rank() <= 2, "its input has too many axes");
  return plan_layer(planner, operation, *operation.layer, input);
}

View plan(Planner& planner, const Operation& operation, const Columns& columns) {
  const View whole = planner.input(operation, 0);
  return whole.sliced(whole.rank() - 1, columns.first, columns.count);
}

}  // namespace lanewise::onnx
