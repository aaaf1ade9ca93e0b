// Rotary position embeddings.
#include "adapters/onnxruntime/operators/heads.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// ONNX's reads x, the tables and perhaps positions. The engine's own has the positions second.
template <bool kIsEnginesOwn>
void rotary_embedding(Site& site) {
  static constexpr size_t kPositions = kIsEnginesOwn ? 1 : 3;
  static constexpr size_t kCosines = kIsEnginesOwn ? 2 : 1;
  for (const size_t input : {size_t{0}, kCosines, kCosines + 1}) site.real(input);
  site.require_at_most(4);
  refuse_unless(site.node.integer("is_packed_batching") == 0, "its batch is packed");
  site.run([is_interleaved = site.flag("interleaved"), given_heads = site.node.integer("num_heads"),
            turned = site.node.integer("rotary_embedding_dim")](Run& run) {
    const Tensor& x = run.input(0);
    require((x.rank() == 3 || x.rank() == 4) && run.input(kCosines).rank() >= 2,
            "its inputs have the wrong number of axes");
    const Tensor output = run.place(
        x.sizes, x.rank() == 4 && !x.is_row_major() ? Order{0, 2, 1, 3} : row_major(x.rank()));
    if (output.count() == 0) return run.give(output);
    const int64_t table_depth = std::max<int64_t>(1, 2 * run.input(kCosines).sizes.back());
    const int64_t heads = kIsEnginesOwn && turned == 0 ? x.sizes.back() / table_depth : given_heads;
    const auto as_heads = [&](const Tensor& all) {
      return x.rank() == 4 ? all : split_heads(run, all, heads);
    };
    const Tensor input = as_heads(x);
    Tensor positions = run.has(kPositions) ? run.input(kPositions) : Tensor{};
    if (kIsEnginesOwn && positions.rank() < 2) {
      const Sizes first = run.integers(kPositions);
      require(first.size() == 1, "its positions have the wrong shape");
      positions = range(run, first[0], input.sizes[2]).unsqueezed(0);
    }
    const auto rows_of = [&](const Tensor& table) {
      return positions.is_present() ? taken(run, table, 0, positions) : table;
    };
    rotate(run, input, rows_of(run.input(kCosines)), rows_of(run.input(kCosines + 1)),
           is_interleaved, as_heads(output));
    run.give(output);
  });
}

constexpr Operator kOperators[] = {
    {"RotaryEmbedding", 23, Work::kLight, rotary_embedding<false>},
    {"com.microsoft.RotaryEmbedding", 1, Work::kLight, rotary_embedding<true>},
};

}  // namespace

void rotate(Run& run, const Tensor& heads, const Tensor& cosines, const Tensor& sines,
            bool is_interleaved, const Tensor& output) {
  require(
      cosines.rank() == 3 && sines.sizes == cosines.sizes && 2 * cosines.sizes[2] <= heads.sizes[3],
      "its cosines and sines do not fit its input");
  const int64_t pairs = cosines.sizes[2];
  const auto member = [&](const Tensor& all, int64_t which) {
    return is_interleaved ? all.sliced(3, which, pairs, 2) : all.sliced(3, which * pairs, pairs);
  };
  enum { kOwn, kOther, kCosine, kSine, kOwnShare, kOtherShare };
  for (const int64_t which : {0, 1}) {
    evaluate(run,
             {member(heads, which), member(heads, 1 - which), cosines.unsqueezed(1),
              sines.unsqueezed(1)},
             {step(LW_STEP_MULTIPLY, kOwn, kCosine), step(LW_STEP_MULTIPLY, kOther, kSine),
              step(which == 0 ? LW_STEP_SUBTRACT : LW_STEP_ADD, kOwnShare, kOtherShare)},
             member(output, which));
  }
  const int64_t rest = heads.sizes[3] - 2 * pairs;
  copy(run, heads.sliced(3, 2 * pairs, rest), output.sliced(3, 2 * pairs, rest));
}

std::span<const Operator> rotary_operators() { return kOperators; }

}  // namespace lanewise::onnx
