#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "api/extent.h"
#include "api/quantization.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/gradient/activation_gradient_job.h"
#include "kernels/ops/tensor/streaming_jobs.h"

namespace lw {
namespace {

lw_status check_tensors(const Extent& input, const Extent& output, bool is_in_place) {
  for (const Extent* tensor : {&input, &output}) {
    LW_TRY(tensor->check_size());
    LW_TRY(tensor->check_pointer());
  }
  return is_in_place ? LW_OK : output.check_apart_from(input);
}

lw_status convert_type(const lw_context* context, lw_encoding encoding, bool is_input_f32,
                       Index count, const void* input, void* output) {
  const Entry<> entry;
  LW_TRY(resolve(context));
  LW_TRY(read_byte_encoding("encoding", encoding));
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
  const Entry<> entry;
  LW_TRY(resolve(context));
  LW_TRY(check_activation(activation));
  LW_TRY(check_range("count", count, 0));
  LW_TRY(
      check_tensors({"input", input, count, {}}, {"output", output, count, {}}, input == output));
  Epilogue epilogue;
  set_activation(activation, *context->machine.kernels.activation, epilogue);
  return execute_call(*context, ActivateJob(context->machine, epilogue, count, input, output), {},
                      [&] {
                        return describe_call("activate", TensorView{"input", input}.then(count, 1),
                                             TensorView{"output", output}.then(count, 1));
                      });
}

lw_status lw_activation_gradient(const lw_context* context, lw_activation activation, int64_t count,
                                 const float* input, const float* output_gradient,
                                 float* input_gradient) {
  using namespace lw;
  const Entry<> entry;
  LW_TRY(resolve(context));
  LW_TRY(check_activation(activation));
  LW_TRY(check_range("count", count, 0));
  const Extent result("input_gradient", input_gradient, count, {});
  LW_TRY(check_tensors({"input", input, count, {}}, result, input == input_gradient));
  LW_TRY(check_tensors({"output_gradient", output_gradient, count, {}}, result,
                       output_gradient == input_gradient));
  const ActivationGradientJob job(context->machine, activation, count, input, output_gradient,
                                  input_gradient);
  return execute_call(*context, job, {}, [&] {
    Call call = describe_call("activate_gradient", TensorView{"input", input}.then(count, 1),
                              TensorView{"input_gradient", input_gradient}.then(count, 1));
    call.inputs[1] = TensorView{"output_gradient", output_gradient}.then(count, 1);
    return call;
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

lw_status lw_choose_encoding(const lw_context* context, int64_t count, const float* input,
                             lw_encoding* encoding) {
  using namespace lw;
  const Entry<> entry;
  LW_TRY(resolve(context));
  LW_REQUIRE(encoding != nullptr, "encoding is null");
  LW_TRY(check_range("count", count, 0));
  const Extent floats("input", input, count, {});
  LW_TRY(check_tensors(floats, floats, true));
  const RangeJob job(context->machine, count, input);
  LW_TRY(execute_call(*context, job, {}, [&] {
    return describe_call("choose_encoding", TensorView{"input", input}.then(count, 1),
                         TensorView{"encoding", encoding, LW_TYPE_U8}.then(sizeof *encoding, 1));
  }));
  const std::optional<lw_encoding> chosen = job.encoding();
  LW_REQUIRE(chosen, "input holds a NaN or an infinity, which no encoding spans");
  *encoding = *chosen;
  return LW_OK;
}
