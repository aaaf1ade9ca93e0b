#include <cstring>

#include "api/checked_tensor.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "api/quantization.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/quantized/byte_jobs.h"

namespace lw {
namespace {

constexpr Types kBytes{1 << LW_TYPE_U8 | 1 << LW_TYPE_S8, "LW_TYPE_U8 or LW_TYPE_S8"};

lw_status run(const lw_context& context, const char* operation, const Job& job, const Tensor& a,
              const Tensor& b, const Tensor& output) {
  return execute_call(context, job, {}, [&] {
    Call call = describe_call(operation, a.view(), output.view());
    if (b.is_present) call.inputs[1] = b.view();
    return call;
  });
}

}  // namespace
}  // namespace lw

lw_status lw_binary_bytes(const lw_context* context, const lw_binary_bytes_desc* given) {
  using namespace lw;
  Entry<lw_binary_bytes_desc> entry;
  LW_TRY(entry.read(context, "desc", given));
  lw_binary_bytes_desc desc = *given;
  LW_TRY(check_choice("kind", desc.kind, LW_BINARY_DIVIDE, "LW_BINARY_"));
  if (desc.kind == LW_BINARY_DIVIDE)
    return fail(LW_UNSUPPORTED, "kind is LW_BINARY_DIVIDE, which bytes lack");
  LW_REQUIRE(desc.reserved == 0, "reserved is %d; it must be 0", desc.reserved);
  LW_TRY(check_clamp(desc.activation));
  Tensor a("a");
  Tensor b("b");
  Tensor output("output");
  LW_TRY(a.read(desc.a, kBytes));
  LW_TRY(b.read(desc.b, kBytes));
  LW_TRY(output.read(desc.output, kBytes));
  LW_TRY(read_encoding_of("a_encoding", a.type, desc.a_encoding));
  LW_TRY(read_encoding_of("b_encoding", b.type, desc.b_encoding));
  LW_TRY(read_encoding_of("output_encoding", output.type, desc.output_encoding));
  LW_TRY(a.broadcast_to(output));
  LW_TRY(b.broadcast_to(output));
  LW_TRY(check_memory(output, {&a, &b}));
  return run(*context, std::array{"add", "subtract", "multiply"}[desc.kind],
             ByteBinaryJob(context->machine, loops_of(a, b, output), desc), a, b, output);
}

lw_status lw_lookup(const lw_context* context, const lw_lookup_desc* desc) {
  using namespace lw;
  Entry<lw_lookup_desc> entry;
  LW_TRY(entry.read(context, "desc", desc));
  Tensor input("input");
  Tensor output("output");
  const Tensor none("");
  LW_TRY(input.read(desc->input, kBytes));
  LW_TRY(output.read(desc->output, kBytes));
  LW_TRY(input.broadcast_to(output));
  LW_TRY(check_memory(output, {&input}));
  const Extent table("table", {desc->table, 1}, LW_TABLE_BYTES, {});
  LW_TRY(table.check_pointer());
  LW_TRY(output.extent().check_apart_from(table));
  return run(*context, "lookup", LookupJob(context->machine, loops_of(input, none, output), *desc),
             input, none, output);
}

lw_status lw_activation_table(const lw_context* context, lw_activation activation,
                              lw_encoding input, lw_encoding output, void* table) {
  using namespace lw;
  const Entry<> entry;
  LW_TRY(resolve(context));
  LW_TRY(check_activation(activation));
  LW_TRY(read_byte_encoding("input", input));
  LW_TRY(read_byte_encoding("output", output));
  LW_REQUIRE(table != nullptr, "table is null");
  const Kernels& kernels = context->machine.kernels;
  Epilogue epilogue;
  set_activation(activation, *kernels.activation, epilogue);
  std::memcpy(table, activation_table(kernels, epilogue, input, output).data(), LW_TABLE_BYTES);
  return LW_OK;
}
