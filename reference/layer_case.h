// A layer and an input size, in plain numbers.
#pragma once

#include <lanewise/lanewise.h>

#include <string>
#include <vector>

#include "reference/precision.h"

namespace lanewise::reference {

enum class LayerKind { kDense, kConv, kTransposedConv, kMaxPool, kAveragePool };

struct AxisCase {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  int64_t output_padding = 0;
};

struct Tap {
  int64_t pixel;  // Of the input.
  bool is_inside;
  bool is_within_pads;
};

struct LayerCase {
  LayerKind kind = LayerKind::kDense;
  int64_t batch = 1;
  int64_t input_channels = 1;
  int64_t output_channels = 1;
  int64_t groups = 1;  // For a pool, the channels.
  std::vector<AxisCase> axes = {};
  bool has_scale = false;
  bool has_bias = false;
  bool has_residual = false;
  lw_activation activation = {};
  int64_t algorithm = LW_CONV_AUTO;
  bool hints_size = false;
  bool ceil_mode = false;
  bool counts_padding = false;
  Precision precision = {};

  bool is_pool() const { return kind == LayerKind::kMaxPool || kind == LayerKind::kAveragePool; }
  bool is_transposed() const { return kind == LayerKind::kTransposedConv; }
  // Below 1 if the window does not fit.
  int64_t output_size(const AxisCase& axis) const;
  bool has_output() const;
  int64_t taps() const;
  int64_t input_pixels() const;
  int64_t output_pixels() const;
  int64_t weight_count() const;
  Tap locate_tap(int64_t output_pixel, int64_t tap) const;
  lw_window window() const;
  std::string describe() const;
};

}  // namespace lanewise::reference
