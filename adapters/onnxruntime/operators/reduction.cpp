// Reductions over any axes.
#include <cfloat>

#include "adapters/onnxruntime/operators/window.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

using Reduce = Tensor (*)(Run&, const Tensor&, const Sizes& axes);

// The library reduces f32 and int64.
Tensor wide_input(Run& run) {
  return as_type(run, run.input(0), is_real(run.input(0).type) ? Type::kFloat : Type::kInt64);
}

Tensor without(Tensor tensor, const Sizes& axes) {
  for (int64_t i = axes.size() - 1; i >= 0; --i) tensor = tensor.at(axes[i], 0);
  return tensor;
}

template <int64_t kKind>
Tensor plain(Run& run, const Tensor& x, const Sizes& axes) {
  return reduced(run, kKind, x, axes);
}

Tensor mean(Run& run, const Tensor& x, const Sizes& axes) {
  if (x.type == Type::kFloat && x.rank() == 4 && axes == Sizes{2, 3})
    return pool_globally(run, LW_POOL_AVERAGE, x);
  // The engine's mean of nothing is 0.
  return reduced(run, x.count() == 0 ? LW_REDUCE_SUM : LW_REDUCE_MEAN, x, axes);
}

Tensor of_each(Run& run, int32_t kind, const Tensor& x) {
  return evaluated(run, {x}, {step(kind, 0)}, x.type);
}

Tensor l1(Run& run, const Tensor& x, const Sizes& axes) {
  return reduced(run, LW_REDUCE_SUM, of_each(run, LW_STEP_ABSOLUTE, x), axes);
}

Tensor l2(Run& run, const Tensor& x, const Sizes& axes) {
  return of_each(run, LW_STEP_SQRT, reduced(run, LW_REDUCE_SUM_OF_SQUARES, x, axes));
}

Tensor log_sum(Run& run, const Tensor& x, const Sizes& axes) {
  return of_each(run, LW_STEP_LOG, reduced(run, LW_REDUCE_SUM, x, axes));
}

// Finite, so that infinities do not cancel.
Tensor peak_of(Run& run, const Tensor& x, const Sizes& axes) {
  return evaluated(run, {reduced(run, LW_REDUCE_MAXIMUM, x, axes)},
                   {{LW_STEP_ACTIVATE, {}, 0, {LW_ACTIVATION_CLAMP, -FLT_MAX, FLT_MAX}}});
}

Tensor log_sum_below(Run& run, const Tensor& x, const Tensor& peak, const Sizes& axes) {
  return log_sum(
      run, evaluated(run, {x, peak}, {step(LW_STEP_SUBTRACT, 0, 1), step(LW_STEP_EXP, 2)}), axes);
}

Tensor log_sum_exp(Run& run, const Tensor& x, const Sizes& axes) {
  const Tensor peak = peak_of(run, x, axes);
  return evaluated(run, {log_sum_below(run, x, peak, axes), peak}, {step(LW_STEP_ADD, 0, 1)});
}

// The axes are an attribute in early versions, and the second input in later ones.
template <Reduce kReduce, bool kTakesIntegers = true>
void reduction(Site& site) {
  const Type type = site.value(0).type;
  const bool selects = kReduce == plain<LW_REDUCE_MAXIMUM> || kReduce == plain<LW_REDUCE_MINIMUM>;
  refuse_unless(is_real(type) || (selects && is_byte(type)) ||
                    (kTakesIntegers && (type == Type::kInt64 || type == Type::kInt32)),
                "Lanewise lacks it for this type");
  site.run([early = site.node.integers("axes"), keeps_axes = site.flag("keepdims", true),
            may_take_none = site.flag("noop_with_empty_axes")](Run& run) {
    const Tensor x = wide_input(run);
    const Sizes given = run.integers(1, early);
    // The engine's reduction of a scalar takes any axes.
    const bool takes_all = x.rank() == 0 || (given.empty() && !may_take_none);
    const Sizes axes = takes_all ? row_major(x.rank()) : sorted_axes(given, x.rank());
    const Tensor result = as_type(run, kReduce(run, x, axes), widened(run.variable().type));
    run.give(keeps_axes ? result : without(result, axes));
  });
}

