#include "adapters/onnxruntime/operators/layer.h"

#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// A layer and its input, with all that follows from their sizes.
class LayerCall {
 public:
  LayerCall(Run& run, const Layer& layer, const Tensor& input) : run_(run), layer_(layer) {
    const lw_layer_info info = layer.info();
    const int64_t rank = input.rank();
    if (info.rank == 0 ? rank < 1 : rank != info.rank + 2)
      reject("its input is " + to_text(input.sizes) + ", with the wrong number of axes");
    const int64_t channel_axis = info.rank == 0 ? rank - 1 : 1;
    if (input.sizes[channel_axis] != info.input_channels) {
      reject("its input is " + to_text(input.sizes) + ", but it takes " +
             std::to_string(info.input_channels) + " channels");
    }
    order = with_innermost(rank, channel_axis);
    input_ = as_rows(run, input, order);
    desc_.batch = element_count(std::span(input.sizes).first(channel_axis));
    desc_.flags = run.program().has_cold_weights ? LW_RUN_COLD_WEIGHTS : 0;
    desc_.input = input_.data;
    desc_.input_stride = stride_of(input_);
    sizes = input.sizes.with(channel_axis, info.output_channels);
    if (info.rank == 0) return;
    std::copy_n(input.sizes.end() - info.rank, info.rank, desc_.input_size);
    std::copy_n(layer.plan(desc_, run.context()).output_size, info.rank, sizes.end() - info.rank);
  }

  Tensor temporary() const { return run_.temporary(Type::kFloat, sizes, order); }

  Tensor into(const Tensor& output, const Tensor& residual = {}) const {
    if (output.count() == 0) return output;
    lw_run_desc desc = desc_;
    desc.output = output.data;
    desc.output_stride = stride_of(output);
    desc.residual = residual.data;
    if (residual.is_present()) desc.residual_stride = stride_of(residual);
    run_.with_workspace(
        desc, [&] { return lw_layer_run(run_.context().get(), layer_.get(), &desc); },
        [&] { return layer_.plan(desc, run_.context()); });
    return output;
  }

  // The residual is the larger, which the declared shapes did not show. The activation is packed
  // into the layer, so it runs again for each slice.
  void into_slices(const Tensor& output, const Tensor& residual) const {
    if (output.rank() > sizes.size()) {
      for (int64_t i = 0; i < output.sizes[0]; ++i) into_slices(output.at(0, i), residual.at(0, i));
      return;
    }
    const int64_t axis = std::ranges::mismatch(sizes, output.sizes).in1 - sizes.begin();
    if (axis == output.rank())
      return copy(run_, into(temporary(), as_rows(run_, residual, order)), output);
    for (int64_t i = 0; i < output.sizes[axis]; ++i)
      into_slices(output.sliced(axis, i, 1), residual.sliced(axis, i, 1));
  }

  Sizes sizes;
  Order order;

 private:
  int64_t stride_of(const Tensor& tensor) const { return tensor.row_stride(order).value_or(0); }

  Run& run_;
  const Layer& layer_;
  Tensor input_;
  lw_run_desc desc_ = make<lw_run_desc>();
};

}  // namespace

const Layer* packed_layer(const Site& site) {
  const int64_t index = site.node.integer("layer", kNone);
  return index >= 0 && index < std::ssize(site.graph.layers) ? site.graph.layers[index].get()
                                                             : nullptr;
}

Tensor run_layer(Run& run, const Layer& layer, const Tensor& input, bool is_final) {
  const LayerCall call(run, layer, input);
  return call.into(is_final ? run.place(call.sizes, call.order) : call.temporary());
}

void run_with_residual(Run& run, const Layer& layer, const Tensor& input, bool has_activation) {
  if (!run.has(kResidual)) return run.give(run_layer(run, layer, input));
  const LayerCall call(run, layer, input);
  const bool is_spare = run.can_overwrite(kResidual);
  const Tensor given = run.floats(kResidual);
  if (given.sizes == call.sizes ||
      (has_activation && broadcast_sizes(call.sizes, given.sizes) == call.sizes)) {
    const Tensor residual = as_rows(run, given.broadcast(call.sizes), call.order);
    // Adding in place keeps one tensor fewer in the cache.
    return run.give(call.into(is_spare ? residual : run.place(call.sizes, call.order), residual));
  }
  const Sizes sizes = broadcast_sizes(call.sizes, given.sizes);
  const Tensor output = run.place(
      sizes, with_innermost(sizes.size(), call.order.back() + sizes.size() - call.sizes.size()));
  if (has_activation) {
    call.into_slices(output, given.broadcast(sizes));
  } else {
    evaluate(run, {call.into(call.temporary()), given}, {step(LW_STEP_ADD, 0, 1)}, output);
  }
  run.give(output);
}

Term by_channel(int64_t kind, const std::vector<Term>& operands) {
  const Term result = apply(kind, operands);
  result.site->last_added().attributes["by_channel"] = int64_t{1};
  return result;
}

}  // namespace lanewise::onnx
