#include "adapters/onnxruntime/operators/layer.h"

#include <cmath>

#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Whether a layer had better fetch its weights, and the next one's, as if no cache had them.
bool has_cold_weights(const Program& program, int64_t rows) {
  // What one core can reach of L3, even where the whole is larger.
  constexpr size_t kMostCachedBytes = size_t{32} << 20;
  // A few rows are multiplied so fast that they wait even for L3.
  constexpr size_t kMostNearBytes = size_t{2} << 20;
  constexpr int64_t kFewRows = 256;
  const bool is_quick = rows > 1 && rows <= kFewRows;
  return program.weight_bytes > (is_quick ? kMostNearBytes : kMostCachedBytes);
}

// A layer, or a chain of them, and its input, with all that follows from their sizes.
class LayerCall {
 public:
  LayerCall(Run& run, const Layer& layer, const Tensor& input)
      : LayerCall(run, std::array{&layer}, input) {}

  LayerCall(Run& run, std::span<const Layer* const> layers, const Tensor& input)
      : run_(run), layer_(*layers.front()), count_(std::ssize(layers)) {
    std::ranges::transform(layers, layers_.begin(), &Layer::get);
    const lw_layer_info info = layer_.info();
    const lw_layer_info last = count_ == 1 ? info : layers.back()->info();
    const int64_t rank = input.rank();
    if (info.rank == 0 ? rank < 1 : rank != info.rank + 2)
      reject("its input is " + to_text(input.sizes) + ", with the wrong number of axes");
    const int64_t channel_axis = info.rank == 0 ? rank - 1 : 1;
    if (input.sizes[channel_axis] != info.input_channels) {
      reject("its input is " + to_text(input.sizes) + ", but it takes " +
             std::to_string(info.input_channels) + " channels");
    }
    type = static_cast<Type>(last.output.type);
    order = with_innermost(rank, channel_axis);
    input_ = as_rows(run, input, order);
    desc_.batch = element_count(std::span(input.sizes).first(channel_axis));
    desc_.flags =
        has_cold_weights(run.program(), input.count() / std::max<int64_t>(info.input_channels, 1))
            ? LW_RUN_COLD_WEIGHTS
            : 0;
    desc_.input = input_.data;
    desc_.input_stride = stride_of(input_);
    sizes = input.sizes.with(channel_axis, last.output_channels);
    if (info.rank == 0) return;
    std::copy_n(input.sizes.end() - info.rank, info.rank, desc_.input_size);
    std::copy_n(plan(desc_).output_size, info.rank, sizes.end() - info.rank);
  }

  Tensor temporary() const { return run_.temporary(type, sizes, order); }
  Tensor place() const { return run_.place(sizes, order, type); }

  // Takes the input's encoding from the operation's inputs, if it has it there. False if its scale
  // is NaN.
  bool read_encoding() {
    if (!run_.has(kInputScale) && !run_.has(kInputZeroPoint)) return true;
    encoding_ = layer_.info().input;
    if (run_.has(kInputZeroPoint)) encoding_.zero_point = zero_point_at(run_, kInputZeroPoint);
    if (const Tensor scale = run_.floats(kInputScale); scale.is_present()) {
      require(scale.count() == 1, "its input's scale is not one number");
      encoding_.scale = *scale.floats();
    }
    if (std::isnan(encoding_.scale)) return false;
    desc_.input_encoding = &encoding_;
    return true;
  }

  Tensor into(const Tensor& output, const Tensor& residual = {}) const {
    if (output.count() == 0) return output;
    lw_run_desc desc = desc_;
    desc.output = output.data;
    desc.output_stride = stride_of(output);
    desc.residual = residual.data;
    if (residual.is_present()) desc.residual_stride = stride_of(residual);
    const auto call = [&] {
      const lw_context* context = run_.context().get();
      return count_ == 1 ? lw_layer_run(context, layers_[0], &desc)
                         : lw_chain_run(context, layers_.data(), count_, &desc);
    };
    run_.with_workspace(desc, call, [&] { return plan(desc); });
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
  Type type;

 private:
  int64_t stride_of(const Tensor& tensor) const { return tensor.row_stride(order).value_or(0); }

  lw_plan plan(const lw_run_desc& desc) const {
    if (count_ == 1) return layer_.plan(desc, run_.context());
    auto result = make<lw_plan>();
    check(lw_chain_plan(run_.context().get(), layers_.data(), count_, &desc, &result));
    return result;
  }

  Run& run_;
  const Layer& layer_;  // The first.
  std::array<const lw_layer*, LW_MAX_CHAIN_LAYERS> layers_ = {};
  int64_t count_;
  Tensor input_;
  lw_encoding encoding_ = {};
  lw_run_desc desc_ = make<lw_run_desc>();
};

}  // namespace

