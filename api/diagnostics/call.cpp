#include "api/diagnostics/call.h"

#include <cinttypes>

#include "api/diagnostics/text.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/weight_formats.h"

namespace lw {
namespace {

double real(Index value) { return static_cast<double>(value); }

double bytes_in(const TensorView& tensor) {
  double bytes = tensor.name == nullptr ? 0 : real(tensor.element_size());
  for (int i = 0; i < tensor.rank; ++i) {
    // A broadcast axis reads the same bytes again.
    if (tensor.strides[i] != 0 || tensor.sizes[i] == 0) bytes *= real(tensor.sizes[i]);
  }
  return bytes;
}

void add_sizes(const TensorView& tensor, Text& text) {
  for (int i = 0; i < tensor.rank; ++i) text.add("%s%" PRId64, i == 0 ? "" : "x", tensor.sizes[i]);
}

// Such as " s2x1"; nothing if every axis has the usual value.
void add_field(const LayerRun& run, const char* label, Index WindowAxis::*field, Index usual,
               Text& text) {
  const std::span axes = std::span(run.axes).last(run.layer.rank);
  if (std::ranges::all_of(axes, [&](const Axis& axis) { return axis.*field == usual; })) return;
  for (const Axis& axis : axes)
    text.add("%s%" PRId64, &axis == axes.data() ? label : "x", axis.*field);
}

TensorView view_pixels(const LayerRun& run, const char* name, const void* data, int32_t type,
                       Index Axis::*size, Index stride, Index channels) {
  TensorView view{name, data, type};
  view.then(run.batch, 0);
  for (const Axis& axis : std::span(run.axes).last(run.layer.rank)) view.then(axis.*size, 0);
  for (int i = view.rank - 1; i >= 0; --i) {
    view.strides[i] = stride;
    stride = product(stride, view.sizes[i]);
  }
  return view.then(channels, 1);
}

TensorView view_weights(const BackwardPass& pass, const char* name, const void* data) {
  const Layer& layer = pass.forward.layer;
  const LayerSource& weights = pass.weights;
  TensorView view{name, data};
  if (layer.is_transposed != 0) {
    view.then(layer.input_channels, weights.input_stride)
        .then(layer.group_outputs(), weights.output_stride);
  } else {
    view.then(layer.output_channels, weights.output_stride)
        .then(layer.group_inputs(), weights.input_stride);
  }
  for (int i = kAxes - layer.rank; i < kAxes; ++i)
    view.then(layer.axes[i].kernel, weights.kernel_stride[i]);
  return view;
}

}  // namespace

Index TensorView::rows() const {
  Index count = name == nullptr || row_length() == 0 ? 0 : 1;
  for (int i = 0; i + 1 < rank; ++i) count = product(count, sizes[i]);
  return count;
}

Index TensorView::row_offset(Index row) const {
  Index offset = 0;
  for (int i = rank - 2; i >= 0; row /= sizes[i--]) offset += row % sizes[i] * strides[i];
  return offset;
}

double Call::bytes() const {
  double total = other_bytes + (layer == nullptr ? 0 : real(layer->size));
  for (const TensorView& input : inputs) total += bytes_in(input);
  return total + bytes_in(output) + bytes_in(by_product);
}

Call describe_call(const LayerRun& run) {
  const Layer& layer = run.layer;
  Call call{layer.operation(), &layer};
  call.inputs[0] = view_pixels(run, "input", run.input, layer.input.type, &Axis::input,
                               run.input_stride, layer.input_channels);
  const auto like_output = [&](const char* name, const void* data, Index stride) {
    return view_pixels(run, name, data, layer.output.type, &Axis::output, stride,
                       layer.output_channels);
  };
  call.output = like_output("output", run.output, run.output_stride);
  if (run.residual != nullptr)
    call.inputs[1] = like_output("residual", run.residual, run.epilogue.residual_stride);

  const double taps =
      real(run.axes[0].kernel) * real(run.axes[1].kernel) * real(run.axes[2].kernel);
  const Index pixels = layer.is_transposed != 0 ? run.input_pixels() : run.output_pixels();
  call.flops = (layer.is_pool() ? 1 : 2) * taps * real(layer.group_inputs()) *
               real(layer.output_channels) * real(pixels);

  Text text(call.shape);
  add_sizes(call.inputs[0], text);
  add_sizes(call.output, text.add(" > "));
  add_field(run, " k", &Axis::kernel, 0, text);
  add_field(run, " s", &Axis::stride, 1, text);
  add_field(run, " d", &Axis::dilation, 1, text);
  if (layer.groups > 1 && !layer.is_pool()) text.add(" g%" PRId64, layer.groups);
  if (layer.is_compressed()) text.add(" %s", format_of(layer)->name);
  return call;
}

Call describe_call(std::span<const LayerRun> chain) {
  Call call = describe_call(chain.back());
  call.operation = "chain";
  call.inputs[0] = describe_call(chain.front()).inputs[0];
  Text text(call.shape);
  add_sizes(call.inputs[0], text);
  for (const LayerRun& run : chain) {
    const Call own = describe_call(run);
    add_sizes(own.output, text.add(" > "));
    if (&run == &chain.back()) break;
    call.flops += own.flops;
    call.other_bytes += real(run.layer.size);
  }
  return call;
}

Call describe_call(const BackwardPass& pass, Gradient gradient) {
  const LayerRun& run = pass.forward;
  const Layer& layer = run.layer;
  Call call = describe_call(run);
  call.layer = nullptr;
  call.label = pass.name();
  call.inputs[1] = view_pixels(run, "output_gradient", pass.output_gradient.start, LW_TYPE_F32,
                               &Axis::output, pass.output_gradient.stride, layer.output_channels);
  const TensorView bias =
      TensorView{"bias_gradient", pass.bias_gradient}.then(layer.output_channels, 1);
  if (gradient == Gradient::kWeights) {
    call.operation = "weight_gradient";
    call.output = view_weights(pass, "weight_gradient", pass.weight_gradient);
    if (pass.bias_gradient != nullptr && layer.is_transposed == 0) call.by_product = bias;
    return call;
  }
  if (layer.algorithm != Algorithm::kMaxPool) call.inputs[0] = {};
  if (gradient == Gradient::kBias) {
    call.operation = "bias_gradient";
    call.output = bias;
    call.flops = real(run.output_pixels()) * real(layer.output_channels);
    return call;
  }
  call.operation = layer.is_pool() ? "pool_gradient" : "input_gradient";
  call.output = view_pixels(run, "input_gradient", pass.input_gradient.start, LW_TYPE_F32,
                            &Axis::input, pass.input_gradient.stride, layer.input_channels);
  if (!layer.is_pool()) call.inputs[0] = view_weights(pass, "weights", pass.weights.weights);
  return call;
}

Call describe_call(const lw_matmul_desc& desc, const ProductShape& shape,
                   const std::array<Index, 3>& strides) {
  const auto view = [&](const char* name, const void* data, const lw_encoding& encoding,
                        Index BatchAxis::*step, Index rows, Index columns, Index stride,
                        bool is_transposed) {
    TensorView tensor{name, data, encoding.type};
    for (int i = 0; i < desc.batch_rank; ++i)
      tensor.then(shape.batch[i].count, shape.batch[i].*step);
    return tensor.then(rows, is_transposed ? 1 : stride).then(columns, is_transposed ? stride : 1);
  };
  Call call{"matmul"};
  call.inputs[0] = view("a", desc.a, desc.a_encoding, &BatchAxis::a, desc.m, desc.k, strides[0],
                        desc.transpose_a != 0);
  call.inputs[1] = view("b", desc.b, desc.b_encoding, &BatchAxis::b, desc.k, desc.n, strides[1],
                        desc.transpose_b != 0);
  call.output =
      view("c", desc.c, desc.c_encoding, &BatchAxis::c, desc.m, desc.n, strides[2], false);
  if (!is_zero(desc.beta)) (call.inputs[2] = call.output).name = "c_before";

  Text text(call.shape);
  add_sizes(call.inputs[0], text);
  add_sizes(call.inputs[1], text.add("%s @ ", desc.transpose_a != 0 ? "T" : ""));
  text.add("%s%s", desc.transpose_b != 0 ? "T" : "", is_byte(desc.a_encoding) ? " int8" : "");
  if (shape.is_empty() || (desc.alpha != nullptr && is_zero(*desc.alpha))) {
    call.inputs[0] = call.inputs[1] = {};  // They are not read.
  } else {
    call.flops = 2 * real(shape.matrices()) * real(desc.m) * real(desc.n) * real(desc.k);
  }
  return call;
}

Call describe_call(const char* operation, const TensorView& input, const TensorView& output) {
  Call call{operation};
  call.inputs[0] = input;
  call.output = output;
  Text text(call.shape);
  add_sizes(input, text);
  return call;
}

}  // namespace lw
