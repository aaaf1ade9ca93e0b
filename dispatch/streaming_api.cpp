#include <lanewise/layout.h>

#include "dispatch/checks.h"
#include "dispatch/extent.h"
#include "dispatch/quantization.h"
#include "dispatch/watch/watch.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/streaming_jobs.h"

namespace lw {
namespace {

lw_status check_tensors(const Extent& input, const Extent& output, bool is_in_place) {
  for (const Extent* tensor : {&input, &output}) {
    LW_TRY(tensor->check_size());
    LW_TRY(tensor->check_pointer());
  }
  return is_in_place ? LW_OK : output.check_apart_from(input);
}

lw_status convert_layout(const lw_context* context, const lw_layout_desc* desc, bool to_last) {
  LW_TRY(check_descriptor("desc", desc));
  LW_TRY(resolve(context));
  LW_TRY(check_range("batch", desc->batch, 0));
  LW_TRY(check_range("channels", desc->channels, 0));
  LW_TRY(check_range("pixels", desc->pixels, 0));
  Index pixel_stride = 0;
  LW_TRY(resolve_stride("pixel_stride", desc->pixel_stride, desc->channels, pixel_stride));

  const Transposition work{.matrices = desc->batch,
                           .rows = to_last ? desc->channels : desc->pixels,
                           .columns = to_last ? desc->pixels : desc->channels,
                           .source = static_cast<const float*>(desc->input),
                           .source_stride = to_last ? desc->pixels : pixel_stride,
                           .target = static_cast<float*>(desc->output),
                           .target_stride = to_last ? pixel_stride : desc->pixels};
  LW_TRY(check_tensors(
      {"input", work.source, work.columns, {product(work.matrices, work.rows), work.source_stride}},
      {"output",
       work.target,
       work.rows,
       {product(work.matrices, work.columns), work.target_stride}},
      false));
  return execute_call(*context, TransposeJob(context->machine, work), {}, [&] {
    const auto view = [&](const char* name, const float* data, Index rows, Index columns,
                          Index stride) {
      return TensorView{name, data}
          .then(work.matrices, product(rows, stride))
          .then(rows, stride)
          .then(columns, 1);
    };
    return describe_call(to_last ? "to_channels_last" : "to_channels_first",
                         view("input", work.source, work.rows, work.columns, work.source_stride),
                         view("output", work.target, work.columns, work.rows, work.target_stride));
  });
}

lw_status convert_type(const lw_context* context, const lw_encoding& given, bool is_input_f32,
                       Index count, const void* input, void* output) {
  LW_TRY(resolve(context));
  lw_encoding encoding;
  LW_TRY(read_encoding("encoding", given, encoding));
  LW_REQUIRE(is_byte(encoding), "encoding.type is %d; it must be LW_TYPE_U8 or LW_TYPE_S8",
             encoding.type);
  LW_TRY(check_range("count", count, 0));
  LW_TRY(check_tensors({"input", {input, is_input_f32 ? kFloatBytes : 1}, count, {}},
                       {"output", {output, is_input_f32 ? 1 : kFloatBytes}, count, {}}, false));
  const QuantizeJob job(context->machine, encoding, is_input_f32, count, input, output);
  return execute_call(*context, job, {}, [&] {
    return describe_call(
        job.kernel(),
        TensorView{"input", input, is_input_f32 ? LW_TYPE_F32 : encoding.type}.then(count, 1),
        TensorView{"output", output, is_input_f32 ? encoding.type : LW_TYPE_F32}.then(count, 1));
  });
}

}  // namespace
}  // namespace lw

lw_status lw_activate(const lw_context* context, lw_activation activation, int64_t count,
                      const float* input, float* output) {
  using namespace lw;
  LW_TRY(resolve(context));
  LW_TRY(check_activation(activation));
  LW_TRY(check_range("count", count, 0));
  LW_TRY(
      check_tensors({"input", input, count, {}}, {"output", output, count, {}}, input == output));
  Epilogue epilogue;
  set_activation(activation, *context->machine.kernels.elementwise, epilogue);
  return execute_call(*context, ActivateJob(context->machine, epilogue, count, input, output), {},
                      [&] {
                        return describe_call("activate", TensorView{"input", input}.then(count, 1),
                                             TensorView{"output", output}.then(count, 1));
                      });
}

lw_status lw_quantize(const lw_context* context, lw_encoding encoding, int64_t count,
                      const float* input, void* output) {
  return lw::convert_type(context, encoding, true, count, input, output);
}

lw_status lw_dequantize(const lw_context* context, lw_encoding encoding, int64_t count,
                        const void* input, float* output) {
  return lw::convert_type(context, encoding, false, count, input, output);
}

lw_status lw_to_channels_last(const lw_context* context, const lw_layout_desc* desc) {
  return lw::convert_layout(context, desc, true);
}

lw_status lw_to_channels_first(const lw_context* context, const lw_layout_desc* desc) {
  return lw::convert_layout(context, desc, false);
}
