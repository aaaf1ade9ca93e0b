// What the spellings of attention share. Heads are [batch, heads, tokens, depth], with any strides.
#pragma once

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {

struct Heads {
  Tensor query, key, value;  // The last two may have fewer heads, or repeats along them.
  float scale = 0;           // 0 means 1 / sqrt(depth).
  Tensor mask = {};
  Sizes key_counts = {};
  int32_t causal = LW_CAUSAL_NONE;

  int64_t queries() const { return query.sizes[2]; }
  int64_t keys() const { return key.sizes[2]; }
  Sizes output_sizes() const { return query.sizes.with(3, value.sizes[3]); }

  // Adds to the scores, if it is present.
  void add_mask(Run& run, const Tensor& addend);
  // Query i sees the keys up to i + offset.
  void hide_later_keys(Run& run, int64_t offset);
  // Query i sees the keys up to lasts[i].
  void hide_keys_after(Run& run, const Tensor& lasts);
  void attend(Run& run, const Tensor& output) const;
  // Gives the operation's first output, as [batch, tokens, heads * depth].
  void give_joined(Run& run) const;
};

// From [batch, tokens, heads * depth].
Tensor split_heads(Run& run, const Tensor& tensor, int64_t heads);
// 0 where `keeps` is true, and elsewhere `otherwise`.
Tensor additive_mask(Run& run, const Tensor& keeps, float otherwise);
// The past, if it is present, and then the fresh tokens, in `whole`.
void extend_cache(Run& run, const Tensor& past, const Tensor& fresh, const Tensor& whole);
// The same in one of the operation's outputs, which it gives. The caller's memory gets the one
// copy.
Tensor extended_cache(Run& run, size_t past, const Tensor& fresh, size_t output);

// Turns pairs of each head's first elements. The tables are [batch or 1, tokens, pairs].
void rotate(Run& run, const Tensor& heads, const Tensor& cosines, const Tensor& sines,
            bool is_interleaved, const Tensor& output);

}  // namespace lanewise::onnx
