// The attention nodes of the domain com.microsoft, which the engine's own tools write.
#include <cmath>

#include "adapters/onnxruntime/operators/heads.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// These nodes gain attributes without a new version, so a switch that is on must be a known one.
void refuse_other_switches(const Site& site, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : site.node.attributes) {
    if (site.node.integer(name) > 0 && std::ranges::count(known, name) == 0)
      throw Refusal("Lanewise lacks its " + name);
  }
}

// What Attention and MultiHeadAttention have in common.
struct Masking {
  explicit Masking(const Site& site)
      : heads(site.node.integer("num_heads")),
        scale(site.node.attribute("scale", 0.0F)),
        filter(site.node.attribute("mask_filter_value", -10000.0F)),
        is_causal(site.node.integer("unidirectional") == 1) {
    refuse_other_switches(site, {"num_heads", "unidirectional"});
  }

  // From each sequence's end, its ends and then its starts, or a flag for each key.
  Tensor padding_mask(Run& run, const Tensor& given, int64_t batch, int64_t keys) const {
    const int64_t zero = 0;
    if (given.rank() == 2 || given.rank() == 3) {
      const Tensor keeps = evaluated(run, {Tensor::of(zero), given}, {step(LW_STEP_LESS, 0, 1)});
      return additive_mask(run, keeps, filter).unsqueezed(1, 4 - given.rank());
    }
    require(given.sizes == Sizes{batch} || given.sizes == Sizes{2 * batch},
            "Lanewise lacks its form of mask");
    const Tensor bounds = given.unsqueezed(1, 3);
    const Tensor starts =
        given.count() == batch ? Tensor::of(zero) : bounds.sliced(0, batch, batch);
    const Tensor keeps = evaluated(
        run, {range(run, 0, keys), starts, bounds.sliced(0, 0, batch)},
        {step(LW_STEP_LESS_EQUAL, 1, 0), step(LW_STEP_LESS, 0, 2), step(LW_STEP_MULTIPLY, 3, 4)});
    return additive_mask(run, keeps, filter);
  }

  void attend(Run& run, Heads all, int64_t past, size_t padding, size_t bias) const {
    all.scale = scale;
    if (run.has(padding))
      all.mask = padding_mask(run, run.input(padding), all.query.sizes[0], all.keys());
    all.add_mask(run, run.floats(bias));
    if (is_causal && all.queries() > 1 && past + all.queries() < all.keys()) {
      // The engine never hides a key from the last query.
      const Tensor lasts = range(run, past, all.queries());
      copy(run, Tensor::of(all.keys()), lasts.at(0, all.queries() - 1));
      all.hide_keys_after(run, lasts);
    } else if (is_causal && all.queries() > 1) {
      all.hide_later_keys(run, past);
    }
    all.give_joined(run);
  }

  int64_t heads;
  float scale;
  float filter;
  bool is_causal;
};

// Its projection is a dense layer like any other.
void attention(Site& site) {
  site.require_at_most(6, 2);
  const Term product = site.add("MatMul", {site.real(0), site.real(1)});
  const std::vector<Term> results =
      site.add(kPackedAttention,
               {site.has(2) ? product + site.real(2) : product, site.optional(3), site.optional(4),
                site.optional(5)},
               site.node.attributes, {Type::kFloat, site.uses(1) ? Type::kFloat : Type::kOther});
  site.give(results[0]);
  if (site.uses(1)) site.give(results[1], 1);
}

// Queries, keys and values lie side by side. The cache is [2, batch, heads, tokens, depth].
void packed_attention(Site& site) {
  enum { kProjections, kPadding, kPast, kBias };
  site.run([masking = Masking(site), given = site.node.integers("qkv_hidden_sizes")](Run& run) {
    const Tensor all = run.floats(kProjections);
    require(all.rank() == 3, "its input does not have 3 axes");
    const Sizes widths = given.empty() ? Sizes(3, all.sizes[2] / 3) : given;
    require(widths.size() == 3 && std::ranges::min(widths) >= 0 &&
                std::ranges::max(widths) <= all.sizes[2] &&
                widths[0] + widths[1] + widths[2] == all.sizes[2],
            "its qkv_hidden_sizes do not fit its weights");
    const auto part = [&](int64_t first, int64_t which) {
      return split_heads(run, all.sliced(2, first, widths[which]), masking.heads);
    };
    Heads heads{part(0, 0), part(widths[0], 1), part(widths[0] + widths[1], 2)};
    const Tensor past = run.has(kPast) ? run.input(kPast) : Tensor{};
    require(!past.is_present() || (past.rank() == 5 && past.sizes[0] == 2),
            "its past has the wrong shape");
    const int64_t length = past.is_present() ? past.sizes[3] : 0;
    if (past.is_present() || run.wants(1)) {
      require(heads.key.sizes == heads.value.sizes, "its keys and values cannot share a cache");
      const Tensor present =
          run.place(Sizes{2}.then(heads.key.sizes.with(2, length + heads.keys())), row_major(5),
                    Type::kFloat, 1);
      for (const int64_t which : {0, 1}) {
        Tensor& fresh = which == 0 ? heads.key : heads.value;
        extend_cache(run, past.is_present() ? past.at(0, which) : past, fresh,
                     present.at(0, which));
        fresh = present.at(0, which);
      }
      run.give(present, 1);
    }
    masking.attend(run, heads, length, kPadding, kBias);
  });
}

