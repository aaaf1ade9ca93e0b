// Packs f32 weights, for the direct method or transformed for Winograd's.
#include "kernels/ops/conv/phases.h"
#include "kernels/ops/conv/winograd_weights.h"

namespace lw {
namespace {

struct Weights : WeightIndex {
  Weights(const Layer& layer, const LayerSource& source)
      : WeightIndex(layer, source), start(static_cast<const float*>(source.weights)) {}

  const float* start;
};

// One panel, or one row of dots, whose rows of K are `width` apart.
void pack_outputs(const Layer& layer, const Weights& weights, Range outputs, Index width,
                  float* target) {
  const float* columns[kPanel];
  for (Index j = 0; j < outputs.count; ++j)
    columns[j] = weights.start + weights.of_output(outputs.first + j);
  const Index inputs = layer.group_inputs();
  const Index lane_mask = layer.algorithm == Algorithm::kLaneGroups ? inputs - 1 : 0;
  for (Index tap = 0; tap < layer.taps(); ++tap) {
    const Index tap_offset = weights.of_tap(tap);
    for (Index input = 0; input < inputs; ++input, target += width) {
      for (Index j = 0; j < outputs.count; ++j) {
        target[j] = columns[j][tap_offset + weights.of_input(input ^ (j & lane_mask))];
      }
    }
  }
}

void pack_direct(const Layer& layer, const Weights& weights, float* target) {
  const Index width = layer.algorithm == Algorithm::kDots ? 1 : kPanel;
  // Only kPanels starts a new panel for each group.
  const Index run =
      layer.algorithm == Algorithm::kPanels ? layer.group_outputs() : layer.output_channels;
  for (Index start = 0; start < layer.output_channels; start += run) {
    for (Index done = 0; done < run; done += width, target += width * layer.depth()) {
      pack_outputs(layer, weights, {start + done, std::min(width, run - done)}, width, target);
    }
  }
}

// The layer's tap that is `tap` of the phases' own, or -1 if these phases are short of it.
Index tap_of_phase(const Layer& layer, const Sizes& phase, Index tap) {
  const Phases phases(layer);
  Index own = 0;
  for (int i = 0; i < kAxes; ++i) {
    Index later = 1;
    for (int j = i + 1; j < kAxes; ++j) later *= phases.taps(j);
    const Index place =
        tap / later % phases.taps(i) * phases.stride(i) + phases.full(i) - 1 - phase[i];
    if (place < 0) return -1;
    own = own * layer.axes[i].kernel + place;
  }
  return own;
}

void pack_phases(const Layer& layer, const Weights& weights, float* target) {
  const Phases phases(layer);
  const Index inputs = layer.input_channels;
  const Index outputs = layer.output_channels;
  for (Index index = 0; index < 2 * phases.outer_phases(); ++index) {
    const Phases::Run run = phases.run(index / 2, index % 2 == 1);
    for (Index column = 0; column < run.count * outputs; ++column) {
      const Sizes phase{run.first[0], run.first[1], run.first[2] + column / outputs};
      float* to =
          target + (run.panel + column / kPanel) * phases.depth() * kPanel + column % kPanel;
      for (Index tap = 0; tap < volume(phases.kernel()); ++tap, to += inputs * kPanel) {
        const Index own = tap_of_phase(layer, phase, tap);
        if (own < 0) continue;
        const float* from =
            weights.start + weights.of_output(column % outputs) + weights.of_tap(own);
        for (Index input = 0; input < inputs; ++input)
          to[input * kPanel] = from[weights.of_input(input)];
      }
    }
  }
}

}  // namespace

void pack_winograd(const Layer& layer, const LayerSource& source, Range outputs, float* target) {
  const Weights weights(layer, source);
  const WinogradWeights winograd(layer, weights, weights.start);
  const Index point_stride = round_up(layer.output_channels, kPanel) * layer.input_channels;
  target += outputs.first * layer.input_channels;
  for (Index panel = outputs.first / kPanel; panel * kPanel < outputs.end(); ++panel) {
    for (Index input = 0; input < layer.input_channels; ++input, target += kPanel) {
      winograd.transform(panel, input, [&](Index point, Index j, double weight) {
        target[point * point_stride + j] = static_cast<float>(weight);
      });
    }
  }
}

void pack_floats(const Layer& layer, const LayerSource& source, std::byte* memory) {
  auto* target = reinterpret_cast<float*>(memory + layer.weights_offset);
  if (layer.is_winograd()) {
    pack_winograd(layer, source, {0, layer.output_channels}, target);
  } else if (layer.algorithm == Algorithm::kPhases) {
    pack_phases(layer, Weights(layer, source), target);
  } else if (layer.depth() > 0) {
    pack_direct(layer, Weights(layer, source), target);
  }
}

}  // namespace lw
