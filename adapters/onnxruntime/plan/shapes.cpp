// Operations that only rearrange, and mostly need no step.
#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

Sizes requested_sizes(const Sizes& old, const Sizes& given, bool zero_copies) {
  Sizes sizes = given;
  int64_t known = 1;
  int64_t* unknown = nullptr;
  bool is_valid = true;
  int64_t count = element_count(old);
  // ONNX forbids a -1 beside a true 0. The engine works it out from the sizes that are not 0.
  const bool skips_zeros = count == 0 && !zero_copies && std::ranges::count(given, -1) > 0 &&
                           std::ranges::count(given, 0) > 0;
  if (skips_zeros)
    count = std::accumulate(old.begin(), old.end(), int64_t{1}, [](int64_t product, int64_t size) {
      return product * std::max<int64_t>(size, 1);
    });
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0 && zero_copies) sizes[i] = i < old.size() ? old[i] : INT64_MIN;
    if (sizes[i] == 0 && skips_zeros) continue;
    if (sizes[i] == -1 && unknown == nullptr) {
      unknown = &sizes[i];
    } else if (sizes[i] < 0 || __builtin_mul_overflow(known, sizes[i], &known)) {
      is_valid = false;
    }
  }
  if (!is_valid || (unknown == nullptr ? known != count : known == 0 || count % known != 0))
    throw std::invalid_argument("it cannot reshape " + to_text(old) + " to " + to_text(given));
  if (unknown != nullptr) *unknown = count / known;
  return sizes;
}

Sizes sorted_axes(Sizes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Sizes new_sizes(Reshape::By by, const Sizes& numbers, Sizes sizes) {
  const int64_t rank = std::ssize(sizes);
  if (by == Reshape::By::kFlattening) {
    const int64_t axis = numbers[0] == rank ? rank : resolve_axis(numbers[0], rank);
    return {element_count(std::span(sizes).first(axis)),
            element_count(std::span(sizes).subspan(axis))};
  }
  if (by == Reshape::By::kUnsqueezing) {
    const Sizes axes = sorted_axes(numbers, rank + std::ssize(numbers));
    require(axes.size() == numbers.size(), "it names an axis twice");
    for (const int64_t axis : axes) sizes.insert(sizes.begin() + axis, 1);
    return sizes;
  }
  if (by == Reshape::By::kSqueezing) {
    int64_t gone = 0;
    for (const int64_t axis : sorted_axes(numbers, rank)) {
      require(sizes[axis - gone] == 1, "it squeezes an axis whose size is not 1");
      sizes.erase(sizes.begin() + axis - gone++);
    }
    return sizes;
  }
  return requested_sizes(sizes, numbers, by == Reshape::By::kSizes);
}

}  // namespace

View plan(Planner& planner, const Operation& operation, const Reshape& reshape) {
  const View input = planner.input(operation, 0);
  const Sizes& numbers =
      operation.inputs.size() > 1 ? planner.integers(operation.inputs[1]) : reshape.numbers;
  const Sizes sizes = new_sizes(reshape.by, numbers, input.sizes);
  if (sizes.size() > 2 && planner.feeds_window(operation.output) && !input.reshaped(sizes)) {
    // A shuffle of channels: one copy can also leave them last.
    View output = planner.temporary(sizes, channels_last(std::ssize(sizes)));
    if (const std::optional<View> target = output.reshaped(input.sizes)) {
      planner.copy(input, *target);
      return output;
    }
  }
  return planner.as_reshaped(input, sizes);
}

View plan(Planner& planner, const Operation& operation, const Transpose& transpose) {
  const View input = planner.input(operation, 0);
  const Order axes = row_major(input.rank());
  if (transpose.order.empty()) return input.transposed({axes.rbegin(), axes.rend()});
  require(std::ranges::is_permutation(transpose.order, axes), "its perm does not fit its input");
  return input.transposed(transpose.order);
}

View plan(Planner& planner, const Operation& operation, const Concat& concat) {
  // The engine ignores the other sizes of an empty input, such as a cache that has yet to begin.
  std::vector<ValueId> parts = operation.inputs;
  const auto count_of = [&](ValueId value) { return planner.view_of(value).count(); };
  const View largest = planner.view_of(*std::ranges::max_element(parts, {}, count_of));
  const int64_t axis = resolve_axis(concat.axis, largest.rank());
  Sizes sizes = largest.sizes;
  sizes[axis] = 0;
  for (const ValueId value : parts) {
    const View& part = planner.view_of(value);
    Sizes expected = sizes;
    if (part.rank() > axis) expected[axis] = part.sizes[axis];
    if (part.count() > 0 && part.sizes != expected)
      throw std::invalid_argument("it cannot join " + to_text(part.sizes) + " to " +
                                  to_text(largest.sizes));
    if (part.rank() > axis) sizes[axis] += part.sizes[axis];
  }
  std::erase_if(parts, [&](ValueId value) { return count_of(value) == 0; });

  Seats& seats = planner.seats();
  const bool is_image = sizes.size() > 2 && planner.feeds_window(operation.output);
  const Seats::Whole layout{sizes, is_image ? channels_last(std::ssize(sizes)) : largest.order()};
  const Order& order = seats.wholes.try_emplace(operation.output, layout).first->second.order;
  View output = planner.place(operation.output, sizes, order);
  int64_t first = 0;
  for (const ValueId value : parts) {
    const View& part = planner.view_of(value);
    if (order.back() == axis)
      seats.of_part.try_emplace(value, Seats::Seat{operation.output, axis, first});
    planner.copy(part, output.sliced(axis, first, part.sizes[axis]));
    first += part.sizes[axis];
  }
  // The share of empty inputs that did not fit, which the engine leaves unwritten.
  const View rest = output.sliced(axis, first, sizes[axis] - first);
  if (rest.count() > 0) planner.copy(planner.zeros(rest.sizes, order), rest);
  return output;
}

}  // namespace lanewise::onnx
