#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// The library would take strides that are all 0 for its default.
Tensor with_some_stride(Run& run, const Tensor& tensor) {
  const bool has_one = std::ranges::any_of(tensor.strides, [](int64_t step) { return step != 0; });
  return has_one || tensor.count() <= 1 ? tensor : copied(run, tensor, row_major(tensor.rank()));
}

Tensor reduced_along(Run& run, int64_t kind, const Tensor& input, int64_t axis,
                     const Tensor& centre) {
  Tensor output = run.temporary(input.type, input.sizes.with(axis, 1), input.order());
  in_pieces<3>({output, with_some_stride(run, input), centre}, axis,
               [&](const auto& pieces, int64_t along) {
                 auto desc = make<lw_reduce_desc>();
                 desc.kind = kind;
                 desc.axis = along;
                 desc.output = pieces[0].as_output();
                 desc.input = pieces[1].as_input();
                 desc.centre = pieces[2].distinct().as_input();
                 reduce(desc, run.context());
               });
  return output;
}

}  // namespace

void evaluate(Run& run, std::span<const Tensor* const> inputs, std::span<const lw_step> steps,
              const Tensor& output) {
  if (output.count() == 0) return;
  const auto call = [&](const auto& input_at, const Tensor& to) {
    std::array<lw_tensor, LW_MAX_INPUTS> given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      lw_tensor& tensor = given[i] = input_at(i).as_input();
      for (int axis = 0; axis < tensor.rank; ++axis) {
        if (tensor.stride[axis] == 0 && tensor.size[axis] > 1) tensor.size[axis] = 1;
      }
    }
    const lw_formula_desc desc{sizeof desc,  given.data(),      std::ssize(inputs),
                               steps.data(), std::ssize(steps), to.as_output()};
    lanewise::evaluate(desc, run.context());
  };
  if (output.rank() <= LW_MAX_RANK)
    return call([&](size_t i) -> const Tensor& { return *inputs[i]; }, output);
  std::array<Tensor, LW_MAX_INPUTS + 1> all{output};
  for (size_t i = 0; i < inputs.size(); ++i) all[i + 1] = inputs[i]->broadcast(output.sizes);
  in_pieces(all, output.order().back(), [&](const auto& pieces, int64_t /*axis*/) {
    call([&](size_t i) -> const Tensor& { return pieces[i + 1]; }, pieces[0]);
  });
}

void evaluate(Run& run, std::initializer_list<Tensor> inputs, std::initializer_list<lw_step> steps,
              const Tensor& output) {
  std::array<const Tensor*, LW_MAX_INPUTS> pointers;
  std::ranges::transform(inputs, pointers.begin(), [](const Tensor& input) { return &input; });
  evaluate(run, std::span(pointers).first(inputs.size()), steps, output);
}

Tensor evaluated(Run& run, std::initializer_list<Tensor> inputs,
                 std::initializer_list<lw_step> steps, Type type) {
  Sizes sizes;
  for (const Tensor& input : inputs) sizes = broadcast_sizes(sizes, input.sizes);
  const Tensor& first = *inputs.begin();
  const bool follows = first.distinct().sizes == sizes;
  Tensor output = run.temporary(type, sizes, follows ? first.order() : row_major(sizes.size()));
  evaluate(run, inputs, steps, output);
  return output;
}

void copy(Run& run, const Tensor& from, const Tensor& to) {
  if (from.repeats > 1) {
    const int64_t axis = from.repeated_axis + to.rank() - from.rank();
    const Tensor once = from.distinct();
    for (int64_t i = 0; i < from.repeats; ++i)
      copy(run, once, to.sliced(axis, i, to.sizes[axis] / from.repeats, from.repeats));
    return;
  }
  if (from.is(to)) return;
  // Shape arithmetic joins thousands of single numbers.
  if (from.type == to.type && from.sizes == to.sizes && to.rank() <= 1 &&
      to.count() <= LW_MAX_RANK && from.is_row_major() && to.is_row_major()) {
    std::copy_n(from.data, to.count() * bytes_of(to.type), to.data);
    return;
  }
  const Tensor* input = &from;
  evaluate(run, {&input, 1}, {}, to);
}

Tensor copied(Run& run, const Tensor& tensor, const Order& order) {
  Tensor result = run.temporary(tensor.type, tensor.sizes, order);
  copy(run, tensor, result);
  return result;
}

Tensor as_type(Run& run, const Tensor& tensor, Type type) {
  if (tensor.type == type) return tensor;
  const Tensor once = tensor.distinct();
  Tensor result = run.temporary(type, once.sizes, once.order());
  copy(run, once, result);
  result.sizes = tensor.sizes;
  result.repeated_axis = tensor.repeated_axis;
  result.repeats = tensor.repeats;
  return result;
}

