// Operators that make indices, or move elements by them.
#include <cmath>

#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

void integer_range(Run& run, const Sizes& given) {
  require(given.size() == 3 && given[2] != 0, "it lacks a start, a limit or a delta that is not 0");
  const auto real = [&](int64_t i) { return static_cast<double>(given[i]); };
  const double count = std::clamp(std::ceil((real(1) - real(0)) / real(2)), 0.0, 0x1p60);
  run.give(as_type(run, range(run, given[0], static_cast<int64_t>(count), given[2]),
                   run.variable().type));
}

// The engine adds the delta again and again, with all the rounding that that brings.
void real_range(Run& run) {
  const auto number = [&](size_t i) { return *as_reshaped(run, run.floats(i), {}).floats(); };
  const float delta = number(2);
  float next = number(0);
  const double count = std::ceil(static_cast<double>(number(1) - next) / delta);
  require(std::abs(count) < 0x1p60, "its range has no end");
  const Tensor output = run.temporary(Type::kFloat, {static_cast<int64_t>(std::max(count, 0.0))});
  for (float& each : std::span(output.floats(), output.count()))
    each = std::exchange(next, next + delta);
  run.give(output);
}

void range_of_numbers(Site& site) {
  if (is_real(site.value(0).type)) {
    site.require_reals(3);
    return site.run(real_range);
  }
  site.run([](Run& run) {
    integer_range(run, run.integers(0).then(run.integers(1)).then(run.integers(2)));
  });
}

void gather_along(Site& site) {
  site.input(1);
  site.run([given = site.node.integer("axis")](Run& run) {
    const Tensor& input = run.input(0);
    const Tensor& indices = run.input(1);
    const int64_t axis = resolve_axis(given, input.rank());
    if (indices.count() == 1 && indices.type == Type::kInt64) {
      const int64_t index = *reinterpret_cast<const int64_t*>(indices.data);
      const int64_t size = input.sizes[axis];
      if (index >= -size && index < size) {
        const Tensor one = input.at(axis, index < 0 ? index + size : index);
        return run.give(indices.rank() == 0 ? one : one.unsqueezed(axis, indices.rank()));
      }
    }
    run.give(taken(run, input, axis, indices));
  });
}

// Reads an index and some tensors. If they are all [batch, tokens, channels], and begin as any
// `rows` say, it keeps only that token of each, and gives 0 as its index. Otherwise it passes
// everything on as it is.
void one_token(Site& site) {
  site.run([rows = site.node.integers("rows")](Run& run) {
    const Sizes index = run.integers(0);
    const Sizes first = run.input(1).sizes;
    bool fits = first.size() == 3 && index.size() == 1 && index[0] >= -first[1] &&
                index[0] < first[1] && (rows.empty() || rows == first.before(2));
    for (size_t i = 1; i < run.input_count(); ++i)
      fits = fits && run.input(i).rank() == 3 && run.input(i).sizes.before(2) == first.before(2);
    run.give(fits ? Tensor::zeros(Type::kInt64, run.input(0).sizes) : run.input(0));
    for (size_t i = 1; i < run.input_count(); ++i)
      run.give(fits ? run.input(i).sliced(1, (index[0] + first[1]) % first[1], 1) : run.input(i),
               i);
  });
}

void gather_elements(Site& site) {
  site.input(1);
  site.run([given = site.node.integer("axis")](Run& run) {
    Tensor input = run.input(0);
    const Tensor& indices = run.input(1);
    const int64_t axis = resolve_axis(given, input.rank());
    require(indices.rank() == input.rank(), "its indices do not have its input's axes");
    const Tensor output = run.place(indices.sizes, row_major(indices.rank()), input.type);
    for (int64_t i = 0; i < input.rank() && output.count() > 0; ++i) {
      require(i == axis || indices.sizes[i] <= input.sizes[i],
              "its indices are larger than its input");
      if (i != axis) input = input.sliced(i, 0, indices.sizes[i]);
    }
    if (output.count() > 0) gather(run, input, axis, indices, output);
    run.give(output);
  });
}

