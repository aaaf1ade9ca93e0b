// Softmax and the norms.
#include <cmath>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Calls call(to, from) on rows that run along `axis`, and perhaps all later axes.
template <class Call>
Tensor along_rows(Run& run, const Tensor& given, int64_t axis, bool spans_later_axes, bool is_final,
                  Call call) {
  const int64_t rank = given.rank();
  const Order order = spans_later_axes ? row_major(rank) : with_innermost(rank, axis);
  const int64_t first = spans_later_axes ? axis : rank - 1;
  const auto as_matrix = [&](const Tensor& tensor) {
    if (axis == rank - 1) return with_plain_rows(run, tensor);
    const Tensor turned = tensor.transposed(order);
    const Sizes sizes = turned.sizes.before(first).then({element_count(turned.sizes.from(first))});
    return with_plain_rows(run, as_reshaped(run, turned, sizes));
  };
  Tensor output = is_final && first == rank - 1 ? run.place(given.sizes, order)
                                                : run.temporary(Type::kFloat, given.sizes, order);
  if (output.count() == 0) return output;
  in_pieces<2>({as_matrix(output), as_matrix(given)}, first,
               [&](const auto& pieces, int64_t /*axis*/) { call(pieces[0], pieces[1]); });
  return output;
}

void softmax_rows(Site& site) {
  site.real(0);
  const bool is_early = site.node.version < 13;
  site.run([=, axis = site.node.integer("axis", is_early ? 1 : -1)](Run& run) {
    const Tensor given = run.floats(0);
    if (given.count() == 0) return run.give(given);  // The engine does not even look at the axis.
    run.give(along_rows(run, given, resolve_axis(axis, given.rank()), is_early, true,
                        [&](const Tensor& to, const Tensor& from) {
                          auto desc = to.written_by<lw_softmax_desc>();
                          desc.input = from.as_input();
                          softmax(desc, run.context());
                        }));
  });
}

// x, and perhaps a scale and a bias.
struct Norm {
  int64_t kind;
  int64_t given_axis;
  float epsilon;
  bool spans_later_axes;

  void operator()(Run& run) const {
    const Tensor input = run.floats(0);
    // The engine's mean of a scalar takes any axis.
    const bool is_scalar = input.rank() == 0 && !spans_later_axes;
    const Tensor given = input.with_rank(is_scalar ? 1 : 0);
    const int64_t axis = is_scalar ? 0 : resolve_axis(given_axis, given.rank());
    const Sizes row = given.sizes.from(axis);
    Tensor scale = run.floats(1);
    Tensor bias = run.floats(2);
    const auto is_by_column = [&](const Tensor& parameter) {
      return !parameter.is_present() || (!is_scalar && (spans_later_axes || row.size() == 1) &&
                                         broadcast_sizes(parameter.sizes, row) == row);
    };
    const bool are_by_column = is_by_column(scale) && is_by_column(bias);
    for (Tensor* parameter : {&scale, &bias}) {
      if (are_by_column && parameter->is_present() &&
          !(parameter->sizes == row && parameter->is_row_major()))
        *parameter = as_dense(run, parameter->broadcast(row), row_major(row.size()));
    }
    Tensor output = along_rows(run, given, axis, spans_later_axes, are_by_column && !is_scalar,
                               [&](const Tensor& to, const Tensor& from) {
                                 auto desc = to.written_by<lw_norm_desc>();
                                 desc.kind = kind;
                                 desc.input = from.as_input();
                                 desc.scale = are_by_column ? scale.floats() : nullptr;
                                 desc.bias = are_by_column ? bias.floats() : nullptr;
                                 desc.epsilon = epsilon;
                                 norm(desc, run.context());
                               });
    if (is_scalar) output = output.at(0, 0);
    if (!are_by_column && scale.is_present())
      output = evaluated(run, {output, scale}, {step(LW_STEP_MULTIPLY, 0, 1)});
    if (!are_by_column && bias.is_present())
      output = evaluated(run, {output, bias}, {step(LW_STEP_ADD, 0, 1)});
    run.give(std::move(output));
  }
};

