// Steps for convolutions and pools, with the empty and undersized images that the engine allows.
#include "adapters/onnxruntime/plan/layer_steps.h"

namespace lanewise::onnx {
namespace {

// How far a window can move along an axis. It is negative if the window overhangs the image.
int64_t room_for(const lw_window& window, int axis, int64_t size) {
  return size + window.pad_begin[axis] + window.pad_end[axis] - reach_of(window, axis);
}

// As the engine has it: the division rounds towards zero, so a window may overhang a small image.
int64_t output_size(const lw_window& window, int axis, int64_t size, bool rounds_up) {
  const int64_t stride = window.stride[axis];
  if (window.padding != LW_PADDING_EXPLICIT) return (size + stride - 1) / stride;
  const int64_t room = room_for(window, axis, size);
  const int64_t count = (rounds_up && room > 0 ? room + stride - 1 : room) / stride + 1;
  const bool starts_in_end_pad = (count - 1) * stride >= size + window.pad_begin[axis];
  return rounds_up && starts_in_end_pad ? count - 1 : count;
}

Sizes output_sizes(const lw_conv_desc& desc, Sizes sizes) {
  const lw_window& window = desc.window;
  sizes[1] = desc.output_channels;
  for (int i = 0; i < window.rank; ++i) {
    int64_t& size = sizes[i + 2];
    if (desc.transposed == 0) {
      size = output_size(window, i, size, false);
    } else if (window.padding != LW_PADDING_EXPLICIT) {
      size *= window.stride[i];
    } else {
      size = (size - 1) * window.stride[i] + reach_of(window, i) + desc.output_padding[i] -
             window.pad_begin[i] - window.pad_end[i];
    }
  }
  return sizes;
}

// For a layer whose sums have no terms: zeros go through its ending.
View plan_ending_alone(Planner& planner, const Operation& operation, const Sizes& sizes) {
  require(std::ranges::min(sizes) >= 0, "its input is smaller than its window");
  const int64_t rank = std::ssize(sizes);
  if (element_count(sizes) == 0) {
    const ValueId residual = operation.ending.residual;
    const Sizes all =
        residual == kNone ? sizes : broadcast_sizes(sizes, planner.view_of(residual).sizes);
    return planner.temporary(all, row_major(std::ssize(all)));
  }
  auto desc = operation.complete(make<lw_pool_desc>());
  desc.channels = sizes[1];
  desc.window.rank = static_cast<int32_t>(rank - 2);
  std::fill_n(desc.window.kernel, desc.window.rank, 1);
  return plan_layer(planner, operation, planner.make_layer(desc),
                    planner.zeros(sizes, channels_last(rank)));
}

View plan_pool(Planner& planner, const Operation& operation, const Pool& pool, const View& input) {
  lw_pool_desc desc = operation.complete(pool.desc);
  lw_window& window = desc.window;
  if (desc.global != 0) window.rank = static_cast<int32_t>(input.rank() - 2);
  require(input.rank() == window.rank + 2, "its input has the wrong number of axes");
  desc.channels = input.sizes[1];
  Sizes sizes = input.sizes;
  for (int i = 0; i < window.rank; ++i) {
    const int64_t size = input.sizes[i + 2];
    sizes[i + 2] = desc.global != 0 ? 1 : output_size(window, i, size, desc.ceil_mode != 0);
    if (desc.global != 0 || window.padding != LW_PADDING_EXPLICIT) continue;
    const int64_t overhang = -room_for(window, i, size);
    if (overhang <= 0) continue;
    // The library's windows never overhang, so this one gains a pad or loses taps, and stays put.
    window.stride[i] = reach_of(window, i);
    if (pool.counts_overhang) {
      window.pad_end[i] += overhang;
    } else {
      window.kernel[i] -= (overhang + window.dilation[i] - 1) / window.dilation[i];
    }
  }
  if (input.count() == 0 || std::ranges::min(sizes) <= 0)
    return plan_ending_alone(planner, operation, sizes);
  return plan_layer(planner, operation, planner.make_layer(desc), input);
}

// Over any axes, which become one. Of the ending, only an activation can come here.
View plan_reduction(Planner& planner, const Operation& operation, const Pool& pool,
                    const View& input, const std::vector<bool>& is_reduced) {
  Order order = row_major(input.rank());
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return !is_reduced[axis]; });
  Sizes joined{1, 1, 1};
  for (const int64_t axis : order) joined[is_reduced[axis] ? 2 : 1] *= input.sizes[axis];
  return plan_pool(planner, operation, pool, planner.as_reshaped(input.transposed(order), joined));
}

