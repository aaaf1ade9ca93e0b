// A packed layer: this header, then weights and arrays by channel, each starting a cache line. It
// holds no pointer, and nothing in it depends on the tier. It is what a saved layer holds, so
// docs/saved-format.md binds every field and value here.
#pragma once

#include <lanewise/activation.h>

#include <array>
#include <cstddef>

#include "kernels/ops/quantized/encoding.h"
#include "kernels/ops/quantized/int16_blocks.h"

namespace lw {

// Every window has three axes; a lower rank leaves the outer ones at size 1.
constexpr int kAxes = 3;
using Sizes = std::array<Index, kAxes>;

constexpr Index volume(const Sizes& sizes) { return product(sizes[0], sizes[1], sizes[2]); }

// Fixes the order of each sum and the layout of the weights. K counts taps, then input channels.
enum class Algorithm : int32_t {
  kPanels,      // [group][panel][K][kPanel]
  kDots,        // [output][K]
  kLaneGroups,  // [panel][tap][d][kPanel], where output j meets input j ^ d.
  kSpread,      // [panel][tap][kPanel]
  kWinograd2,   // [point][panel][input][kPanel]
  kWinograd4,
  kMaxPool,
  kAveragePool,
  // These are in the lines of tables/weight_types.h.
  kInt8,           // [group][panel][K / kDotDepth]
  kInt8Depthwise,  // [panel][band][x], where a band is kDotDepth rows of the window.
  kDecoded,        // [panel][line or block], multiplied as f32.
  kBlockwise,      // [panel][block], multiplied as int8.
  // These are in the blocks of tables/int16.h.
  kInt16,           // [group][panel][block][tap]
  kInt16Winograd2,  // [point][panel][block]
  kInt16Winograd4,
  kPhases,  // [run][panel][K][kPanel], as in conv/phases.h.
};

// Which of the tables multiplies the weights. All of f32 counts as one.
enum class KernelFamily { kGemm, kInt8, kDecoding, kBlockwise, kInt16 };

struct WindowAxis {
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;
  Index output_padding = 0;

  bool operator==(const WindowAxis&) const = default;
  constexpr Index reach() const { return (kernel - 1) * dilation + 1; }
  // With the pads, and not transposed.
  constexpr Index inputs_under(Index outputs) const { return (outputs - 1) * stride + reach(); }
};

struct Layer {
  Algorithm algorithm = Algorithm::kPanels;
  int32_t rank = 0;     // 0 for a dense layer.
  int32_t padding = 0;  // LW_PADDING_*
  // The taps of a transposed convolution are packed in reverse, so inputs ascend with them.
  int32_t is_transposed = 0;
  int32_t is_global = 0;
  int32_t ceil_mode = 0;
  int32_t counts_padding = 0;
  // A Winograd layer that was given no size also holds itself as a direct one, for small images.
  int32_t has_direct = 0;
  Index input_channels = 0;
  Index output_channels = 0;
  Index groups = 1;
  std::array<WindowAxis, kAxes> axes;
  lw_activation activation = {};
  WeightLayout layout;
  lw_encoding input = {};
  lw_encoding output = {};
  lw_encoding residual = {};
  int32_t name_bytes = 0;  // With the terminator; 0 if there is no name.
  // Bytes from the start of this header; 0 where absent.
  Index weights_offset = 0;
  Index scale_offset = 0;
  Index bias_offset = 0;
  Index initial_sums_offset = 0;  // A row for tiers that read u8, then one for those that read s8.
  Index zero_points_offset = 0;
  Index name_offset = 0;
  Index size = 0;

  Index group_inputs() const { return input_channels / groups; }
  Index group_outputs() const { return output_channels / groups; }
  // The sizes of those two axes of the caller's weights.
  Index weight_inputs() const { return is_transposed ? input_channels : group_inputs(); }
  Index weight_outputs() const { return is_transposed ? group_outputs() : output_channels; }
  Index taps() const { return product(axes[0].kernel, axes[1].kernel, axes[2].kernel); }
  Index depth() const { return product(taps(), group_inputs()); }
  bool is_pool() const {
    return algorithm == Algorithm::kMaxPool || algorithm == Algorithm::kAveragePool;
  }
  // Along one side of a tile; 0 for any other algorithm.
  Index winograd_outputs() const {
    if (algorithm == Algorithm::kWinograd2 || algorithm == Algorithm::kInt16Winograd2) return 2;
    return algorithm == Algorithm::kWinograd4 || algorithm == Algorithm::kInt16Winograd4 ? 4 : 0;
  }
  bool is_winograd() const { return winograd_outputs() > 0; }
  Index winograd_points() const { return (winograd_outputs() + 2) * (winograd_outputs() + 2); }

  KernelFamily family() const {
    switch (algorithm) {
      case Algorithm::kInt8:
      case Algorithm::kInt8Depthwise: return KernelFamily::kInt8;
      case Algorithm::kDecoded: return KernelFamily::kDecoding;
      case Algorithm::kBlockwise: return KernelFamily::kBlockwise;
      case Algorithm::kInt16:
      case Algorithm::kInt16Winograd2:
      case Algorithm::kInt16Winograd4: return KernelFamily::kInt16;
      default: return KernelFamily::kGemm;
    }
  }
  bool has_integer_sums() const { return family() == KernelFamily::kInt8; }
  bool is_compressed() const { return family() != KernelFamily::kGemm; }
  bool is_int16() const { return family() == KernelFamily::kInt16; }
  Int16Blocks int16_blocks() const {
    if (!is_winograd()) return Int16Blocks(group_inputs(), taps());
    return Int16Blocks(input_channels, 1,
                       winograd_outputs() == 4 ? kMostInt16WinogradTerms : kMostInt16Terms);
  }
  Index window_bands() const { return divide_up(axes[0].kernel * axes[1].kernel, kDotDepth); }
  // Bytes from one compressed panel to the next.
  Index panel_stride() const {
    if (is_int16()) return product(int16_blocks().lines(), kLineBytes);
    const bool has_bands = algorithm == Algorithm::kInt8Depthwise;
    return panel_bytes(layout, has_bands ? window_bands() * axes[2].kernel * kDotDepth : depth());
  }
  // The length of an array by channel, which kernels read in whole vectors.
  Index padded_channels() const { return output_channels + kPanel; }

  const Layer* direct() const { return at<Layer>(round_up(sizeof(Layer), kCacheLine)); }

  const char* name() const { return name_bytes == 0 ? "" : at<char>(name_offset); }
  // As lw_layer_info names it.
  const char* operation() const;

  template <class T>
  const T* at(Index offset) const {
    if (offset == 0) return nullptr;
    return reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(this) + offset);
  }
};
static_assert(sizeof(Layer) == 328, "the header has no padding");

}  // namespace lw