float epsilon_of(const Site& site, float otherwise) {
  const float epsilon = site.node.attribute("epsilon", otherwise);
  refuse_unless(std::isfinite(epsilon) && epsilon > 0, "its epsilon is not above 0");
  return epsilon;
}

void own_norm(Site& site) {
  site.require_reals(1);
  site.run(Norm{site.node.integer("kind"), site.node.integer("axis"), epsilon_of(site, 0),
                site.flag("spans_later_axes")});
}

Term normalized(int64_t kind, const std::vector<Term>& inputs, int64_t axis, float epsilon) {
  return inputs[0].site->add(
      kNorm, inputs,
      {{"kind", kind}, {"axis", axis}, {"epsilon", epsilon}, {"spans_later_axes", int64_t{1}}});
}

template <int64_t kKind>
void layer_norm(Site& site) {
  site.require_reals(2);
  site.require_at_most(3);
  const int64_t axis = site.node.integer("axis", -1);
  const int64_t spanned = axis < 0 ? -axis : std::max<int64_t>(1, site.value(0).rank() - axis);
  for (size_t i = 1; site.has(i) && !site.graph.is_part; ++i) {
    refuse_unless(site.value(i).shape && site.value(i).rank() <= spanned,
                  "its scale or bias may differ from row to row");
  }
  site.give(normalized(kKind, {site.input(0), site.input(1), site.optional(2)}, axis,
                       epsilon_of(site, 1e-5F)));
}

// The bias and the skip come first, so that they can join the layer before.
template <int64_t kKind>
void skip_norm(Site& site) {
  site.require_reals(3);
  refuse_unless(!site.uses(1) && !site.uses(2), "its statistics are used");
  const size_t bias = kKind == LW_NORM_LAYER ? 4 : 3;
  site.require_at_most(bias + 1, 4);
  const Term sum =
      (site.has(bias) ? site.input(0) + site.input(bias) : site.input(0)) + site.input(1);
  const Term beta = kKind == LW_NORM_LAYER ? site.optional(3) : Term();
  site.give(normalized(kKind, {sum, site.input(2), beta}, -1, epsilon_of(site, 1e-12F)));
  if (site.uses(3)) site.give(sum, 3);
}

void embedding_norm(Site& site) {
  site.require_at_most(9, 3);
  const Term tokens = site.input(0);
  const Term shape = site.add("Shape", {tokens}, {}, Type::kInt64);
  Term positions = site.optional(8);
  if (!positions.is_present()) {
    const Term count = site.add("Gather", {shape, site.integer(1)}, {}, Type::kInt64);
    positions = site.add("Range", {site.integer(0), count, site.integer(1)}, {}, Type::kInt64);
  }
  Term sum =
      site.add("Gather", {site.real(2), tokens}) + site.add("Gather", {site.real(3), positions});
  if (site.has(1)) sum = sum + site.add("Gather", {site.real(4), site.input(1)});
  site.give(
      normalized(LW_NORM_LAYER, {sum, site.real(5), site.real(6)}, -1, epsilon_of(site, 1e-12F)));
  if (site.uses(2)) site.give(sum, 2);
  if (!site.uses(1)) return;
  // How many tokens of each sequence are not padding, or 0 without a mask.
  const Term ones = site.has(7) ? apply(LW_STEP_EQUAL, {site.input(7), site.integer(1)})
                                : apply(LW_STEP_NOT_EQUAL, {tokens, tokens});
  site.give(site.add("ReduceSum",
                     {site.step(LW_STEP_TO_INTEGER, {ones}, Type::kInt32), site.constant(Sizes{1})},
                     {{"keepdims", int64_t{0}}}, Type::kInt32),
            1);
}

