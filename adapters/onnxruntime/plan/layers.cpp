// Steps that run a layer.
#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

// A layer over one input, with channels innermost in every tensor.
class LayerSteps {
 public:
  LayerSteps(Planner& planner, const Layer& layer, const View& input) : planner_(planner) {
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

  View place(const Operation& operation) const {
    return planner_.place(operation.output, sizes_, order_);
  }

  // Runs the operation's own layer, with its residual.
  View add(const Operation& operation, const Layer& layer) const {
    if (operation.ending.residual == kNone) return add(layer, place(operation), {});
    const View& given = planner_.view_of(operation.ending.residual);
    const Sizes sizes = broadcast_sizes(sizes_, given.sizes);
    require(sizes.size() == sizes_.size(), "its residual has more axes than the model declares");
    if (sizes != sizes_) {
      View output = planner_.place(operation.output, sizes, order_);
      add_broadcast(layer, output, given.broadcast(sizes));
      return output;
    }
    // Adding in place keeps one tensor fewer in the cache.
    const View residual = planner_.as_rows(given.broadcast(sizes), order_);
    const bool is_in_place = planner_.can_overwrite(residual) && residual.buffer != input_.buffer &&
                             !planner_.seats().of_part.contains(operation.output);
    return add(layer, is_in_place ? residual : place(operation), residual);
  }

  // get_layer(frame) gives the layer in each run, and may read `parameters`.
  template <class GetLayer>
  void add_step(const View& output, const View& residual, const std::array<View, 2>& parameters,
                GetLayer get_layer) const {
    lw_run_desc sized = run_;
    sized.output_stride = stride_of(output);
    if (residual.is_present()) sized.residual_stride = stride_of(residual);
    planner_.add_step(output, {input_, residual, parameters[0], parameters[1]},
                      [=, input = input_](const Frame& frame) {
                        lw_run_desc run = sized;
                        run.input = frame.at(input);
                        run.output = frame.at(output);
                        run.residual = frame.at(residual);
                        frame.lend_workspace(run);
                        get_layer(frame)->run(run, frame.context);
                      });
  }

 private:
  int64_t stride_of(const View& view) const { return view.row_stride(order_).value_or(0); }

  View add(const Layer& layer, const View& output, const View& residual) const {
    add_step(output, residual, {}, [&layer](const Frame&) { return &layer; });
    return output;
  }

  // The residual is the larger, which dynamic shapes could not show. The activation is packed into
  // the layer, so it runs again for each slice.
  void add_broadcast(const Layer& layer, const View& output, const View& residual) const {
    const int64_t axis = std::ranges::mismatch(sizes_, output.sizes).in1 - sizes_.begin();
    if (axis == output.rank())
      return planner_.copy(
          add(layer, planner_.temporary(sizes_, order_), planner_.as_rows(residual, order_)),
          output);
    for (int64_t i = 0; i < output.sizes[axis]; ++i)
      add_broadcast(layer, output.sliced(axis, i, 1), residual.sliced(axis, i, 1));
  }

  Planner& planner_;
  Order order_;
  View input_;
  Sizes sizes_;
  lw_run_desc run_ = make<lw_run_desc>();
};

View plan_packed(Planner& planner, const Operation& operation, const Layer& layer) {
  return LayerSteps(planner, layer, planner.input(operation, 0)).add(operation, layer);
}

// The engine rounds a pool's size towards zero, so a window may overhang a small image. This clips
// such a window, and gives the output's sizes as far as is needed to tell whether it is empty.
Sizes clip_window(const Sizes& input, lw_pool_desc& desc) {
  Sizes output = input;
  lw_window& window = desc.window;
  for (int i = 0; desc.global == 0 && window.padding == LW_PADDING_EXPLICIT && i < window.rank;
       ++i) {
    const int64_t padded = input[i + 2] + window.pad_begin[i] + window.pad_end[i];
    const int64_t room = padded - (window.kernel[i] - 1) * window.dilation[i] - 1;
    const int64_t rounding = room > 0 && desc.ceil_mode != 0 ? window.stride[i] - 1 : 0;
    output[i + 2] = (room + rounding) / window.stride[i] + 1;
    if (room < 0 && output[i + 2] == 1) window.kernel[i] = (padded - 1) / window.dilation[i] + 1;
  }
  return output;
}

}  // namespace

View plan(Planner& planner, const Operation& operation, const Dense& /*dense*/) {
  if (!operation.layer) throw std::logic_error("a dense layer was not packed");
  return plan_packed(planner, operation, *operation.layer);
}

View plan(Planner& planner, const Operation& operation, const Pool& pool) {
  const View input = planner.input(operation, 0);
  lw_pool_desc desc = operation.complete(pool.desc);
  require(input.rank() == desc.window.rank + 2, "its input has the wrong number of axes");
  require(desc.channels <= 0 || desc.channels == input.sizes[1],
          "its input does not have the channels that the model declares");
  desc.channels = input.sizes[1];
  const Sizes sizes = clip_window(input.sizes, desc);
  if (input.count() > 0 && std::ranges::min(sizes) == 0)
    return planner.temporary(sizes, row_major(input.rank()));
  const View output = plan_packed(planner, operation, planner.make_pool(desc));
  return pool.keeps_axes ? output : planner.as_reshaped(output, {output.sizes[0], output.sizes[1]});
}

View plan(Planner& planner, const Operation& operation, const Conv& conv) {
  if (operation.layer) return plan_packed(planner, operation, *operation.layer);

  // The weights come with each run. Zeros stand in for them while planning.
  lw_conv_desc desc = conv.desc;
  const View given = planner.input(operation, 1);
  View bias = planner.input(operation, 2);
  require(given.count() == desc.input_channels / desc.groups * desc.output_channels *
                               element_count(std::span(desc.window.kernel, desc.window.rank)),
          "its weights do not have the shape that the model declares");
  require(!bias.is_present() || bias.count() == desc.output_channels,
          "its bias has the wrong size");
  const View weights = planner.as_dense(given, row_major(given.rank()));
  if (bias.is_present()) bias = planner.as_dense(bias, row_major(bias.rank()));
  const std::vector<float> zeros(weights.count());
  desc.weights = zeros.data();
  const LayerSteps steps(planner, Layer(desc), planner.input(operation, 0));
  View output = steps.place(operation);
  steps.add_step(output, {}, {weights, bias}, [=](const Frame& frame) {
    lw_conv_desc filled = desc;
    filled.weights = frame.at(weights);
    filled.bias = frame.at(bias);
    return std::make_optional<Layer>(filled);
  });
  return output;
}

}  // namespace lanewise::onnx
