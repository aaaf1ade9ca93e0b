// Steps that go element by element, or row by row.
#include "adapters/onnxruntime/batch_norm.h"
#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

// `channels` is the size of axis 1, or kDynamic without a scale. get_ending(frame) gives the scale
// and bias in each run, and may read `parameters`.
template <class GetEnding>
View add_scale_shift(Planner& planner, const Operation& operation, const View& input,
                     int64_t channels, const std::array<View, 4>& parameters,
                     GetEnding get_ending) {
  // The engine takes a vector as one channel.
  const bool has_channels = channels != kDynamic;
  const View given =
      has_channels && input.rank() == 1 ? planner.as_reshaped(input, {input.count(), 1}) : input;
  if (has_channels && (given.rank() < 2 || given.sizes[1] != channels)) {
    throw std::invalid_argument("its input is " + to_text(input.sizes) + ", but it takes " +
                                std::to_string(channels) + " channels");
  }
  const Order order = has_channels ? channels_last(given.rank()) : given.order();
  const View output = planner.place(operation.output, given.sizes, order);
  const View rows = given.rank() == 0 ? given : planner.with_plain_rows(given.transposed(order));
  const auto add = [&](const View& to, const View& from, const View& /*none*/) {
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
  };
  Planner::in_pieces(output.transposed(order), rows, {}, add);
  return given.rank() == input.rank() ? output : output.at(1, 0);
}

// A copy of an operand whose strides vectors could not follow.
View following(Planner& planner, const View& operand, const Sizes& sizes, const Order& order) {
  if (sizes.empty() || operand.broadcast(sizes).strides[order.back()] <= 1) return operand;
  return planner.as_dense(operand.with_rank(std::ssize(sizes)), order);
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

// Calls add(to, from) on rows that run along `axis`, and perhaps all later axes.
template <class Add>
View along_rows(Planner& planner, const View& given, int64_t axis, bool spans_later_axes, Add add) {
  const Order order =
      spans_later_axes ? row_major(given.rank()) : with_innermost(given.rank(), axis);
  const int64_t joined = spans_later_axes ? axis : given.rank() - 1;
  View output = planner.temporary(given.sizes, order);
  const View rows = joined_from(planner, given.transposed(order), joined);
  Planner::in_pieces(
      joined_from(planner, output.transposed(order), joined), rows, {},
      [&](const View& to, const View& from, const View& /*none*/) { add(to, from); });
  return output;
}

}  // namespace

View combine(Planner& planner, int64_t kind, const View& left, const View& right,
             lw_activation activation, ValueId output) {
  const Sizes sizes = broadcast_sizes(left.sizes, right.sizes);
  const Order order = order_of_result(left, right, sizes);
  const View first = following(planner, left, sizes, order);
  const View second = following(planner, right, sizes, order);
  View result =
      output == kNone ? planner.temporary(sizes, order) : planner.place(output, sizes, order);
  Planner::in_pieces(result, first, second, [&](const View& to, const View& a, const View& b) {
    planner.add_step(to, {a, b}, [=](const Frame& frame) {
      auto desc = frame.writing<lw_binary_desc>(to);
      desc.kind = kind;
      desc.a = frame.tensor(a);
      desc.b = frame.tensor(b);
      desc.activation = activation;
      lanewise::binary(desc, frame.context);
    });
  });
  return result;
}

View plan(Planner& planner, const Operation& operation, const Elementwise& /*elementwise*/) {
  const Ending& ending = operation.ending;
  return add_scale_shift(planner, operation, planner.input(operation, 0),
                         ending.scale.empty() ? kDynamic : std::ssize(ending.scale), {},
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
  const View input = planner.input(operation, 0);
  require(input.rank() > 0 && channels == (input.rank() > 1 ? input.sizes[1] : 1),
          "its input does not have the channels of its parameters");
  Sizes by_channel(std::max<int64_t>(input.rank() - 1, 1), 1);
  by_channel[0] = channels;
  const View centred =
      combine(planner, LW_BINARY_SUBTRACT, input, planner.as_reshaped(given[2], by_channel));
  return add_scale_shift(planner, operation, centred, channels, given, [=](const Frame& frame) {
    return fold_batch_norm({frame.at(given[0]), frame.at(given[1]), nullptr, frame.at(given[3])},
                           channels, norm.epsilon);
  });
}

View plan(Planner& planner, const Operation& operation, const Binary& binary) {
  const size_t last = operation.inputs.size() - 1;
  View result = planner.input(operation, 0);
  for (size_t i = 1; i < last; ++i)
    result = combine(planner, binary.operation, result, planner.input(operation, i));
  return combine(planner, binary.operation, result, planner.input(operation, last),
                 operation.ending.activation, operation.output);
}

View plan(Planner& planner, const Operation& operation, const Softmax& softmax) {
  View given = planner.input(operation, 0);
  if (given.count() == 0) return given;  // The engine does not even look at the axis.
  return along_rows(planner, given, resolve_axis(softmax.axis, given.rank()),
                    softmax.spans_later_axes, [&](const View& to, const View& from) {
                      planner.add_step(to, {from}, [=](const Frame& frame) {
                        auto desc = frame.writing<lw_softmax_desc>(to);
                        desc.input = frame.tensor(from);
                        lanewise::softmax(desc, frame.context);
                      });
                    });
}

View plan(Planner& planner, const Operation& operation, const Norm& norm) {
  const View input = planner.input(operation, 0);
  // The engine's mean of a scalar takes any axis.
  const bool is_scalar = input.rank() == 0 && !norm.spans_later_axes;
  const View given = input.with_rank(is_scalar ? 1 : 0);
  const int64_t axis = is_scalar ? 0 : resolve_axis(norm.axis, given.rank());
  const Sizes row(given.sizes.begin() + axis, given.sizes.end());
  const View given_scale = planner.input(operation, 1);
  const View given_bias = planner.input(operation, 2);
  // They were declared to be the same for each row, but need not be.
  const bool are_by_column = std::max(given_scale.rank(), given_bias.rank()) <= std::ssize(row);
  const auto by_column = [&](const View& view) {
    return view.is_present() && are_by_column
               ? planner.as_dense(view.broadcast(row), row_major(std::ssize(row)))
               : View{};
  };
  const View scale = by_column(given_scale);
  const View bias = by_column(given_bias);
  const auto add = [&](const View& to, const View& from) {
    planner.add_step(to, {from, scale, bias}, [=, &ending = operation.ending](const Frame& frame) {
      auto desc = frame.writing<lw_norm_desc>(to);
      desc.kind = norm.kind;
      desc.input = frame.tensor(from);
      desc.scale = scale.is_present() ? frame.at(scale) : data_or_null(ending.scale);
      desc.bias = bias.is_present() ? frame.at(bias) : data_or_null(ending.bias);
      desc.epsilon = norm.epsilon;
      lanewise::norm(desc, frame.context);
    });
  };
  View output = along_rows(planner, given, axis, norm.spans_later_axes, add);
  if (are_by_column) return is_scalar ? output.at(0, 0) : output;
  output = combine(planner, LW_BINARY_MULTIPLY, output, given_scale);
  return given_bias.is_present() ? combine(planner, LW_BINARY_ADD, output, given_bias) : output;
}

}  // namespace lanewise::onnx