Tensor as_rows(Run& run, const Tensor& tensor, const Order& order) {
  return tensor.row_stride(order) ? tensor : copied(run, tensor, order);
}

Tensor as_dense(Run& run, const Tensor& tensor, const Order& order) {
  return tensor.is_dense(order) ? tensor : copied(run, tensor, order);
}

Tensor as_reshaped(Run& run, const Tensor& tensor, const Sizes& sizes) {
  require(element_count(sizes) == tensor.count(), "an input has the wrong size");
  if (std::optional<Tensor> direct = tensor.reshaped(sizes); direct && direct->repeats == 1)
    return *direct;
  const Tensor plain = copied(run, tensor, row_major(tensor.rank()));
  Tensor result = Tensor::dense(plain.data, plain.type, sizes);
  result.lease = plain.lease;
  return result;
}

Tensor with_plain_rows(Run& run, const Tensor& tensor) {
  if (tensor.sizes.back() == 1) return with_some_stride(run, tensor);
  if (tensor.strides.back() == 1) return tensor;
  Tensor once = tensor.distinct();
  once.sizes.back() = tensor.sizes.back();
  return copied(run, once, row_major(once.rank())).broadcast(tensor.sizes);
}

Tensor along_channels(const Tensor& vector, const Tensor& x) {
  // The engine takes a vector as one channel.
  if (x.rank() == 0 || vector.sizes != Sizes{x.rank() > 1 ? x.sizes[1] : 1})
    reject("its input is " + to_text(x.sizes) + ", but its channels' parameters are " +
           to_text(vector.sizes));
  return vector.unsqueezed(1, std::max<int64_t>(x.rank() - 2, 0));
}

Tensor range(Run& run, int64_t first, int64_t count, int64_t step) {
  Tensor result = run.temporary(Type::kInt64, {count});
  auto* numbers = reinterpret_cast<uint64_t*>(result.data);
  for (int64_t i = 0; i < count; ++i) numbers[i] = first + i * static_cast<uint64_t>(step);
  return result;
}

Tensor reduced(Run& run, int64_t kind, const Tensor& input, const Sizes& axes,
               const Tensor& centre) {
  if (axes.empty()) return reduced(run, kind, input.unsqueezed(0), {0}, centre).at(0, 0);
  const bool is_sum = kind <= LW_REDUCE_SUM_OF_SQUARES;
  // Only the last step may divide integers.
  if (kind == LW_REDUCE_MEAN && input.type == Type::kInt64 && axes.size() > 1) {
    const Tensor sums = reduced(run, LW_REDUCE_SUM, input, axes);
    const int64_t terms = input.count() / std::max<int64_t>(sums.count(), 1);
    return evaluated(run, {sums, Tensor::of(terms)}, {step(LW_STEP_DIVIDE, 0, 1)}, Type::kInt64);
  }
  // From the last axis back, whatever the layout, so that the bits are the same in any.
  Tensor result = input;
  for (int64_t i = axes.size() - 1; i >= 0; --i) {
    const bool is_first = i == axes.size() - 1;
    if (!is_first && result.sizes[axes[i]] == 1) continue;
    result = reduced_along(
        run, !is_first && is_sum && kind != LW_REDUCE_MEAN ? int64_t{LW_REDUCE_SUM} : kind, result,
        axes[i], is_first && centre.is_present() ? centre.with_rank(input.rank()) : Tensor{});
  }
  return result;
}

void gather(Run& run, const Tensor& input, int64_t axis, const Tensor& indices,
            const Tensor& output) {
  const Tensor wide = as_type(run, indices, Type::kInt64).distinct().with_rank(output.rank());
  in_pieces<3>({output, with_some_stride(run, input), wide}, axis,
               [&](const auto& pieces, int64_t along) {
                 const lw_index_desc desc{sizeof desc, along, pieces[1].as_input(),
                                          pieces[2].as_input(), pieces[0].as_output()};
                 lanewise::gather(desc, run.context());
               });
}

Tensor taken(Run& run, const Tensor& input, int64_t axis, const Tensor& indices) {
  const Tensor list = as_reshaped(run, indices, {indices.count()});
  // An axis of size 1 has no place in the order, and the outermost keeps rows whole.
  const Tensor output =
      run.temporary(input.type, input.sizes.with(axis, list.count()), input.order());
  gather(run, input, axis, list.unsqueezed(1, input.rank() - 1 - axis), output);
  return as_reshaped(run, output,
                     input.sizes.before(axis).then(indices.sizes).then(input.sizes.from(axis + 1)));
}

}  // namespace lanewise::onnx
