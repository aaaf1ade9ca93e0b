// The entry points over strided tensors that need no workspace.
#include <lanewise/layout.h>

#include <cmath>

#include "api/checked_tensor.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "kernels/ops/tensor/tensor_jobs.h"

namespace lw {
namespace {

// An input, perhaps another, and an output.
struct Operands {
  Tensor input{"input"};
  Tensor other{""};
  Tensor output{"output"};
  Tensor sum{"sum"};
  bool is_other_a_mask = false;

  template <class Desc>
  lw_status read(const Desc* desc) {
    LW_TRY(input.read(desc->input));
    return output.read_output(input, desc->output, desc->output_stride);
  }

  template <class Desc>
  lw_status read_rows(const Desc* desc) {
    LW_TRY(read(desc));
    LW_TRY(input.check_rows());
    return output.check_rows();
  }

  StridedLoops loops() const { return loops_of(input, other, output); }

  lw_status run(const lw_context& context, const char* operation, const Job& job) const {
    return execute_call(context, job, {}, [&] {
      Call call = describe_call(operation, input.view(), output.view());
      call.inputs[1] = other.view();
      call.inputs[1].is_examined = !is_other_a_mask;
      call.by_product = sum.view();
      return call;
    });
  }
};

// The sizes to which both broadcast, if they do.
lw_tensor common_shape(const Tensor& a, const Tensor& b) {
  const auto [low, high] = a.rank < b.rank ? std::pair{&a, &b} : std::pair{&b, &a};
  lw_tensor shape = *high;
  for (Index i = 0; i < low->rank; ++i) {
    int64_t& size = shape.size[high->rank - low->rank + i];
    if (size == 1) size = low->size[i];
  }
  return shape;
}

lw_status convert_layout(const lw_context* context, const lw_layout_desc* desc, bool to_last) {
  Entry<lw_layout_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  LW_TRY(check_range("batch", desc->batch, 0));
  LW_TRY(check_range("channels", desc->channels, 0));
  LW_TRY(check_range("pixels", desc->pixels, 0));
  Index stride = 0;
  LW_TRY(resolve_stride("pixel_stride", desc->pixel_stride, desc->channels, stride));
  LW_REQUIRE(product(desc->batch, desc->pixels, desc->channels) <= kMaxElements,
             "input is too large: its sizes overflow");
  const Index image = desc->batch > 1 ? product(desc->pixels, stride) : 0;
  LW_REQUIRE(image <= kMaxElements,
             "pixels and pixel_stride are too large: their product overflows");

  // Indexed as the input is, so that a finite check names its elements in the caller's terms.
  const float* input = desc->input;
  const lw_tensor first{input, 3, LW_TYPE_F32, {desc->batch, desc->channels, desc->pixels}, {}};
  const lw_tensor last{
      input, 3, LW_TYPE_F32, {desc->batch, desc->pixels, desc->channels}, {image, stride, 1}};
  const std::array<int64_t, 3> output_stride =
      to_last ? std::array<int64_t, 3>{image, 1, stride}
              : std::array<int64_t, 3>{product(desc->channels, desc->pixels), 1, desc->pixels};
  float* output = desc->output;
  Operands operands;
  LW_TRY(operands.input.read(to_last ? first : last));
  LW_TRY(operands.output.read_output(operands.input, output, output_stride.data()));
  LW_TRY(check_memory(operands.output, {}, {&operands.input}));
  return operands.run(*context, to_last ? "to_channels_last" : "to_channels_first",
                      CopyJob(context->machine, operands.loops(), input, output));
}

}  // namespace
}  // namespace lw

lw_status lw_to_channels_last(const lw_context* context, const lw_layout_desc* desc) {
  return lw::convert_layout(context, desc, true);
}

lw_status lw_to_channels_first(const lw_context* context, const lw_layout_desc* desc) {
  return lw::convert_layout(context, desc, false);
}

