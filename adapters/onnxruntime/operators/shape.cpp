// Operators that read a shape, or only change how a tensor is seen.
#include "adapters/onnxruntime/operators/shape.h"

#include <numeric>

#include "adapters/onnxruntime/operators/site.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {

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
  for (int64_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0 && zero_copies) sizes[i] = i < old.size() ? old[i] : INT64_MIN;
    if (sizes[i] == 0 && skips_zeros) continue;
    if (sizes[i] == -1 && unknown == nullptr) {
      unknown = &sizes[i];
    } else if (sizes[i] < 0 || __builtin_mul_overflow(known, sizes[i], &known)) {
      is_valid = false;
    }
  }
  if (!is_valid || (unknown == nullptr ? known != count : known == 0 || count % known != 0))
    reject("it cannot reshape " + to_text(old) + " to " + to_text(given));
  if (unknown != nullptr) *unknown = count / known;
  return sizes;
}

namespace {

Tensor vector_of(Run& run, const Sizes& numbers) {
  Tensor result = run.temporary(Type::kInt64, {numbers.size()});
  std::ranges::copy(numbers, reinterpret_cast<int64_t*>(result.data));
  return result;
}

void give_reshaped(Run& run, const Sizes& sizes) {
  const Tensor& input = run.view(0);
  if (std::optional<Tensor> direct = input.reshaped(sizes)) return run.give(std::move(*direct));
  // Where channels are shuffled, one copy can also leave them last.
  const bool is_image = sizes.size() > 2 && run.variable().feeds_window;
  const Order order = is_image ? channels_last(sizes.size()) : row_major(sizes.size());
  if (!Tensor::dense(nullptr, input.type, sizes, order).reshaped(input.sizes))
    return run.give(as_reshaped(run, input, sizes));
  const Tensor output = run.temporary(input.type, sizes, order);
  copy(run, input, as_reshaped(run, output, input.sizes));
  run.give(output);
}

void identity(Site& site) {
  site.run([](Run& run) { run.give(run.view(0)); });
}

void shape(Site& site) {
  site.run(
      [start = site.node.integer("start"), end = site.node.integer("end", INT64_MAX)](Run& run) {
        const Sizes& sizes = run.view(0).sizes;
        const auto clamped = [&](int64_t axis) {
          return std::clamp<int64_t>(axis < 0 ? axis + sizes.size() : axis, 0, sizes.size());
        };
        run.give(vector_of(run, {sizes.begin() + clamped(start),
                                 sizes.begin() + std::max(clamped(start), clamped(end))}));
      });
}

void size(Site& site) {
  site.run([](Run& run) { run.give(vector_of(run, {run.view(0).count()}).at(0, 0)); });
}

void reshape(Site& site) {
  site.input(1);
  site.run([zero_copies = !site.flag("allowzero")](Run& run) {
    give_reshaped(run, requested_sizes(run.view(0).sizes, run.integers(1), zero_copies));
  });
}

void flatten(Site& site) {
  site.run([given = site.node.integer("axis", 1)](Run& run) {
    const Sizes& sizes = run.view(0).sizes;
    const int64_t axis = given == sizes.size() ? given : resolve_axis(given, sizes.size());
    give_reshaped(run, {element_count(sizes.before(axis)), element_count(sizes.from(axis))});
  });
}

// Their axes are an attribute in early versions, and the second input in later ones.
void squeeze(Site& site) {
  site.run([early = site.node.integers("axes")](Run& run) {
    Tensor result = run.input(0);
    const Sizes axes = sorted_axes(run.integers(1, early), result.rank());
    for (int64_t axis = result.rank() - 1; axis >= 0; --axis) {
      if (axes.empty() ? result.sizes[axis] != 1 : std::ranges::count(axes, axis) == 0) continue;
      require(result.sizes[axis] == 1, "it squeezes an axis whose size is not 1");
      result = result.at(axis, 0);
    }
    run.give(std::move(result));
  });
}

void unsqueeze(Site& site) {
  site.run([early = site.node.integers("axes")](Run& run) {
    const Tensor& input = run.input(0);
    const Sizes given = run.integers(1, early);
    const int64_t rank = input.rank() + given.size();
    if (given.size() == 1) return run.give(input.unsqueezed(resolve_axis(given[0], rank)));
    Tensor result = input;
    for (const int64_t axis : sorted_axes(given, rank))
      result = result.unsqueezed(std::min(axis, result.rank()));
    require(result.rank() == rank, "it names an axis twice");
    run.give(std::move(result));
  });
}

void transpose(Site& site) {
  const Order order = site.node.integers("perm");
  refuse_unless(std::ranges::is_permutation(order, row_major(order.size())),
                "its perm is not a permutation");
  site.run([order](Run& run) {
    const Tensor& input = run.view(0);
    if (order.size() == input.rank()) return run.give(input.transposed(order));
    require(order.empty(), "its perm does not fit its input");
    Order reversed = row_major(input.rank());
    std::ranges::reverse(reversed);
    run.give(input.transposed(reversed));
  });
}

void expand(Site& site) {
  site.input(1);
  site.run([](Run& run) {
    const Tensor& input = run.input(0);
    run.give(input.broadcast(broadcast_sizes(input.sizes, run.integers(1))));
  });
}

// The reader leaves the attribute `value` as a second input.
void constant_of_shape(Site& site) {
  refuse_unless(!site.has(1) || site.value(1).count() == 1, "its value is not one number");
  site.run([](Run& run) {
    const Tensor value =
        run.has(1) ? as_reshaped(run, run.input(1), {}) : Tensor::zeros(Type::kFloat, {});
    run.give(value.broadcast(run.integers(0)));
  });
}

void slice(Site& site) {
  const Node& node = site.node;
  site.run([early_starts = node.integers("starts"), early_ends = node.integers("ends"),
            early_axes = node.integers("axes")](Run& run) {
    Tensor result = run.input(0);
    const Sizes starts = run.integers(1, early_starts);
    const Sizes ends = run.integers(2, early_ends);
    const Sizes axes = run.integers(3, early_axes);
    const Sizes steps = run.integers(4);
    require(ends.size() == starts.size() && (axes.empty() || axes.size() == starts.size()) &&
                (steps.empty() || steps.size() == starts.size()),
            "its starts, ends, axes and steps differ in number");
    for (int64_t i = 0; i < starts.size(); ++i) {
      const int64_t axis = resolve_axis(axes.empty() ? i : axes[i], result.rank());
      const int64_t size = result.sizes[axis];
      if (size == 0) continue;
      const int64_t step = steps.empty() ? 1 : std::clamp(steps[i], -size, size);
      require(step != 0, "a step is 0");
      const auto from_start = [&](int64_t index) { return index < 0 ? index + size : index; };
      const int64_t first =
          std::clamp<int64_t>(from_start(starts[i]), 0, step > 0 ? size : size - 1);
      // The engine takes the largest int32 or int64 as the far end, whichever way it steps.
      const bool is_open = ends[i] == INT32_MAX || ends[i] == INT64_MAX;
      const int64_t end =
          is_open && step < 0 ? -1 : std::clamp(from_start(ends[i]), int64_t{-1}, size);
      const int64_t count = std::max<int64_t>(0, (end - first + step - (step > 0 ? 1 : -1)) / step);
      result = step > 0 || count <= 1 ? result.sliced(axis, first, count, step)
                                      : taken(run, result, axis, range(run, first, count, step));
    }
    run.give(std::move(result));
  });
}

void split(Site& site) {
  site.run([given = site.node.integer("axis"), early = site.node.integers("split")](Run& run) {
    const Tensor& input = run.input(0);
    const int64_t axis = resolve_axis(given, input.rank());
    const int64_t size = input.sizes[axis];
    const auto count = static_cast<int64_t>(run.output_count());
    Sizes sizes = run.integers(1, early);
    if (sizes.empty()) {
      sizes = Sizes(count, (size + count - 1) / count);
      sizes.back() = size - sizes[0] * (count - 1);
    }
    int64_t first = 0;
    for (int64_t i = 0; i < count; first += sizes[i++]) {
      require(sizes.size() == count && sizes[i] >= 0 && sizes[i] <= size - first,
              "its pieces do not fit its input");
      run.give(input.sliced(axis, first, sizes[i]), i);
    }
    require(first == size, "its pieces do not fill its input");
  });
}

void tile(Site& site) {
  site.input(1);
  site.run([](Run& run) {
    const Tensor& input = run.input(0);
    const Sizes repeats = run.integers(1);
    require(repeats.size() == input.rank(), "its repeats do not fit its input");
    Tensor spread = input;
    Sizes sizes = input.sizes;
    for (int64_t axis = input.rank() - 1; axis >= 0; --axis) {
      sizes[axis] = checked_product(sizes[axis], repeats[axis]);
      if (repeats[axis] == 1) continue;
      spread = spread.unsqueezed(axis);
      spread.sizes[axis] = repeats[axis];
    }
    run.give(as_reshaped(run, spread, sizes));
  });
}

// One copy, between two views that both have the axes of `pieces` in some order.
void move_blocks(Run& run, const Sizes& pieces, const Order& order, const Sizes& sizes) {
  const Tensor& input = run.input(0);
  const Tensor from = as_reshaped(run, input, pieces).transposed(order);
  const Tensor output =
      run.place(sizes, input.strides[1] == 1 ? channels_last(4) : row_major(4), input.type);
  const std::optional<Tensor> to = output.reshaped(from.sizes);
  if (to) copy(run, from, *to);
  run.give(to ? output : as_reshaped(run, from, sizes));
}

int64_t block_size(const Site& site) {
  const int64_t block = site.node.integer("blocksize");
  refuse_unless(block > 0 && block < 1 << 20, "its blocksize is out of range");
  return block;
}

void depth_to_space(Site& site) {
  site.run([block = block_size(site), is_crd = site.node.text("mode") == "CRD"](Run& run) {
    const Sizes& sizes = run.input(0).sizes;
    require(sizes.size() == 4 && sizes[1] % (block * block) == 0,
            "its input is not an image with a whole number of blocks of channels");
    const int64_t channels = sizes[1] / (block * block);
    const Sizes depth = is_crd ? Sizes{channels, block, block} : Sizes{block, block, channels};
    move_blocks(
        run, sizes.before(1).then(depth).then(sizes.from(2)),
        is_crd ? Order{0, 1, 4, 2, 5, 3} : Order{0, 3, 4, 1, 5, 2},
        {sizes[0], channels, checked_product(sizes[2], block), checked_product(sizes[3], block)});
  });
}

void space_to_depth(Site& site) {
  site.run([block = block_size(site), is_crd = site.node.text("mode") == "CRD"](Run& run) {
    const Sizes& sizes = run.input(0).sizes;
    require(sizes.size() == 4 && sizes[2] % block == 0 && sizes[3] % block == 0,
            "its input is not an image of whole blocks");
    const int64_t height = sizes[2] / block;
    const int64_t width = sizes[3] / block;
    move_blocks(run, {sizes[0], sizes[1], height, block, width, block},
                is_crd ? Order{0, 1, 3, 5, 2, 4} : Order{0, 3, 5, 1, 2, 4},
                {sizes[0], checked_product(sizes[1], block * block), height, width});
  });
}

constexpr Operator kOperators[] = {
    {"ConstantOfShape", 25, Work::kLight, constant_of_shape},
    {"DepthToSpace", 28, Work::kLight, depth_to_space},
    {"Expand", 13, Work::kLight, expand},
    {"Flatten", 25, Work::kNone, flatten},
    {"Identity", 25, Work::kNone, identity},
    {"Reshape", 25, Work::kNone, reshape},
    {"Shape", 25, Work::kNone, shape},
    {"Size", 25, Work::kNone, size},
    {"Slice", 13, Work::kLight, slice},
    {"SpaceToDepth", 28, Work::kLight, space_to_depth},
    {"Split", 18, Work::kLight, split},
    {"Squeeze", 25, Work::kNone, squeeze},
    {"Tile", 13, Work::kLight, tile},
    {"Transpose", 25, Work::kLight, transpose},
    {"Unsqueeze", 25, Work::kNone, unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace lanewise::onnx