// The weights come with each run.
View plan_unpacked(Planner& planner, const Operation& operation, lw_conv_desc desc) {
  const View input = planner.input(operation, 0);
  const View given = planner.input(operation, 1);
  View bias = planner.input(operation, 2);
  require(given.rank() == input.rank() &&
              std::equal(given.sizes.begin() + 2, given.sizes.end(), desc.window.kernel),
          "its weights do not have its kernel's shape");
  desc.input_channels = given.sizes[1] * desc.groups;
  desc.output_channels = given.sizes[0];
  if (desc.transposed != 0) std::swap(desc.input_channels, desc.output_channels);
  require(!bias.is_present() || bias.count() == desc.output_channels,
          "its bias has the wrong size");
  if (input.count() == 0 || given.count() == 0) {
    const Sizes sizes = output_sizes(desc, input.sizes);
    View output = plan_ending_alone(planner, operation, sizes);
    Sizes by_channel(sizes.size() - 1, 1);
    by_channel[0] = desc.output_channels;
    if (bias.is_present())
      planner.copy(planner.as_reshaped(bias, by_channel).broadcast(sizes), output);
    return output;
  }

  const View weights = planner.as_dense(given, row_major(given.rank()));
  if (bias.is_present()) bias = planner.as_dense(bias, row_major(bias.rank()));
  // Zeros stand in for them while planning.
  const std::vector<float> zeros(weights.count());
  desc.weights = zeros.data();
  const LayerSteps steps(planner, Layer(desc), input);
  View output = steps.place(operation);
  steps.add_step(output, {}, {weights, bias}, [=](const Frame& frame) {
    lw_conv_desc filled = desc;
    filled.weights = frame.at(weights);
    filled.bias = frame.at(bias);
    return std::make_optional<Layer>(filled);
  });
  return output;
}

}  // namespace

View plan(Planner& planner, const Operation& operation, const Pool& pool) {
  const View input = planner.input(operation, 0);
  if (pool.desc.global == 0) return plan_pool(planner, operation, pool, input);

  std::vector<bool> spatial(input.rank());
  for (int64_t axis = 2; axis < input.rank(); ++axis) spatial[axis] = true;
  std::vector<bool> is_reduced = pool.axes.empty() ? spatial : std::vector<bool>(input.rank());
  // The engine's mean of a scalar takes any axes.
  for (const int64_t axis : pool.axes) {
    if (input.rank() > 0) is_reduced[resolve_axis(axis, input.rank())] = true;
  }
  const bool is_image = is_reduced == spatial && input.rank() >= 3 && input.rank() <= 5;
  if (is_image && pool.keeps_axes) return plan_pool(planner, operation, pool, input);
  if (operation.assumed) return planner.unfuse(operation);

  Sizes sizes;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (!is_reduced[axis] || pool.keeps_axes)
      sizes.push_back(is_reduced[axis] ? 1 : input.sizes[axis]);
  }
  return planner.as_reshaped(is_image ? plan_pool(planner, operation, pool, input)
                                      : plan_reduction(planner, operation, pool, input, is_reduced),
                             sizes);
}

View plan(Planner& planner, const Operation& operation, const Conv& conv) {
  const View input = planner.input(operation, 0);
  if (input.rank() != conv.desc.window.rank + 2)
    throw std::invalid_argument("its input is " + to_text(input.sizes) +
                                ", with the wrong number of axes");
  const auto image = std::span(input.sizes).subspan(2);
  lw_conv_desc desc = conv.for_input(image);
  if (!operation.layer) return plan_unpacked(planner, operation, desc);
  if (input.count() == 0 && input.sizes[1] == desc.input_channels)
    return plan_ending_alone(planner, operation, output_sizes(desc, input.sizes));
  if (conv.output_shape.empty() || std::equal(image.begin(), image.end(), desc.input_size_hint))
    return plan_layer(planner, operation, *operation.layer, input);
  desc.weights = conv.weights.data();
  return plan_layer(planner, operation, planner.make_layer(operation.complete(desc)), input);
}

}  // namespace lanewise::onnx
