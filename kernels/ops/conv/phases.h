// A transposed convolution as an ordinary one at stride 1, whose columns are the phases of the
// stride and, within each, the outputs. One of its pixels is thus a stride's worth of the layer's.
//
//     k = 5, s = 2      taps of phase 0:  4 2 0        A phase that has one tap fewer is short.
//                       taps of phase 1:  - 3 1        It lacks the first.
//
// Each outer phase has two runs of columns: the full phases along x, and the short ones.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

class Phases {
 public:
  struct Run {
    Sizes first;  // Along each axis.
    Index count;  // Along x.
    Index panel;
  };

  explicit Phases(const Layer& layer) : layer_(layer) {}

  static bool applies(const Layer& layer) {
    const auto is_plain = [](const WindowAxis& axis) { return axis.dilation == 1; };
    const Phases phases(layer);
    return layer.is_transposed && layer.groups == 1 && std::ranges::all_of(layer.axes, is_plain) &&
           layer.output_channels <= kMostPhaseOutputs && phases.depth() <= kMostPlainTerms &&
           volume(phases.kernel()) <= kMaxBlockTaps;
  }

  Index taps(int axis) const { return divide_up(layer_.axes[axis].kernel, stride(axis)); }
  Sizes kernel() const { return {taps(0), taps(1), taps(2)}; }
  Index depth() const { return product(volume(kernel()), layer_.input_channels); }
  Index stride(int axis) const { return layer_.axes[axis].stride; }
  // How many phases are not short.
  Index full(int axis) const { return layer_.axes[axis].kernel - (taps(axis) - 1) * stride(axis); }

  Index outer_phases() const { return product(stride(0), stride(1)); }
  Index panels() const { return product(outer_phases(), outer_panels()); }

  Run run(Index outer, bool is_short) const {
    return {{outer / stride(1), outer % stride(1), is_short ? full(2) : 0},
            is_short ? stride(2) - full(2) : full(2),
            outer * outer_panels() + (is_short ? panels_for(full(2)) : 0)};
  }

 private:
  Index panels_for(Index phases) const {
    return divide_up(product(phases, layer_.output_channels), kPanel);
  }
  Index outer_panels() const { return panels_for(full(2)) + panels_for(stride(2) - full(2)); }

  const Layer& layer_;
};

}  // namespace lw