// As one scale and one bias, unless x * scale would be rounded before a large mean can cancel it.
bool fold_batch_norm(Site& site, float epsilon) {
  constexpr double kLargestShift = 64;
  std::array<Floats, 4> given;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!site.value(i + 1).is_constant || site.value(i + 1).rank() != 1) return false;
    given[i] = site.floats(i + 1, "its parameters are not floats");
    refuse_unless(given[i].size() == given[0].size(), "its parameters differ in size");
  }
  auto& [scale, bias, mean, variance] = given;
  for (size_t i = 0; i < scale.size(); ++i) {
    const double factor = scale[i] / std::sqrt(double{variance[i]} + epsilon);
    if (std::abs(mean[i] * factor) > kLargestShift) return false;
    scale[i] = static_cast<float>(factor);
    bias[i] = static_cast<float>(bias[i] - mean[i] * factor);
  }
  site.give(
      by_channel(LW_STEP_MULTIPLY_ADD, {site.input(0), site.constant(scale), site.constant(bias)}));
  return true;
}

void batch_norm(Site& site) {
  refuse_unless(!site.flag("training_mode") && site.node.outputs.size() == 1, "it is training");
  refuse_unless(site.flag("spatial", true), "it is not spatial");
  site.require_reals(5);
  const float epsilon = site.node.attribute("epsilon", 1e-5F);
  if (fold_batch_norm(site, epsilon)) return;
  const Term factor = site.input(1) / apply(LW_STEP_SQRT, {site.input(4) + epsilon});
  const Term centred = by_channel(LW_STEP_SUBTRACT, {site.input(0), site.input(3)});
  site.give(by_channel(LW_STEP_MULTIPLY_ADD, {centred, factor, site.input(2)}));
}

// From x, a scale and a bias, by channel or by group. It gives x again, and a mean, a factor and a
// bias that broadcast to it. Where a channel is a group, `groups` is 0.
struct Moments {
  int64_t given_groups;
  float epsilon;

  void operator()(Run& run) const {
    Tensor x = run.floats(0);
    require(x.rank() >= (given_groups == 0 ? 2 : 1), "its input has too few axes");
    const int64_t batch = x.sizes[0];
    const int64_t groups = given_groups == 0 ? x.sizes[1] : given_groups;
    if (x.count() == 0) {
      for (size_t i = 0; i < 4; ++i) run.give(x, i);
      return;
    }
    // PyTorch spells a group norm as an instance norm of this shape, whatever the input's.
    if (x.rank() < 2 || x.sizes[1] % groups != 0)
      x = as_reshaped(run, x, {batch, groups, x.count() / batch / groups});
    const int64_t members = x.sizes[1] / groups;
    const Sizes by_channel = Sizes{batch, x.sizes[1]}.then(Sizes(x.rank() - 2, 1));
    const Sizes spatial = row_major(x.rank()).from(2);
    const auto spread = [&](const Tensor& by_group) {
      return as_reshaped(run, by_group.broadcast({batch, groups, members}), by_channel);
    };
    // Channels go first, since they fill the lanes of a channels-last image.
    const auto over_groups = [&](int64_t kind, const Tensor& centre) {
      const Tensor channels =
          as_reshaped(run, reduced(run, kind, x, spatial, centre), {batch, groups, members});
      return spread(members == 1 ? channels : reduced(run, LW_REDUCE_MEAN, channels, {2}));
    };
    const auto parameter = [&](size_t index) {
      const Tensor given = run.floats(index);
      require(given.sizes == Sizes{groups} || given.sizes == Sizes{x.sizes[1]},
              "its scale or bias has the wrong size");
      return spread(as_reshaped(run, given, {groups, given.count() / groups}));
    };
    // Less one of its own elements, a group is near zero, and a constant one is exactly that.
    Tensor first = x.sliced(1, 0, groups, members);
    for (const int64_t axis : spatial) first = first.sliced(axis, 0, 1);
    const Tensor pivot = spread(as_reshaped(run, first, {batch, groups, 1}));
    const Tensor mean =
        evaluated(run, {over_groups(LW_REDUCE_MEAN, pivot), pivot}, {step(LW_STEP_ADD, 0, 1)});
    const auto pixels = static_cast<float>(element_count(x.sizes.from(2)));
    run.give(evaluated(run,
                       {over_groups(LW_REDUCE_SUM_OF_SQUARES, mean), parameter(1),
                        Tensor::of(pixels), Tensor::of(epsilon)},
                       {step(LW_STEP_DIVIDE, 0, 2), step(LW_STEP_ADD, 4, 3), step(LW_STEP_SQRT, 5),
                        step(LW_STEP_DIVIDE, 1, 6)}),
             2);
    run.give(parameter(2), 3);
    run.give(mean, 1);
    run.give(x, 0);
  }
};