lw_status lw_copy(const lw_context* context, const lw_copy_desc* desc) {
  using namespace lw;
  Entry<lw_copy_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  Operands operands;
  LW_TRY(operands.read(desc));
  LW_TRY(check_memory(operands.output, {}, {&operands.input}));
  return operands.run(
      *context, "copy",
      CopyJob(context->machine, operands.loops(), floats_of(desc->input), desc->output));
}

lw_status lw_binary(const lw_context* context, const lw_binary_desc* desc) {
  using namespace lw;
  Entry<lw_binary_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  LW_TRY(check_choice("kind", desc->kind, LW_BINARY_DIVIDE, "LW_BINARY_"));
  Operands operands{Tensor("a"), Tensor("b")};
  LW_TRY(check_activation(desc->activation));
  Tensor& a = operands.input;
  Tensor& b = operands.other;
  Tensor& output = operands.output;
  LW_TRY(a.read(desc->a));
  LW_TRY(b.read(desc->b));
  const lw_tensor shape = common_shape(a, b);
  LW_TRY(a.broadcast_to(shape));
  LW_TRY(b.broadcast_to(shape));
  LW_TRY(output.read_output(shape, desc->output, desc->output_stride));
  LW_TRY(check_memory(output, {&a, &b}));
  return operands.run(*context, std::array{"add", "subtract", "multiply", "divide"}[desc->kind],
                      BinaryJob(context->machine, operands.loops(), *desc));
}

lw_status lw_scale_shift(const lw_context* context, const lw_scale_shift_desc* desc) {
  using namespace lw;
  Entry<lw_scale_shift_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  Operands operands;
  LW_TRY(operands.read_rows(desc));
  LW_TRY(check_activation(desc->activation));
  const Tensor scale = by_column("scale", desc->scale, operands.input);
  const Tensor bias = by_column("bias", desc->bias, operands.input);
  LW_TRY(check_memory(operands.output, {&operands.input}, {&scale, &bias}));
  return operands.run(*context, "scale_shift",
                      ScaleShiftJob(context->machine, operands.loops(), *desc));
}

lw_status lw_softmax(const lw_context* context, const lw_softmax_desc* desc) {
  using namespace lw;
  Entry<lw_softmax_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  Operands operands{.other = Tensor("mask"), .is_other_a_mask = true};
  LW_TRY(operands.read_rows(desc));
  LW_TRY(operands.other.read_rows_of(desc->mask, operands.input));
  LW_REQUIRE(std::isfinite(desc->scale), "scale is %g; it must be finite", double{desc->scale});
  LW_TRY(check_memory(operands.output, {&operands.input}, {&operands.other}));
  return operands.run(*context, "softmax", SoftmaxJob(context->machine, operands.loops(), *desc));
}

lw_status lw_norm(const lw_context* context, const lw_norm_desc* desc) {
  using namespace lw;
  Entry<lw_norm_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  Operands operands{.other = Tensor("residual")};
  const Tensor& input = operands.input;
  Tensor& residual = operands.other;
  const Tensor& output = operands.output;
  LW_TRY(operands.read_rows(desc));
  LW_TRY(residual.read_rows_of(desc->residual, input));
  LW_TRY(check_choice("kind", desc->kind, LW_NORM_RMS, "LW_NORM_"));
  LW_REQUIRE(std::isfinite(desc->epsilon) && desc->epsilon >= 0,
             "epsilon is %g; it must be finite, and not negative", double{desc->epsilon});
  const Tensor scale = by_column("scale", desc->scale, input);
  const Tensor bias = by_column("bias", desc->bias, input);
  LW_TRY(check_memory(output, {&input, &residual}, {&scale, &bias}));
  if (desc->sum != nullptr) {
    LW_REQUIRE(residual.is_present, "sum is set, but there is no residual");
    Tensor& sum = operands.sum;
    LW_TRY(sum.read_output(input, desc->sum, desc->output_stride));
    LW_TRY(check_memory(sum, {&input, &residual}, {&scale, &bias, &output}));
  }
  return operands.run(*context, desc->kind == LW_NORM_RMS ? "rms_norm" : "layer_norm",
                      NormJob(context->machine, operands.loops(), *desc));
}