// The first or last place at which the extreme is met, or a NaN.
template <int64_t kKind>
void place_of_extreme(Site& site) {
  site.real(0);
  site.run([given = site.node.integer("axis"), keeps_axes = site.flag("keepdims", true),
            takes_last = site.flag("select_last_index")](Run& run) {
    const Tensor x = run.floats(0);
    if (x.rank() == 0) return run.give(Tensor::zeros(Type::kInt64, {}));
    const Sizes axes{resolve_axis(given, x.rank())};
    const int64_t size = x.sizes[axes[0]];
    require(size > 0 || element_count(x.sizes.with(axes[0], 1)) == 0, "its axis is empty");
    // Floats are faster, as far as they can count.
    const Type type = size < 1 << 24 ? Type::kFloat : Type::kInt64;
    const Tensor places =
        as_type(run, range(run, 0, size), type).unsqueezed(1, x.rank() - 1 - axes[0]);
    const Tensor never = as_type(run, Tensor::of(takes_last ? int64_t{0} : size - 1), type);
    const Tensor met = evaluated(run, {x, reduced(run, kKind, x, axes), places, never},
                                 {step(LW_STEP_EQUAL, 0, 1), step(LW_STEP_NOT_EQUAL, 0, 0),
                                  step(LW_STEP_MAXIMUM, 4, 5), step(LW_STEP_SELECT, 6, 2, 3)},
                                 type);
    const Tensor result =
        as_type(run, reduced(run, takes_last ? LW_REDUCE_MAXIMUM : LW_REDUCE_MINIMUM, met, axes),
                Type::kInt64);
    run.give(keeps_axes ? result : without(result, axes));
  });
}

void log_softmax(Site& site) {
  site.real(0);
  const bool spans_later_axes = site.node.version < 13;
  site.run([=, given = site.node.integer("axis", spans_later_axes ? 1 : -1)](Run& run) {
    const Tensor x = run.floats(0);
    if (x.count() == 0) return run.give(x);
    const int64_t axis = resolve_axis(given, x.rank());
    const Sizes axes = spans_later_axes ? row_major(x.rank()).from(axis) : Sizes{axis};
    const Tensor peak = peak_of(run, x, axes);
    const Tensor output = run.place(x.sizes, x.order());
    evaluate(run, {x, peak, log_sum_below(run, x, peak, axes)},
             {step(LW_STEP_SUBTRACT, 0, 1), step(LW_STEP_SUBTRACT, 3, 2)}, output);
    run.give(output);
  });
}

constexpr Operator kOperators[] = {
    {"ArgMax", 13, Work::kLight, place_of_extreme<LW_REDUCE_MAXIMUM>},
    {"ArgMin", 13, Work::kLight, place_of_extreme<LW_REDUCE_MINIMUM>},
    {"LogSoftmax", 13, Work::kLight, log_softmax},
    {"ReduceL1", 18, Work::kLight, reduction<l1>},
    {"ReduceL2", 18, Work::kLight, reduction<l2, false>},
    {"ReduceLogSum", 28, Work::kLight, reduction<log_sum, false>},
    {"ReduceLogSumExp", 28, Work::kLight, reduction<log_sum_exp, false>},
    {"ReduceMax", 20, Work::kLight, reduction<plain<LW_REDUCE_MAXIMUM>>},
    {"ReduceMean", 18, Work::kLight, reduction<mean>},
    {"ReduceMin", 20, Work::kLight, reduction<plain<LW_REDUCE_MINIMUM>>},
    {"ReduceProd", 18, Work::kLight, reduction<plain<LW_REDUCE_PRODUCT>>},
    {"ReduceSum", 13, Work::kLight, reduction<plain<LW_REDUCE_SUM>>},
    {"ReduceSumSquare", 18, Work::kLight, reduction<plain<LW_REDUCE_SUM_OF_SQUARES>>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace lanewise::onnx
