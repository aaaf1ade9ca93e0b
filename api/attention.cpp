#include <cmath>
#include <numeric>

#include "api/checked_tensor.h"
#include "api/diagnostics/observed_call.h"
#include "api/diagnostics/text.h"
#include "api/entry.h"
#include "kernels/ops/tensor/attention_products.h"

namespace lw {
namespace {

// Scratch memory grows with a head's depth, and must not overflow.
constexpr Index kMaxDepth = Index{1} << 24;

lw_status check_same(const Tensor& tensor, const Tensor& model, int axis) {
  LW_REQUIRE(tensor.size[axis] == model.size[axis],
             "%s.size[%d] is %" PRId64 ", but %s.size[%d] is %" PRId64, tensor.name, axis,
             tensor.size[axis], model.name, axis, model.size[axis]);
  return LW_OK;
}

lw_status read_heads(const lw_tensor& given, Tensor& tensor) {
  LW_REQUIRE(given.rank == 4, "%s.rank is %d; it must be 4", tensor.name, given.rank);
  LW_TRY(tensor.read(given));
  return tensor.check_rows();
}

class Attention {
 public:
  lw_status read(const lw_context*& context, const lw_attention_desc*& desc) {
    LW_TRY(entry_.read(context, "desc", desc));
    LW_TRY(check_choice("causal", desc->causal, LW_CAUSAL_FIRST, "LW_CAUSAL_"));
    LW_TRY(check_choice("compute", desc->compute, LW_COMPUTE_INT16, "LW_COMPUTE_"));
    if (desc->compute == LW_COMPUTE_INT8)
      return fail(LW_UNSUPPORTED, "compute is INT8; attention takes F32 or INT16");
    LW_REQUIRE(std::isfinite(desc->scale), "scale is %g; it must be finite", double{desc->scale});
    LW_TRY(read_heads(desc->query, query_));
    LW_TRY(read_heads(desc->key, key_));
    LW_TRY(read_heads(desc->value, value_));
    LW_TRY(check_sizes());

    lw_tensor shape = query_;
    shape.size[3] = key_.size[2];
    LW_TRY(mask_.read_rows_of(desc->mask, shape));
    shape.size[3] = value_.size[3];
    LW_TRY(output_.read_output(shape, desc->output, desc->output_stride));
    LW_TRY(output_.check_rows());

    resolved_ = *desc;
    resolved_.query = query_;
    resolved_.key = key_;
    resolved_.value = value_;
    resolved_.mask = mask_;
    std::ranges::copy(output_.stride, resolved_.output_stride);
    return LW_OK;
  }

  lw_status check_pointers() const {
    LW_TRY(check_memory(output_, {}, {&query_, &key_, &value_, &mask_}));
    if (output_.elements() == 0) return LW_OK;
    const Index batch = resolved_.key_counts == nullptr ? 0 : query_.size[0];
    const Extent counts("key_counts", {resolved_.key_counts, sizeof(int64_t)}, batch, {1, 0});
    LW_TRY(counts.check_pointer());
    LW_TRY(output_.extent().check_apart_from(counts));
    for (Index i = 0; i < batch; ++i)
      LW_TRY(check_entry("key_counts", resolved_.key_counts, i, 0, key_.size[2]));
    if (resolved_.workspace == nullptr) return LW_OK;
    for (const Tensor* tensor : {&query_, &key_, &value_, &mask_, &output_})
      LW_TRY(tensor->extent().check_apart_from_workspace(resolved_.workspace,
                                                         resolved_.workspace_size));
    return counts.check_apart_from_workspace(resolved_.workspace, resolved_.workspace_size);
  }

  Call describe() const {
    Call call = describe_call("attention", query_.view(), output_.view());
    call.inputs = {query_.view(), key_.view(), value_.view(), mask_.view()};
    call.inputs[3].is_examined = false;
    Index keys = key_.size[2];
    if (const int64_t* counts = resolved_.key_counts; counts != nullptr && output_.elements() > 0) {
      // Work and traffic are those of the mean count.
      keys = std::reduce(counts, counts + key_.size[0]) / key_.size[0];
      for (const int i : {1, 2}) {
        call.inputs[i].sizes[2] = keys;
        call.inputs[i].is_examined = false;
      }
    }
    Text(call.shape)
        .add("%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " keys %" PRId64 "%s", query_.size[0],
             query_.size[1], query_.size[2], query_.size[3], key_.size[2],
             resolved_.causal == LW_CAUSAL_NONE ? "" : " causal");
    call.flops =
        2 * static_cast<double>(query_.elements() + output_.elements()) * static_cast<double>(keys);
    return call;
  }

  template <class Visit>
  auto with_job(const lw_context& context, Visit visit) const {
    return with_attention_job(context.machine, resolved_, visit);
  }

 private:
  lw_status check_sizes() const {
    for (const int axis : {0, 3}) LW_TRY(check_same(key_, query_, axis));
    for (const int axis : {0, 1, 2}) LW_TRY(check_same(value_, key_, axis));
    LW_TRY(check_entry("query.size", query_.size, 3, 1, kMaxDepth));
    LW_TRY(check_entry("value.size", value_.size, 3, 0, kMaxDepth));
    LW_REQUIRE(key_.size[1] == 0 ? query_.size[1] == 0 : query_.size[1] % key_.size[1] == 0,
               "key.size[1] is %" PRId64 ", which does not divide the query's %" PRId64 " heads",
               key_.size[1], query_.size[1]);
    return LW_OK;
  }

  Entry<lw_attention_desc> entry_;
  Tensor query_{"query"}, key_{"key"}, value_{"value"}, mask_{"mask"}, output_{"output"};
  lw_attention_desc resolved_;
};

}  // namespace
}  // namespace lw

lw_status lw_attention(const lw_context* context, const lw_attention_desc* desc) {
  using namespace lw;
  Attention attention;
  LW_TRY(attention.read(context, desc));
  LW_TRY(attention.check_pointers());
  return attention.with_job(*context, [&](const Job& job) {
    return execute_call(*context, job, {desc->workspace, desc->workspace_size},
                        [&] { return attention.describe(); });
  });
}

lw_status lw_attention_plan(const lw_context* context, const lw_attention_desc* desc,
                            lw_plan* plan) {
  using namespace lw;
  Result<lw_plan> result;
  LW_TRY(result.open("plan", plan));
  Attention attention;
  LW_TRY(attention.read(context, desc));
  attention.with_job(*context, [&](const Job& job) { describe(job, *result); });
  return result.commit();
}