void multi_head_attention(Site& site) {
  enum { kQuery, kKey, kValue, kProjectionBias, kPadding, kBias, kPastKey, kPastValue };
  site.require_reals(3, 4);
  site.require_at_most(8, 3);
  site.run([masking = Masking(site)](Run& run) {
    const Tensor biases = run.floats(kProjectionBias);
    int64_t first = 0;
    const auto heads_of = [&](size_t input) {
      Tensor all = run.floats(input);
      // Keys and values that are already heads have had their bias.
      if (input != kQuery && all.rank() == 4) return all;
      if (biases.is_present()) {
        require(all.rank() == 3 && biases.rank() == 1 && first + all.sizes[2] <= biases.count(),
                "its bias has the wrong size");
        all =
            evaluated(run, {all, biases.sliced(0, first, all.sizes[2])}, {step(LW_STEP_ADD, 0, 1)});
        first += all.sizes[2];
      }
      return split_heads(run, all, masking.heads);
    };
    const Tensor query = heads_of(kQuery);
    const Tensor fresh_keys = heads_of(kKey);
    const Heads heads{query, extended_cache(run, kPastKey, fresh_keys, 1),
                      extended_cache(run, kPastValue, heads_of(kValue), 2)};
    masking.attend(run, heads, heads.keys() - fresh_keys.sizes[2], kPadding, kBias);
  });
}

// Each sequence has a length of its own within a cache that may be longer. The caller may bind the
// past and the present to one array, and then only the fresh tokens are written.
struct GroupQuery {
  enum {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastKeys,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias
  };

  struct Lengths {
    int64_t total;  // Of the longest sequence, with its padding.
    Sizes counts;   // Of each one's keys.
    Sizes pasts;
  };

  int64_t query_heads, key_heads, window;
  float scale;
  bool rotates, is_interleaved;

  Heads read_heads(Run& run) const {
    const Tensor& first = run.input(kQuery);
    if (run.has(kKey)) {
      return {split_heads(run, first, query_heads), split_heads(run, run.input(kKey), key_heads),
              split_heads(run, run.input(kValue), key_heads), scale};
    }
    const Tensor all = split_heads(run, first, query_heads + 2 * key_heads);
    return {all.sliced(1, 0, query_heads), all.sliced(1, query_heads, key_heads),
            all.sliced(1, query_heads + key_heads, key_heads), scale};
  }

  static Lengths read_lengths(Run& run, int64_t batch, int64_t tokens) {
    const Sizes total = run.integers(kTotal);
    Lengths lengths{total.size() == 1 ? total[0] : -1, run.integers(kLastKeys), {}};
    require(lengths.total >= tokens && lengths.counts.size() == batch,
            "its lengths do not fit its input");
    for (int64_t& count : lengths.counts) {
      require(count >= 0 && count < INT32_MAX, "its seqlens_k is out of range");
      ++count;
      lengths.pasts.push_back(lengths.total == tokens ? 0 : count - tokens);
    }
    return lengths;
  }

  // [batch, tokens].
  static Tensor places_of_queries(Run& run, const Lengths& lengths, int64_t tokens) {
    const Tensor pasts =
        Tensor::dense(lengths.pasts.begin(), Type::kInt64, {lengths.pasts.size(), 1});
    return evaluated(run, {pasts, range(run, 0, tokens)}, {step(LW_STEP_ADD, 0, 1)}, Type::kInt64);
  }

  void turn(Run& run, Heads& heads, const Lengths& lengths) const {
    Tensor positions = run.has(kPositions) ? run.input(kPositions)
                                           : places_of_queries(run, lengths, heads.queries());
    // In a first prompt, the engine counts on from the first position.
    if (lengths.total == heads.queries() && positions.count() > 0) {
      const int64_t first = run.integers(kPositions, {0})[0];
      positions = range(run, first, heads.queries()).unsqueezed(0);
    }
    require(run.input(kCosines).rank() == 2 && run.input(kSines).rank() == 2,
            "its cosines and sines are not matrices");
    const Tensor cosines = taken(run, run.input(kCosines), 0, positions);
    const Tensor sines = taken(run, run.input(kSines), 0, positions);
    for (Tensor* each : {&heads.query, &heads.key}) {
      const Tensor turned = run.temporary(Type::kFloat, each->sizes, {0, 2, 1, 3});
      rotate(run, *each, cosines, sines, is_interleaved, turned);
      *each = turned;
    }
  }

