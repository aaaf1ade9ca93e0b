// Packs weights as blocks of 16-bit fixed point, for the direct method or Winograd's.
#include <cfloat>
#include <cstring>

#include "kernels/ops/conv/winograd_weights.h"
#include "kernels/ops/quantized/half.h"

namespace lw {
namespace {

// One block of a panel. It sees each weight twice: to find the scales, and then to write the codes.
class PanelBlock {
 public:
  void measure(Index column, double weight) {
    squares_[column] += weight * weight;
    largest_[column] = std::max(largest_[column], std::abs(weight));
  }

  void write_scales(const float* units, float* line) {
    for (Index j = 0; j < kPanel; ++j) {
      const double least =
          std::max(std::sqrt(squares_[j]) / kInt16WeightNorm, largest_[j] / kLargestInt16);
      if (!(squares_[j] <= DBL_MAX)) {
        line[j] = NAN;
      } else if (least > 0) {
        // Rounded up, so that a subnormal scale keeps the bounds too.
        line[j] = std::nextafter(static_cast<float>(least / units[j]), INFINITY);
        factors_[j] = 1 / (double{line[j]} * units[j]);
      }
    }
  }

  void write(Index k, Index column, double weight, float* lines) const {
    if (factors_[column] == 0) return;
    constexpr double kRounder = 0x1.8p52;
    const auto code = static_cast<int16_t>(weight * factors_[column] + kRounder - kRounder);
    auto* pair = reinterpret_cast<std::byte*>(lines + (k >> 1) * kPanel + column);
    std::memcpy(pair + (k & 1) * sizeof code, &code, sizeof code);
  }

 private:
  double squares_[kPanel] = {};
  double largest_[kPanel] = {};
  double factors_[kPanel] = {};
};

class Packer {
 public:
  Packer(const Layer& layer, const LayerSource& source, std::byte* memory)
      : layer_(layer),
        source_(source),
        index_(layer, source),
        blocks_(layer.int16_blocks()),
        weights_(reinterpret_cast<float*>(memory + layer.weights_offset)),
        scales_(reinterpret_cast<float*>(memory + layer.scale_offset)) {}

  // `panel` counts through all the groups.
  void pack_panel(Index panel, Range outputs) {
    choose_units(outputs);
    float* lines = weights_ + panel * blocks_.lines() * kPanel;
    for (Index block = 0; block < blocks_.count(); ++block) {
      if (layer_.is_winograd()) {
        pack_points(panel, block, lines);
      } else {
        for (Index tap = 0; tap < layer_.taps(); ++tap) pack_tap(outputs, block, tap, lines);
      }
    }
  }

 private:
  float weight_at(Index element) const {
    if (source_.format == LW_WEIGHTS_F32)
      return static_cast<const float*>(source_.weights)[element];
    const uint16_t half = static_cast<const uint16_t*>(source_.weights)[element];
    return source_.format == LW_WEIGHTS_F16 ? from_f16(half) : from_bf16(half);
  }

  // A column's unit goes into the layer's own scale.
  void choose_units(Range outputs) {
    for (Index j = 0; j < outputs.count; ++j) {
      bool is_large = false;
      index_.for_each_weight(outputs.first + j, [&](Index, Index, Index element) {
        is_large |= std::abs(weight_at(element)) > kLargestPlainInt16Scale;
      });
      units_[j] = is_large ? kLargeInt16Unit : 1;
      float& scale = scales_[outputs.first + j];
      scale = source_.scale == nullptr ? units_[j] : scale * units_[j];
    }
  }

  void pack_tap(Range outputs, Index block, Index tap, float* panel) const {
    const Range inputs = blocks_.terms_of({block, 1});
    Index starts[kPanel];
    for (Index j = 0; j < outputs.count; ++j)
      starts[j] = index_.of_output(outputs.first + j) + index_.of_tap(tap);
    const auto for_each = [&](auto visit) {
      for (Index k = 0; k < inputs.count; ++k) {
        const Index offset = index_.of_input(inputs.first + k);
        for (Index j = 0; j < outputs.count; ++j) visit(k, j, weight_at(starts[j] + offset));
      }
    };
    const Segment segment = blocks_.segment(block, 0, tap);
    float* lines = panel + segment.b_row * kPanel;
    PanelBlock codes;
    for_each([&](Index /*k*/, Index j, double weight) { codes.measure(j, weight); });
    codes.write_scales(units_, lines + segment.depth * kPanel);
    for_each([&](Index k, Index j, double weight) { codes.write(k, j, weight, lines); });
  }

  void pack_points(Index panel, Index block, float* first_point) const {
    const WinogradWeights winograd(layer_, index_, static_cast<const float*>(source_.weights));
    const Range inputs = blocks_.terms_of({block, 1});
    const Segment segment = blocks_.segment(block);
    const Index point_stride = round_up(layer_.output_channels, kPanel) * blocks_.lines();
    float* lines = first_point + segment.b_row * kPanel;
    PanelBlock codes[kMostWinogradPoints];
    for (Index k = 0; k < inputs.count; ++k) {
      winograd.transform(panel, inputs.first + k, [&](Index point, Index j, double weight) {
        codes[point].measure(j, weight);
      });
    }
    for (Index point = 0; point < layer_.winograd_points(); ++point)
      codes[point].write_scales(units_, lines + point * point_stride + segment.depth * kPanel);
    for (Index k = 0; k < inputs.count; ++k) {
      winograd.transform(panel, inputs.first + k, [&](Index point, Index j, double weight) {
        codes[point].write(k, j, weight, lines + point * point_stride);
      });
    }
  }

  const Layer& layer_;
  const LayerSource& source_;
  WeightIndex index_;
  Int16Blocks blocks_;
  float* weights_;
  float* scales_;
  float units_[kPanel] = {};
};

}  // namespace

void pack_int16(const Layer& layer, const LayerSource& source, std::byte* memory) {
  Packer packer(layer, source, memory);
  const Index outputs = layer.group_outputs();
  const Index panels = divide_up(outputs, kPanel);
  for (Index panel = 0; panel < layer.groups * panels; ++panel) {
    const Range columns = piece(panel % panels, kPanel, outputs);
    packer.pack_panel(panel, {panel / panels * outputs + columns.first, columns.count});
  }
}

}  // namespace lw
