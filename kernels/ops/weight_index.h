// Finds weights in the caller's tensor: each index moves the element by its own offset.
#pragma once

#include "kernels/ops/layer_source.h"

namespace lw {

// With the caller's own groups.
inline Layer as_described(Layer layer, const LayerSource& source) {
  layer.groups *= source.merged_groups;
  return layer;
}

class WeightIndex {
 public:
  WeightIndex(const Layer& layer, const LayerSource& source) : layer_(layer), source_(source) {}

  Index of_output(Index output) const {
    if (!layer_.is_transposed) return output * source_.output_stride;
    const Index group = output / layer_.group_outputs();
    return group * layer_.group_inputs() * source_.input_stride +
           output % layer_.group_outputs() * source_.output_stride;
  }

  Index of_input(Index input) const { return input * source_.input_stride; }

  Index of_tap(Index tap) const {
    if (layer_.is_transposed) tap = layer_.taps() - 1 - tap;
    Index offset = 0;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      offset += tap % layer_.axes[axis].kernel * source_.kernel_stride[axis];
      tap /= layer_.axes[axis].kernel;
    }
    return offset;
  }

  // Calls visit(tap, input, element) for each weight of one output.
  template <class Visit>
  void for_each_weight(Index output, Visit visit) const {
    const Index start = of_output(output);
    const Index inputs = layer_.group_inputs();
    for (Index tap = 0; tap < layer_.taps(); ++tap) {
      const Index first = start + of_tap(tap);
      for (Index input = 0; input < inputs; ++input) visit(tap, input, first + of_input(input));
    }
  }

 private:
  const Layer& layer_;
  const LayerSource& source_;
};

}  // namespace lw
