// Layers of which each reads the output of the one before.
#pragma once

#include <lanewise/chain.h>

#include <span>

#include "kernels/ops/conv/geometry.h"

namespace lw {

constexpr size_t kMaxChainLayers = LW_MAX_CHAIN_LAYERS;

// Only the first run has an input, and only the last an output. A dense layer's batch is all the
// pixels that reach it.
struct Chain {
  std::span<const LayerRun> runs;
  Index images;
  int rank;
  Sizes input_size;
};

inline Index output_pixel_bytes(const LayerRun& run) {
  return product(run.output_stride, element_bytes(run.layer.output));
}

// From one pixel to the next, of the tensor between two layers.
inline Index stride_between(const Layer& from, const Layer& to) {
  // Whole cache lines suit a depthwise layer. But activations other than a clamp, and narrow
  // groups, do best with no gaps.
  const Index channels = from.output_channels;
  const bool pads = from.output.type == LW_TYPE_F32 && channels > 2 * kPanel &&
                    from.activation.kind <= LW_ACTIVATION_CLAMP &&
                    (to.groups == 1 || to.groups == to.output_channels);
  return pads ? round_up(channels, kPanel) : channels;
}

}  // namespace lw