// The last axis of `tuples` holds a place along each of `sizes`. Gives each tuple's place among all
// their elements, as a column.
Tensor flat_indices(Run& run, const Tensor& tuples, const Sizes& sizes) {
  const int64_t last = tuples.rank() - 1;
  const int64_t zero = 0;
  const int64_t beyond = element_count(sizes);
  Tensor flat = Tensor::zeros(Type::kInt64, tuples.sizes.before(last));
  // One that is out of range along any axis stays out of range, for the library to refuse.
  enum {
    kIndex,
    kFlat,
    kSize,
    kZero,
    kBeyond,
    kIsNegative,
    kRaised,
    kPlace,
    kIsLow,
    kIsHigh,
    kIsOutside,
    kRow,
    kSum,
    kChecked
  };
  for (int64_t i = 0; i < sizes.size(); ++i) {
    const int64_t size = sizes[i];
    flat = evaluated(
        run, {tuples.at(last, i), flat, Tensor::of(size), Tensor::of(zero), Tensor::of(beyond)},
        {step(LW_STEP_LESS, kIndex, kZero), step(LW_STEP_ADD, kIndex, kSize),
         step(LW_STEP_SELECT, kIsNegative, kRaised, kIndex), step(LW_STEP_LESS, kPlace, kZero),
         step(LW_STEP_LESS_EQUAL, kSize, kPlace), step(LW_STEP_MAXIMUM, kIsLow, kIsHigh),
         step(LW_STEP_MULTIPLY, kFlat, kSize), step(LW_STEP_ADD, kRow, kPlace),
         step(LW_STEP_SELECT, kIsOutside, kBeyond, kSum), step(LW_STEP_MINIMUM, kChecked, kBeyond)},
        Type::kInt64);
  }
  return as_reshaped(run, flat, {flat.count(), 1});
}

// How many of the input's axes the tuples index.
int64_t indexed_axes(const Tensor& input, const Tensor& tuples) {
  require(tuples.rank() > 0 && tuples.sizes.back() <= input.rank() && tuples.type == Type::kInt64,
          "its indices do not fit its input");
  return tuples.sizes.back();
}

Tensor as_matrix(Run& run, const Tensor& tensor, int64_t axes) {
  return as_reshaped(
      run, tensor,
      {element_count(tensor.sizes.before(axes)), element_count(tensor.sizes.from(axes))});
}

void gather_nd(Site& site) {
  site.input(1);
  refuse_unless(site.node.integer("batch_dims") == 0, "it has batch_dims");
  site.run([](Run& run) {
    const Tensor& input = run.input(0);
    const Tensor& tuples = run.input(1);
    const int64_t axes = indexed_axes(input, tuples);
    const Tensor rows = taken(run, as_matrix(run, input, axes), 0,
                              flat_indices(run, tuples, input.sizes.before(axes)));
    run.give(as_reshaped(run, rows,
                         tuples.sizes.before(tuples.rank() - 1).then(input.sizes.from(axes))));
  });
}

void scatter_nd(Site& site) {
  site.input(2);
  refuse_unless(site.node.text("reduction", "none") == "none", "it has a reduction");
  site.run([](Run& run) {
    const Tensor& input = run.input(0);
    const Tensor& tuples = run.input(1);
    const int64_t axes = indexed_axes(input, tuples);
    const Tensor output = run.temporary(widened(input.type), input.sizes);
    copy(run, input, output);
    const Tensor target = as_matrix(run, output, axes);
    const Tensor places = flat_indices(run, tuples, input.sizes.before(axes));
    const Tensor updates = as_reshaped(run, as_type(run, run.input(2), output.type),
                                       {places.sizes[0], target.sizes[1]});
    const Tensor rows = as_dense(run, updates, row_major(2));
    const Tensor indices = places.distinct();
    scatter({sizeof(lw_index_desc), 0, rows.as_input(), indices.as_input(), target.as_output()},
            run.context());
    run.give(output);
  });
}

void trilu(Site& site) {
  site.run([is_upper = site.node.integer("upper", 1) != 0](Run& run) {
    const Tensor& input = run.input(0);
    const Sizes k = run.integers(1, {0});
    require(input.rank() >= 2 && k.size() == 1, "it needs matrices and one k");
    const int64_t rows = input.sizes[input.rank() - 2];
    const int64_t columns = input.sizes.back();
    const Tensor diagonal = range(run, std::clamp(k[0], -rows, columns), rows).unsqueezed(1);
    const Tensor output = run.place(input.sizes, row_major(input.rank()), widened(input.type));
    evaluate(run, {diagonal, range(run, 0, columns), input, Tensor::zeros(input.type, {})},
             {is_upper ? step(LW_STEP_LESS_EQUAL, 0, 1) : step(LW_STEP_LESS_EQUAL, 1, 0),
              step(LW_STEP_SELECT, 4, 2, 3)},
             output);
    run.give(output);
  });
}

constexpr Operator kOperators[] = {
    {"Gather", 13, Work::kLight, gather_along},
    {"GatherElements", 13, Work::kLight, gather_elements},
    {"GatherND", 13, Work::kLight, gather_nd},
    {"Range", 27, Work::kLight, range_of_numbers},
    {"ScatterND", 18, Work::kLight, scatter_nd},
    {"Trilu", 14, Work::kLight, trilu},
    {kToken, 1, Work::kNone, one_token},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace lanewise::onnx