void own_moments(Site& site) {
  site.require_reals(3);
  refuse_unless(site.node.integer("num_groups") >= 0, "its num_groups is negative");
  site.run(Moments{site.node.integer("num_groups"), site.node.attribute("epsilon", 1e-5F)});
}

// The last two steps are element-wise, so that an activation joins them.
void group_norm(Site& site) {
  const std::vector<Term> moments = site.add(kMoments, {site.real(0), site.real(1), site.real(2)},
                                             site.node.attributes, std::vector(4, Type::kFloat));
  site.give(apply(LW_STEP_MULTIPLY_ADD, {moments[0] - moments[1], moments[2], moments[3]}));
}

// The squares get a margin of zeros, so that each neighbour is a slice of them.
void local_response_norm(Site& site) {
  const Node& node = site.node;
  const int64_t size = node.integer("size");
  refuse_unless(size > 0 && size < 64 && size % 2 == 1, "its size is even, or out of range");
  const Term x = site.real(0);
  const Term squares = site.add(
      "Pad", {x * x, site.constant(Sizes{size / 2, size / 2}), Term(), site.constant(Sizes{1})});
  Term sum;
  for (int64_t i = 0; i < size; ++i) {
    const Term neighbour =
        site.add("Slice", {squares, site.constant(Sizes{i}),
                           site.constant(Sizes{i + 1 < size ? i + 1 - size : INT64_MAX}),
                           site.constant(Sizes{1})});
    sum = i == 0 ? neighbour : sum + neighbour;
  }
  const float beta = node.attribute("beta", 0.75F);
  const Term base =
      apply(LW_STEP_MULTIPLY_ADD, {sum, node.attribute("alpha", 1e-4F) / static_cast<float>(size),
                                   node.attribute("bias", 1.0F)});
  if (beta != 0.75F) return site.give(x * apply(LW_STEP_POWER, {base, -beta}));
  const Term root = apply(LW_STEP_SQRT, {base});
  site.give(x / (root * apply(LW_STEP_SQRT, {root})));
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 15, Work::kElementwise, batch_norm},
    {"GroupNormalization", 21, Work::kHeavy, group_norm},
    {"InstanceNormalization", 22, Work::kHeavy, group_norm},
    {"LRN", 13, Work::kHeavy, local_response_norm},
    {"LayerNormalization", 17, Work::kHeavy, layer_norm<LW_NORM_LAYER>},
    {"RMSNormalization", 23, Work::kHeavy, layer_norm<LW_NORM_RMS>},
    {"SimplifiedLayerNormalization", 1, Work::kHeavy, layer_norm<LW_NORM_RMS>},
    {"Softmax", 13, Work::kHeavy, softmax_rows},
    {"com.microsoft.EmbedLayerNormalization", 1, Work::kHeavy, embedding_norm},
    {"com.microsoft.SkipLayerNormalization", 1, Work::kHeavy, skip_norm<LW_NORM_LAYER>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, Work::kHeavy, skip_norm<LW_NORM_RMS>},
    {kMoments, 1, Work::kHeavy, own_moments},
    {kNorm, 1, Work::kHeavy, own_norm},
};

}  // namespace

std::span<const Operator> norm_operators() { return kOperators; }

}  // namespace lanewise::onnx