  static Tensor cache(Run& run, size_t input, const Tensor& fresh, const Lengths& lengths,
                      size_t output) {
    const Tensor past =
        run.has(input) ? run.input(input) : Tensor::zeros(Type::kFloat, fresh.sizes.with(2, 0));
    require(past.rank() == 4 && past.sizes.with(2, 0) == fresh.sizes.with(2, 0),
            "its past does not fit its keys");
    const int64_t room = std::max(lengths.total, past.sizes[2]);
    Tensor present = run.place_over(past, fresh.sizes.with(2, room), output);
    for (int64_t i = 0; i < fresh.sizes[0]; ++i) {
      const int64_t end = lengths.pasts[i] + fresh.sizes[2];
      require(lengths.pasts[i] >= 0 && lengths.pasts[i] <= past.sizes[2] &&
                  std::max(end, lengths.counts[i]) <= room,
              "its seqlens_k does not fit its past");
      const Tensor own = present.sliced(0, i, 1);
      extend_cache(run, past.sliced(0, i, 1).sliced(2, 0, lengths.pasts[i]), fresh.sliced(0, i, 1),
                   own.sliced(2, 0, end));
      if (past.data != present.data) copy(run, Tensor::of(0.0F), own.sliced(2, end, room - end));
    }
    run.give(present, output);
    return present.sliced(2, 0, std::ranges::max(lengths.counts));
  }

  void operator()(Run& run) const {
    Heads heads = read_heads(run);
    require(heads.query.count() > 0 && heads.key.sizes == heads.query.sizes.with(1, key_heads) &&
                heads.value.sizes == heads.key.sizes,
            "its queries, keys and values are empty, or do not agree");
    const Lengths lengths = read_lengths(run, heads.query.sizes[0], heads.queries());
    if (rotates) turn(run, heads, lengths);
    heads.key = cache(run, kPastKey, heads.key, lengths, 1);
    heads.value = cache(run, kPastValue, heads.value, lengths, 2);
    heads.key_counts = lengths.counts;
    heads.causal = lengths.total == heads.queries() ? LW_CAUSAL_FIRST : LW_CAUSAL_LAST;
    if (const Tensor bias = run.floats(kBias); bias.is_present()) {
      require(bias.rank() == 4 && bias.sizes[3] >= heads.keys(),
              "its attention_bias has the wrong shape");
      heads.mask = bias.sliced(3, 0, heads.keys());
    }
    if (window >= 0 && window < lengths.total) {
      const Tensor places =
          places_of_queries(run, lengths, heads.queries()).unsqueezed(1).unsqueezed(3);
      const Tensor is_near =
          evaluated(run, {places, range(run, window, heads.keys())}, {step(LW_STEP_LESS, 0, 1)});
      heads.add_mask(run, additive_mask(run, is_near, -INFINITY));
    }
    heads.give_joined(run);
  }
};

void group_query_attention(Site& site) {
  const Node& node = site.node;
  site.require_reals(1, 5);
  site.require_at_most(11, 3);
  refuse_other_switches(site, {"num_heads", "kv_num_heads", "causal", "do_rotary",
                               "rotary_interleaved", "local_window_size"});
  refuse_unless(node.integer("causal", 1) == 1, "it is not causal");
  refuse_unless(node.attribute("softcap", 0.0F) == 0, "it has a softcap");
  const GroupQuery kernel{node.integer("num_heads"),
                          node.integer("kv_num_heads"),
                          node.integer("local_window_size", -1),
                          node.attribute("scale", 0.0F),
                          site.flag("do_rotary"),
                          site.flag("rotary_interleaved")};
  refuse_unless(std::min(kernel.query_heads, kernel.key_heads) > 0 &&
                    std::max(kernel.query_heads, kernel.key_heads) <= INT32_MAX,
                "its heads are out of range");
  site.run(kernel);
}

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", 1, Work::kHeavy, attention},
    {"com.microsoft.GroupQueryAttention", 1, Work::kHeavy, group_query_attention},
    {"com.microsoft.MultiHeadAttention", 1, Work::kHeavy, multi_head_attention},
    {kPackedAttention, 1, Work::kHeavy, packed_attention},
};

}  // namespace

std::span<const Operator> microsoft_attention_operators() { return kOperators; }

}  // namespace lanewise::onnx