std::vector<Term> layer_inputs(const Term& x, const std::vector<Term>& weights) {
  std::vector<Term> inputs{x};
  inputs.resize(kWeights);
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  return inputs;
}

Term add_integer_layer(Site& site, const char* type, Attributes attributes) {
  const float one = 1;
  const auto encoding =
      constant_encoding(site.graph, site.value(0).type,
                        site.graph.add_constant(Type::kFloat, {}, &one), site.node.input(2));
  std::vector<Term> inputs = layer_inputs(site.input(0), {site.input(1), Term(), site.optional(3)});
  if (!encoding) inputs[kInputZeroPoint] = site.input(2);
  attributes["is_coded"] = int64_t{1};
  const Term sums = site.add(type, inputs, std::move(attributes), Type::kInt32);
  Node& layer = site.last_added();
  layer.set_encoding(
      kInput, encoding.value_or(lw_encoding{static_cast<int32_t>(site.value(0).type), 0, 1}));
  layer.set_encoding(kOutput, {LW_TYPE_S32, 0, 0});
  refuse_unless(sums_fit_int32(site.graph, layer),
                "its sums have so many terms that they could overflow");
  return sums;
}

bool sums_fit_int32(const Graph& graph, const Node& layer) {
  const Value& codes = graph.values[layer.inputs[kWeights]];
  const int64_t outputs =
      layer.type == kDense ? layer.integer("N") : describe_conv(layer).output_channels;
  bool is_symmetric = codes.type == Type::kInt8;
  if (const ValueId id = layer.input(kZeroPoints); is_symmetric && id != kNone)
    is_symmetric =
        std::ranges::count(graph.values[id].elements<int8_t>(), 0) == graph.values[id].count();
  return codes.count() / outputs <=
         (is_symmetric ? LW_MAX_INT8_DEPTH : LW_MAX_INT8_DEPTH_WITH_WEIGHT_ZERO_POINTS);
}

Tensor layer_input(Run& run, const Layer& layer) {
  const int32_t type = layer.info().input.type;
  return type == LW_TYPE_F32 ? run.floats(0) : bytes_at(run, 0, type);
}

const Layer* packed_layer(const Graph& graph, const Node& node) {
  const int64_t index = node.integer("layer", kNone);
  return index >= 0 && index < std::ssize(graph.layers) ? graph.layers[index].get() : nullptr;
}

Tensor run_layer(Run& run, const Layer& layer, const Tensor& input, bool is_final) {
  const LayerCall call(run, layer, input);
  return call.into(is_final ? call.place() : call.temporary());
}

void run_with_residual(Run& run, const Layer& layer, const Tensor& input, bool has_activation) {
  LayerCall call(run, layer, input);
  if (!call.read_encoding()) {
    const Sizes sizes =
        run.has(kResidual) ? broadcast_sizes(call.sizes, run.input(kResidual).sizes) : call.sizes;
    const Tensor output = run.temporary(call.type, sizes);
    copy(run, Tensor::of(NAN), output);
    return run.give(output);
  }
  if (!run.has(kResidual)) return run.give(call.into(call.place()));
  require(call.type == Type::kFloat, "only a layer of floats takes a residual");
  const bool is_spare = run.can_overwrite(kResidual);
  const Tensor given = run.floats(kResidual);
  if (given.sizes == call.sizes ||
      (has_activation && broadcast_sizes(call.sizes, given.sizes) == call.sizes)) {
    const Tensor residual = as_rows(run, given.broadcast(call.sizes), call.order);
    // Adding in place keeps one tensor fewer in the cache.
    return run.give(call.into(is_spare ? residual : call.place(), residual));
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

void run_chain(Run& run, std::span<const Layer* const> layers) {
  const Tensor input = layer_input(run, *layers.front());
  if (input.count() == 0) return run.fall_back();
  LayerCall call(run, layers, input);
  if (!call.read_encoding()) return run.fall_back();
  if (!run.has(kResidual)) return run.give(call.into(call.place()));
  const Tensor residual = run.floats(kResidual);
  if (call.type != Type::kFloat || residual.sizes != call.sizes) return run.fall_back();
  run.give(call.into(call.place(), as_rows(run, residual, call.order)));
}

Term by_channel(int64_t kind, const std::vector<Term>& operands) {
  const Term result = apply(kind, operands);
  result.site->last_added().attributes["by_channel"] = int64_t{1};
  return result;
}

}  // namespace lanewise::onnx
