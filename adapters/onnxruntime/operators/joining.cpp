// Operators that put tensors side by side: Concat and Pad.
#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Calls visit(part, first) for each input that has elements. Returns their size along the axis.
template <class Visit>
int64_t for_each_part(Run& run, int64_t axis, Visit visit) {
  int64_t first = 0;
  for (size_t i = 0; i < run.input_count(); ++i) {
    const Tensor& part = run.input(i);
    if (part.count() == 0) continue;
    visit(part, first);
    first += part.sizes[axis];
  }
  return first;
}

// The memory in which parts were seated, if the declared sizes that placed them were true.
Tensor seated_whole(Run& run, int64_t axis, const Sizes& sizes, Type type) {
  Tensor whole = run.take_whole();
  if (!whole.is_present()) return whole;
  bool fits = whole.sizes == sizes && whole.type == type;
  for_each_part(run, axis, [&](const Tensor& part, int64_t first) {
    fits = fits && (part.lease.block() != whole.lease.block() ||
                    part.is(whole.sliced(axis, first, part.sizes[axis])));
  });
  if (fits) return whole;
  run.cancel_seats();
  return run.temporary(type, sizes,
                       whole.rank() == sizes.size() ? whole.order() : row_major(sizes.size()));
}

void join(Run& run, int64_t given_axis) {
  // The engine ignores the other sizes of an empty input, such as a cache that has yet to begin.
  const Tensor* largest = &run.input(0);
  for (size_t i = 1; i < run.input_count(); ++i) {
    if (run.input(i).count() > largest->count()) largest = &run.input(i);
  }
  const int64_t axis = resolve_axis(given_axis, largest->rank());
  Sizes sizes = largest->sizes.with(axis, 0);
  for (size_t i = 0; i < run.input_count(); ++i) {
    const Tensor& part = run.input(i);
    const int64_t size = part.rank() > axis ? part.sizes[axis] : 0;
    if (part.count() > 0 && part.sizes != sizes.with(axis, size))
      reject("it cannot join " + to_text(part.sizes) + " to " + to_text(largest->sizes));
    sizes[axis] = checked_product(sizes[axis] + size, 1);
  }

  // A cache goes straight to the caller, in its own type.
  const Variable& variable = run.variable();
  const Type type = variable.output != kNone && largest->type == variable.type
                        ? variable.type
                        : widened(variable.type);
  Tensor output = seated_whole(run, axis, sizes, type);
  if (!output.is_present()) {
    const bool is_image = sizes.size() > 2 && variable.feeds_window;
    const bool is_plain = variable.output != kNone || largest->is_row_major() ||
                          largest->distinct().sizes != largest->sizes;
    output = run.place(sizes,
                       is_image   ? channels_last(sizes.size())
                       : is_plain ? row_major(sizes.size())
                                  : largest->order(),
                       type);
  }
  const int64_t filled = for_each_part(run, axis, [&](const Tensor& part, int64_t first) {
    copy(run, part, output.sliced(axis, first, part.sizes[axis]));
  });
  // The share of empty inputs that did not fit, which the engine leaves unwritten.
  if (filled < sizes[axis])
    copy(run, Tensor::zeros(type, {}), output.sliced(axis, filled, sizes[axis] - filled));
  run.give(std::move(output));
}

void concat(Site& site) {
  site.run([axis = site.node.integer("axis", 1)](Run& run) { join(run, axis); });
}

enum class Padding { kConstant, kReflect, kEdge, kWrap };

// Which of `size` elements a place beyond them repeats.
int64_t source_of(int64_t place, int64_t size, Padding padding) {
  if (padding == Padding::kEdge || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t period = padding == Padding::kWrap ? size : 2 * size - 2;
  const int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase;
}

// `filled` is what `output` holds so far, and gains `before` and `after` along the axis.
void pad_axis(Run& run, Tensor& filled, int64_t axis, const Tensor& wider, int64_t before,
              Padding padding, const Tensor& value) {
  const int64_t size = filled.sizes[axis];
  for (const auto& [first, end] :
       {std::pair{int64_t{0}, before}, {before + size, wider.sizes[axis]}}) {
    const Tensor border = wider.sliced(axis, first, end - first);
    if (border.count() == 0) continue;
    if (padding == Padding::kConstant) {
      copy(run, value, border);
      continue;
    }
    require(size > 0, "it cannot repeat an empty axis");
    const Tensor places = range(run, first - before, end - first);
    for (int64_t& place : std::span(reinterpret_cast<int64_t*>(places.data), end - first))
      place = source_of(place, size, padding);
    copy(run, taken(run, filled, axis, places), border);
  }
  filled = wider;
}

void pad_tensor(Run& run, const Sizes& given, Padding padding, const Tensor& value) {
  Tensor input = run.input(0);
  const int64_t rank = input.rank();
  const Sizes axes = run.integers(3, row_major(rank));
  require(given.size() == 2 * axes.size(), "its pads do not fit its axes");
  Sizes before(rank);
  Sizes sizes = input.sizes;
  for (int64_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = resolve_axis(axes[i], rank);
    const auto pad_at = [&](int64_t index) {
      return std::clamp(given[index], -INT64_MAX / 4, INT64_MAX / 4);
    };
    const int64_t size = input.sizes[axis];
    const int64_t first = std::clamp<int64_t>(-pad_at(i), 0, size);
    const int64_t end = std::clamp(size + pad_at(i + axes.size()), first, size);
    sizes[axis] = checked_product(size + pad_at(i) + pad_at(i + axes.size()), 1);
    before[axis] = std::clamp<int64_t>(pad_at(i), 0, sizes[axis]);
    input = input.sliced(axis, first, end - first);
  }
  const bool is_image = rank > 2 && run.variable().feeds_window;
  const Order order = is_image               ? channels_last(rank)
                      : input.is_row_major() ? row_major(rank)
                                             : input.order();
  const Tensor output = run.place(sizes, order, widened(input.type));
  const auto inside_from = [&](int64_t first_axis) {
    Tensor part = output;
    for (int64_t i = first_axis; i < rank; ++i) {
      const int64_t axis = order[rank - 1 - i];
      part = part.sliced(axis, before[axis], input.sizes[axis]);
    }
    return part;
  };
  Tensor filled = inside_from(0);
  copy(run, input, filled);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t axis = order[rank - 1 - i];
    pad_axis(run, filled, axis, inside_from(i + 1), before[axis], padding, value);
  }
  run.give(output);
}

void pad(Site& site) {
  const std::string mode = site.node.text("mode", "constant");
  constexpr std::array<std::string_view, 4> kModes = {"constant", "reflect", "edge", "wrap"};
  const auto* found = std::ranges::find(kModes, mode);
  refuse_unless(found != kModes.end(), "Lanewise lacks its mode");
  site.run([padding = static_cast<Padding>(found - kModes.begin()),
            early = site.node.integers("pads"),
            early_value = site.node.attribute("value", 0.0F)](Run& run) {
    const bool has_value = run.has(2) && run.input(2).count() > 0;
    pad_tensor(run, run.integers(1, early), padding,
               has_value ? as_reshaped(run, run.input(2), {}) : Tensor::of(early_value));
  });
}

constexpr Operator kOperators[] = {
    {"Concat", 13, Work::kLight, concat},
    {"Pad", 25, Work::kLight, pad},
};

}  // namespace

std::span<const Operator> joining_operators() { return kOperators; }

}  // namespace lanewise::onnx
