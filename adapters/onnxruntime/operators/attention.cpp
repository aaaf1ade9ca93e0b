// Attention as ONNX has it: spelt out in products and a softmax, or as one node.
#include <cmath>

#include "adapters/onnxruntime/operators/heads.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// What a pattern found. Keys come transposed. Where the condition is `fills_where`, a score is
// `fill`.
struct SpeltOut {
  enum { kQuery, kKey, kValue, kMask, kCondition, kQueryScale, kKeyScale };

  float given_scale;
  float fill;
  bool fills_where;
  int64_t axis;  // Of its softmax.
  int64_t least_rank;

  // Nothing if the shapes or the scales do not suit one call.
  std::optional<Heads> heads_of(Run& run, int64_t& rank) const {
    const Tensor& query = run.input(kQuery);
    const Tensor& turned = run.view(kKey);
    const Tensor& value = run.view(kValue);
    if (std::min({query.rank(), turned.rank(), value.rank()}) < 2) return std::nullopt;
    const auto batch_of = [](const Tensor& tensor) {
      return tensor.sizes.before(tensor.rank() - 2);
    };
    Sizes scores = broadcast_sizes(batch_of(query), batch_of(turned))
                       .then({query.sizes[query.rank() - 2], turned.sizes.back()});
    if (least_rank > scores.size()) return std::nullopt;
    float scale = given_scale;
    for (const size_t input : {kQueryScale, kKeyScale}) {
      const Tensor factor = run.floats(input);
      if (factor.count() != 1 || factor.rank() > scores.size()) return std::nullopt;
      if (factor.is_present()) scale *= *factor.floats();
    }
    for (const size_t input : {kMask, kCondition}) {
      if (run.has(input)) scores = broadcast_sizes(scores, run.input(input).sizes);
    }
    if (axis != -1 && axis != scores.size() - 1) return std::nullopt;
    scores = broadcast_sizes(scores, batch_of(value).then({1, 1}));
    rank = scores.size();
    const int64_t depth = query.sizes.back();
    if (rank > 4 || depth == 0 || !std::isnormal(scale)) return std::nullopt;
    require(
        turned.sizes[turned.rank() - 2] == depth && value.sizes[value.rank() - 2] == scores.back(),
        "the sizes of its queries, keys and values do not agree");
    scores.insert(scores.begin(), 4 - rank, 1);
    const Sizes heads = scores.before(2);
    return Heads{query.broadcast(heads.then({scores[2], depth})),
                 turned.swapped().broadcast(heads.then({scores[3], depth})),
                 value.broadcast(heads.then({scores[3], value.sizes.back()})), scale};
  }

  void operator()(Run& run) const {
    int64_t rank = 0;
    std::optional<Heads> heads = heads_of(run, rank);
    // A few queries would not repay turning keys that are stored transposed.
    constexpr int64_t kFewQueries = 4;
    if (!heads || (heads->key.strides[3] > 1 && heads->queries() <= kFewQueries &&
                   !run.program().graph.is_int16))
      return run.fall_back();
    if (run.has(kCondition)) {
      heads->mask = evaluated(run, {run.input(kCondition).distinct()},
                              {constant(fills_where ? fill : 0), constant(fills_where ? 0 : fill),
                               step(LW_STEP_SELECT, 0, 1, 2)});
    }
    heads->add_mask(run, run.floats(kMask));
    // With each query's heads side by side, the transposition that follows is free.
    const Tensor output = run.temporary(Type::kFloat, heads->output_sizes(), {0, 2, 1, 3});
    heads->attend(run, output);
    run.give(as_reshaped(run, output, output.sizes.from(4 - rank)));
  }
};

void spelt_out(Site& site) {
  const Node& node = site.node;
  site.require_reals(3, 4);
  site.run(SpeltOut{node.attribute("scale", 1.0F), node.attribute("fill", 0.0F),
                    site.flag("fills_where"), node.integer("axis"), node.integer("least_rank")});
}

// One that is shorter than the keys hides the rest.
Tensor read_mask(Run& run, const Tensor& given, int64_t keys) {
  require(given.rank() > 0, "its mask has no axes");
  const int64_t length = given.sizes.back();
  Tensor mask = given.type == Type::kBool ? additive_mask(run, given, -INFINITY) : given;
  if (length >= keys) return mask;
  const int64_t last = mask.rank() - 1;
  Tensor padded = run.temporary(Type::kFloat, mask.sizes.with(last, keys));
  copy(run, mask, padded.sliced(last, 0, length));
  copy(run, Tensor::of(-INFINITY), padded.sliced(last, length, keys - length));
  return padded;
}

void attention(Site& site) {
  enum { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };
  const Node& node = site.node;
  site.require_reals(3, 3);
  site.require_at_most(7, 3);
  const bool is_causal = site.flag("is_causal");
  refuse_unless(node.attribute("softcap", 0.0F) == 0, "it has a softcap");
  refuse_unless(
      node.integer("left_window_size", -1) < 0 && node.integer("right_window_size", -1) < 0,
      "it has a window");
  refuse_unless(!site.has(kKeyCounts) || !(is_causal || site.has(kPastKey)),
                "its nonpad_kv_seqlen comes with is_causal or a past");
  refuse_unless(
      !site.has(kMask) || site.value(kMask).type == Type::kBool || is_real(site.value(kMask).type),
      "its mask holds integers");
  refuse_unless(!node.attributes.contains("scale") || std::isnormal(node.attribute("scale", 0.0F)),
                "its scale is 0");
  site.run([is_causal, scale = node.attribute("scale", 0.0F),
            query_heads = node.integer("q_num_heads"),
            key_heads = node.integer("kv_num_heads")](Run& run) {
    const bool is_joined = run.view(kQuery).rank() == 3;
    const auto heads_of = [&](size_t input, int64_t count) {
      Tensor heads = is_joined ? split_heads(run, run.input(input), count) : run.view(input);
      require(heads.rank() == 4, "an input does not have 3 or 4 axes");
      return heads;
    };
    const Tensor fresh_keys = heads_of(kKey, key_heads);
    Heads heads{heads_of(kQuery, query_heads), extended_cache(run, kPastKey, fresh_keys, 1),
                extended_cache(run, kPastValue, heads_of(kValue, key_heads), 2), scale};
    if (run.has(kMask)) heads.mask = read_mask(run, run.input(kMask), heads.keys());
    heads.key_counts = run.integers(kKeyCounts);
    require(!run.has(kKeyCounts) || heads.key_counts.size() == heads.query.sizes[0],
            "its nonpad_kv_seqlen does not fit its batch");
    if (is_causal) heads.hide_later_keys(run, heads.keys() - fresh_keys.sizes[2]);
    if (is_joined) return heads.give_joined(run);
    const Tensor output = run.temporary(Type::kFloat, heads.output_sizes(), {0, 2, 1, 3});
    heads.attend(run, output);
    run.give(output);
  });
}

constexpr Operator kOperators[] = {
    {"Attention", 25, Work::kHeavy, attention},
    {kAttention, 1, Work::kHeavy, spelt_out},
};

}  // namespace

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace lanewise::onnx
