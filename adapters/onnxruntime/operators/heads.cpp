#include "adapters/onnxruntime/operators/heads.h"

#include <cmath>

#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// How many neighbouring heads are really one.
int64_t sharing(const Tensor& heads) {
  if (heads.repeats > 1) return heads.repeated_axis == 1 ? heads.repeats : 1;
  return heads.strides[1] == 0 ? std::max<int64_t>(heads.sizes[1], 1) : 1;
}

// With one head for each `shared`.
Tensor for_library(Run& run, Tensor heads, int64_t shared) {
  if (shared > 1) {
    heads.sizes[1] /= shared;
    heads.repeats = 1;
  }
  if (heads.repeats > 1) heads = copied(run, heads, row_major(4));
  return with_plain_rows(run, as_type(run, heads, Type::kFloat));
}

bool shares_keys_across_batch(const Heads& heads) {
  const auto is_shared = [&](const Tensor& tensor) {
    return tensor.strides[0] == 0 && tensor.repeats == 1 &&
           tensor.sizes.before(2) == heads.query.sizes.before(2);
  };
  // Heads that share them too may be the larger group.
  return is_shared(heads.key) && is_shared(heads.value) && heads.key_counts.empty() &&
         heads.mask.rank() <= 4 && heads.query.sizes[0] > sharing(heads.key);
}

}  // namespace

void Heads::add_mask(Run& run, const Tensor& addend) {
  if (!addend.is_present()) return;
  mask = mask.is_present() ? evaluated(run, {mask, addend}, {step(LW_STEP_ADD, 0, 1)}) : addend;
}

void Heads::hide_later_keys(Run& run, int64_t offset) {
  if (offset == 0) {
    causal = LW_CAUSAL_FIRST;
  } else if (offset + queries() <= keys()) {
    causal = LW_CAUSAL_LAST;
    key_counts = Sizes(query.sizes[0], offset + queries());
  } else {
    hide_keys_after(run, range(run, offset, queries()));
  }
}

void Heads::hide_keys_after(Run& run, const Tensor& lasts) {
  const Tensor is_seen = evaluated(run, {range(run, 0, keys()), lasts.unsqueezed(1)},
                                   {step(LW_STEP_LESS_EQUAL, 0, 1)});
  add_mask(run, additive_mask(run, is_seen, -INFINITY));
}

void Heads::attend(Run& run, const Tensor& output) const {
  if (output.count() == 0) return;
  if (shares_keys_across_batch(*this)) {
    // The library reads keys once for a group of heads, so the batch takes their place.
    const auto turned = [](const Tensor& tensor) {
      return tensor.is_present() ? tensor.with_rank(4).transposed({1, 0, 2, 3}) : tensor;
    };
    const Heads groups{turned(query),
                       turned(key.sliced(0, 0, 1)),
                       turned(value.sliced(0, 0, 1)),
                       scale,
                       turned(mask),
                       {},
                       causal};
    return groups.attend(run, turned(output));
  }
  const int64_t shared = sharing(key) == sharing(value) ? sharing(key) : 1;
  const Tensor plain_query = for_library(run, query, 1);
  const Tensor plain_key = for_library(run, key, shared);
  const Tensor plain_value = for_library(run, value, shared);
  Tensor plain_mask;
  if (mask.is_present())
    plain_mask = with_plain_rows(
        run, as_type(run, mask, Type::kFloat).broadcast(broadcast_sizes(mask.sizes, {keys()})));
  auto desc = output.written_by<lw_attention_desc>();
  desc.query = plain_query.as_input();
  desc.key = plain_key.as_input();
  desc.value = plain_value.as_input();
  desc.mask = plain_mask.as_input();
  desc.key_counts = key_counts.empty() ? nullptr : key_counts.begin();
  desc.causal = causal;
  desc.scale = scale;
  desc.compute = run.program().graph.is_int16 ? LW_COMPUTE_INT16 : LW_COMPUTE_F32;
  run.with_workspace(
      desc, [&] { return lw_attention(run.context().get(), &desc); },
      [&] { return plan(desc, run.context()); });
}

void Heads::give_joined(Run& run) const {
  const Sizes sizes = output_sizes();
  const Tensor output = run.place({sizes[0], sizes[2], sizes[1] * sizes[3]}, row_major(3));
  if (output.count() > 0) attend(run, split_heads(run, output, sizes[1]));
  run.give(output);
}

Tensor split_heads(Run& run, const Tensor& tensor, int64_t heads) {
  if (tensor.rank() != 3 || heads <= 0 || tensor.sizes[2] % heads != 0)
    reject(to_text(tensor.sizes) + " does not split into " + std::to_string(heads) + " heads");
  return as_reshaped(run, tensor,
                     {tensor.sizes[0], tensor.sizes[1], heads, tensor.sizes[2] / heads})
      .transposed({0, 2, 1, 3});
}

Tensor additive_mask(Run& run, const Tensor& keeps, float otherwise) {
  return evaluated(run, {keeps.distinct()},
                   {constant(0), constant(otherwise), step(LW_STEP_SELECT, 0, 1, 2)});
}

void extend_cache(Run& run, const Tensor& past, const Tensor& fresh, const Tensor& whole) {
  const int64_t length = whole.sizes[2] - fresh.sizes[2];
  if (past.is_present()) {
    if (past.sizes != fresh.sizes.with(2, length))
      reject("its past is " + to_text(past.sizes) + ", which does not fit " + to_text(fresh.sizes));
    copy(run, past, whole.sliced(2, 0, length));
  }
  copy(run, fresh, whole.sliced(2, length, fresh.sizes[2]));
}

Tensor extended_cache(Run& run, size_t past, const Tensor& fresh, size_t output) {
  if (!run.has(past)) {
    run.give(fresh, output);
    return fresh;
  }
  const Tensor& earlier = run.input(past);
  require(earlier.rank() == 4, "its past does not have 4 axes");
  Tensor whole = run.place(fresh.sizes.with(2, earlier.sizes[2] + fresh.sizes[2]), row_major(4),
                           earlier.type, output);
  extend_cache(run, earlier, fresh, whole);
  run.give(whole, output);
  return whole;
}

}  // namespace lanewise::onnx
