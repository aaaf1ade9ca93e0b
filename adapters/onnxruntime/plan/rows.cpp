// Steps that go element by element, or row by row.
#include "adapters/onnxruntime/batch_norm.h"
#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

// get_ending(frame) gives the scale, bias and activation in each run, and may read `parameters`.
template <class GetEnding>
View add_scale_shift(Planner& planner, const Operation& operation, const Order& order,
                     const std::array<View, 4>& parameters, GetEnding get_ending) {
  const View given = planner.input(operation, 0);
  View output = planner.place(operation.output, given.sizes, order);
  const View from = given.rank() == 0 ? given : planner.with_plain_rows(given.transposed(order));
  const View to = output.transposed(order);
  planner.add_step(to, {from, parameters[0], parameters[1], parameters[2], parameters[3]},
                   [=, activation = operation.ending.activation](const Frame& frame) {
                     const Ending& ending = get_ending(frame);
                     auto desc = frame.writing<lw_scale_shift_desc>(to);
                     desc.input = frame.tensor(from);
                     desc.scale = data_or_null(ending.scale);
                     desc.bias = data_or_null(ending.bias);
                     desc.activation = activation;
                     scale_shift(desc, frame.context);
                   });
  return output;
}

Order order_for_channels(const View& input, int64_t channels) {
  if (input.rank() < 2 || input.sizes[1] != channels) {
    throw std::invalid_argument("its input is " + to_text(input.sizes) + ", but it takes " +
                                std::to_string(channels) + " channels");
  }
  return channels_last(input.rank());
}

// A copy of an operand whose strides vectors could not follow.
View following(Planner& planner, const View& operand, const Sizes& sizes, const Order& order) {
  if (sizes.empty() || operand.broadcast(sizes).strides[order.back()] <= 1) return operand;
  Sizes padded = operand.sizes;
  padded.insert(padded.begin(), sizes.size() - padded.size(), 1);
  return planner.as_dense(operand.broadcast(padded), order);
}

// The layout of an operand that is not broadcast; channels-last rather than row-major.
Order order_of_result(const View& a, const View& b, const Sizes& sizes) {
  const auto is_plain = [](const View& view) { return view.is_dense(row_major(view.rank())); };
  if (a.sizes == sizes && (b.sizes != sizes || !is_plain(a))) return a.order();
  return b.sizes == sizes ? b.order() : row_major(std::ssize(sizes));
}

// The axes from `axis` on, as one.
View joined_from(Planner& planner, const View& view, int64_t axis) {
  Sizes sizes(view.sizes.begin(), view.sizes.begin() + axis);
  sizes.push_back(element_count(std::span(view.sizes).subspan(axis)));
  return planner.with_plain_rows(planner.as_reshaped(view, sizes));
}

}  // namespace

View plan(Planner& planner, const Operation& operation, const Elementwise& /*elementwise*/) {
  const View input = planner.input(operation, 0);
  const Ending& ending = operation.ending;
  const Order order =
      ending.scale.empty() ? input.order() : order_for_channels(input, std::ssize(ending.scale));
  return add_scale_shift(planner, operation, order, {},
                         [&ending](const Frame&) -> const Ending& { return ending; });
}

View plan(Planner& planner, const Operation& operation, const BatchNorm& norm) {
  const int64_t channels = planner.input(operation, 1).count();
  std::array<View, 4> given;
  for (size_t i = 0; i < given.size(); ++i) {
    const View parameter = planner.input(operation, i + 1);
    require(parameter.sizes == Sizes{channels}, "its parameters differ in size");
    given[i] = planner.as_dense(parameter, {0});
  }
  const Order order = order_for_channels(planner.input(operation, 0), channels);
  return add_scale_shift(planner, operation, order, given, [=](const Frame& frame) {
    return fold_batch_norm(
        {frame.at(given[0]), frame.at(given[1]), frame.at(given[2]), frame.at(given[3])}, channels,
        norm.epsilon);
  });
}

View plan(Planner& planner, const Operation& operation, const Binary& binary) {
  View result = planner.input(operation, 0);
  for (size_t i = 1; i < operation.inputs.size(); ++i) {
    const bool is_last = i + 1 == operation.inputs.size();
    const View next = planner.input(operation, i);
    const Sizes sizes = broadcast_sizes(result.sizes, next.sizes);
    const Order order = order_of_result(result, next, sizes);
    const View a = following(planner, result, sizes, order);
    const View b = following(planner, next, sizes, order);
    result =
        is_last ? planner.place(operation.output, sizes, order) : planner.temporary(sizes, order);
    const lw_activation activation = is_last ? operation.ending.activation : lw_activation{};
    planner.add_step(result, {a, b}, [=](const Frame& frame) {
      auto desc = frame.writing<lw_binary_desc>(result);
      desc.kind = binary.operation;
      desc.a = frame.tensor(a);
      desc.b = frame.tensor(b);
      desc.activation = activation;
      lanewise::binary(desc, frame.context);
    });
  }
  return result;
}

View plan(Planner& planner, const Operation& operation, const Softmax& softmax) {
  const View given = planner.input(operation, 0);
  const int64_t axis = resolve_axis(softmax.axis, given.rank());
  const Order order =
      softmax.spans_later_axes ? row_major(given.rank()) : with_innermost(given.rank(), axis);
  const int64_t joined = softmax.spans_later_axes ? axis : given.rank() - 1;
  View output = planner.temporary(given.sizes, order);
  const View from = joined_from(planner, given.transposed(order), joined);
  const View to = joined_from(planner, output.transposed(order), joined);
  planner.add_step(to, {from}, [=](const Frame& frame) {
    auto desc = frame.writing<lw_softmax_desc>(to);
    desc.input = frame.tensor(from);
    lanewise::softmax(desc, frame.context);
  });
  return output;
}

View plan(Planner& planner, const Operation& operation, const Norm& norm) {
  const View given = planner.input(operation, 0);
  const int64_t axis = resolve_axis(norm.axis, given.rank());
  const Sizes row(given.sizes.begin() + axis, given.sizes.end());
  const Ending& ending = operation.ending;
  for (const std::vector<float>* folded : {&ending.scale, &ending.bias})
    require(folded->empty() || std::ssize(*folded) == element_count(row),
            "its rows are not as long as the model declares");
  const auto parameter = [&](size_t index) {
    const View view = planner.input(operation, index);
    return view.is_present() ? planner.as_dense(view.broadcast(row), row_major(std::ssize(row)))
                             : view;
  };
  const View scale = parameter(1);
  const View bias = parameter(2);
  View output = planner.temporary(given.sizes, row_major(given.rank()));
  const View from = joined_from(planner, given, axis);
  const View to = joined_from(planner, output, axis);
  planner.add_step(to, {from, scale, bias}, [=, &ending](const Frame& frame) {
    auto desc = frame.writing<lw_norm_desc>(to);
    desc.kind = norm.kind;
    desc.input = frame.tensor(from);
    desc.scale = scale.is_present() ? frame.at(scale) : data_or_null(ending.scale);
    desc.bias = bias.is_present() ? frame.at(bias) : data_or_null(ending.bias);
    desc.epsilon = norm.epsilon;
    lanewise::norm(desc, frame.context);
  });
  return output;
}

}  // namespace lanewise::onnx
