#include "kernels/ops/conv/geometry.h"

#include <lanewise/window.h>

#include <numeric>

namespace lw {
namespace {

void split_same_padding(Index total, int32_t padding, Axis& axis) {
  axis.pad_begin = padding == LW_PADDING_SAME_UPPER ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

void resolve_transposed(const Layer& layer, Axis& axis) {
  const Index full = product(axis.input - 1, axis.stride) + axis.reach() + axis.output_padding;
  if (layer.padding == LW_PADDING_EXPLICIT) {
    axis.output = full - axis.pad_begin - axis.pad_end;
  } else {
    axis.output = product(axis.input, axis.stride);
    split_same_padding(std::max<Index>(full - axis.output, 0), layer.padding, axis);
  }
}

void resolve_forward(const Layer& layer, Axis& axis) {
  if (layer.padding != LW_PADDING_EXPLICIT) {
    axis.output = divide_up(axis.input, axis.stride);
    const Index needed = (axis.output - 1) * axis.stride + axis.reach();
    split_same_padding(std::max<Index>(needed - axis.input, 0), layer.padding, axis);
    return;
  }
  const Index slack = axis.input + axis.pad_begin + axis.pad_end - axis.reach();
  const Index travel = layer.ceil_mode ? slack + axis.stride - 1 : slack;
  axis.output = travel < 0 ? 0 : travel / axis.stride + 1;
  const bool starts_in_end_pad = (axis.output - 1) * axis.stride >= axis.input + axis.pad_begin;
  if (layer.ceil_mode && starts_in_end_pad) --axis.output;
}

// Of `count` taps that lie `step` apart from `position` on, how many come before `limit`.
Index taps_before(Index limit, Index position, Index step, Index count) {
  if (position >= limit) return 0;
  return position + (count - 1) * step < limit ? count : divide_up(limit - position, step);
}

// Appends the spans of an ordinary convolution. `phase` holds all its outputs and taps, and the
// position of the first, which may be outside the input.
Span* append_spans(const Axis& axis, const Steps& steps, const Span& phase, Span* spans) {
  Span* const start = spans;
  const Index taps = phase.taps.count;
  for (Index done = 0; done < phase.outputs.count;) {
    const Index position = phase.input + done * steps.input_per_output;
    const Index skipped = taps_before(0, position, steps.input_per_tap, taps);
    const Index inside = taps_before(axis.input, position, steps.input_per_tap, taps) - skipped;
    Span span{{phase.outputs.first + done * steps.output, 1},
              {},
              0,
              taps_before(axis.input + axis.pad_end, position, steps.input_per_tap, taps)};
    if (inside > 0) {
      span.taps = {phase.taps.first + skipped * steps.tap, inside};
      span.input = position + skipped * steps.input_per_tap;
    }
    if (inside > 0 && inside == taps) {
      const Index room = axis.input - 1 - position - (taps - 1) * steps.input_per_tap;
      span.outputs.count = std::min(room / steps.input_per_output + 1, phase.outputs.count - done);
    }
    done += span.outputs.count;

    Span* const last = spans == start ? nullptr : spans - 1;
    if (last != nullptr && last->taps.first == span.taps.first &&
        last->taps.count == span.taps.count && last->padded_taps == span.padded_taps) {
      last->outputs.count += span.outputs.count;
    } else {
      *spans++ = span;
    }
  }
  return spans;
}

}  // namespace

Axis resolve_axis(const Layer& layer, int axis, Index input_size) {
  Axis resolved{layer.axes[axis]};
  resolved.input = input_size;
  if (layer.is_global) {
    resolved.kernel = input_size;
  } else if (layer.is_transposed) {
    resolve_transposed(layer, resolved);
  } else {
    resolve_forward(layer, resolved);
  }
  return resolved;
}

Steps steps_of(const Axis& axis, bool is_transposed) {
  if (!is_transposed) return {1, axis.stride, 1, axis.dilation};
  const Index common = std::gcd(axis.stride, axis.dilation);
  return {axis.stride, 1, axis.stride / common, axis.dilation / common};
}

Index find_spans(const Axis& axis, bool is_transposed, Range outputs, Span* spans) {
  const Steps steps = steps_of(axis, is_transposed);
  if (!is_transposed) {
    const Span all{outputs, {0, axis.kernel}, outputs.first * axis.stride - axis.pad_begin, 0};
    return append_spans(axis, steps, all, spans) - spans;
  }
  Span* end = spans;
  for (Index first = outputs.first; first < outputs.first + std::min(outputs.count, axis.stride);
       ++first) {
    Span phase{{first, divide_up(outputs.end() - first, axis.stride)}, {}, 0, 0};
    // Positions in the input as if stride - 1 zeros stood between its pixels.
    const Index origin = first + axis.pad_begin - (axis.reach() - 1);
    for (Index tap = 0; tap < std::min(axis.kernel, steps.tap); ++tap) {
      if ((origin + tap * axis.dilation) % axis.stride != 0) continue;
      phase.taps = {tap, divide_up(axis.kernel - tap, steps.tap)};
      phase.input = (origin + tap * axis.dilation) / axis.stride;
    }
    end = append_spans(axis, steps, phase, end);
  }
  return end - spans;
}

}  // namespace lw
