#include "reference/layer_case.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "reference/activation_problem.h"

namespace lanewise::reference {
namespace {

template <class Field>
int64_t product_of(const std::vector<AxisCase>& axes, Field field) {
  int64_t product = 1;
  for (const AxisCase& axis : axes) product *= std::invoke(field, axis);
  return product;
}

// Such as " s2" or " s1x2"; nothing if every axis has the usual value.
std::string describe_field(const std::vector<AxisCase>& axes, const char* label,
                           int64_t AxisCase::*field, int64_t usual) {
  const auto all_are = [&](int64_t value) {
    return std::ranges::all_of(axes, [&](const AxisCase& axis) { return axis.*field == value; });
  };
  if (all_are(usual)) return "";
  std::string text = label + std::to_string(axes[0].*field);
  if (usual >= 0 && all_are(axes[0].*field)) return text;
  for (size_t i = 1; i < axes.size(); ++i) text.append("x").append(std::to_string(axes[i].*field));
  return text;
}

}  // namespace

int64_t LayerCase::output_size(const AxisCase& axis) const {
  const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
  const int64_t pads = axis.pad_begin + axis.pad_end;
  if (is_transposed()) return (axis.input - 1) * axis.stride + reach + axis.output_padding - pads;
  const int64_t room = axis.input + pads - reach + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) return 0;
  const int64_t last = room / axis.stride;
  return ceil_mode && last * axis.stride >= axis.input + axis.pad_begin ? last : last + 1;
}

bool LayerCase::has_output() const {
  return std::ranges::all_of(axes, [&](const AxisCase& axis) { return output_size(axis) > 0; });
}

int64_t LayerCase::taps() const { return product_of(axes, &AxisCase::kernel); }

int64_t LayerCase::input_pixels() const { return batch * product_of(axes, &AxisCase::input); }

int64_t LayerCase::output_pixels() const {
  return batch * product_of(axes, [&](const AxisCase& axis) { return output_size(axis); });
}

int64_t LayerCase::weight_count() const {
  return is_pool() ? 0 : input_channels / groups * output_channels * taps();
}

Tap LayerCase::locate_tap(int64_t output_pixel, int64_t tap) const {
  Tap found{0, true, true};
  int64_t pitch = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t output = output_pixel % output_size(*axis);
    const int64_t offset = tap % axis->kernel * axis->dilation - axis->pad_begin;
    int64_t position = output * axis->stride + offset;
    if (is_transposed()) {
      position = (output - offset) % axis->stride == 0 ? (output - offset) / axis->stride : -1;
    }
    found.is_inside = found.is_inside && position >= 0 && position < axis->input;
    found.is_within_pads = found.is_within_pads && position < axis->input + axis->pad_end;
    found.pixel += position * pitch;
    pitch *= axis->input;
    output_pixel /= output_size(*axis);
    tap /= axis->kernel;
  }
  found.pixel += output_pixel * pitch;
  return found;
}

lw_window LayerCase::window() const {
  lw_window window{};
  window.rank = static_cast<int32_t>(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    window.kernel[i] = axes[i].kernel;
    window.stride[i] = axes[i].stride;
    window.dilation[i] = axes[i].dilation;
    window.pad_begin[i] = axes[i].pad_begin;
    window.pad_end[i] = axes[i].pad_end;
  }
  return window;
}

std::string LayerCase::describe() const {
  std::ostringstream text;
  if (kind == LayerKind::kDense) {
    text << batch << 'x' << output_channels << 'x' << input_channels;
  } else {
    text << describe_field(axes, "", &AxisCase::input, -1) << ' ' << input_channels << '>'
         << output_channels << describe_field(axes, " k", &AxisCase::kernel, -1)
         << describe_field(axes, " s", &AxisCase::stride, 1)
         << describe_field(axes, " d", &AxisCase::dilation, 1)
         << describe_field(axes, " p", &AxisCase::pad_begin, 0);
    if (std::ranges::any_of(axes, [](const AxisCase& a) { return a.pad_begin != a.pad_end; })) {
      text << describe_field(axes, " to ", &AxisCase::pad_end, -1);
    }
    if (is_pool()) text << (kind == LayerKind::kMaxPool ? " max" : " average");
    if (!is_pool() && groups > 1) text << " g" << groups;
    if (is_transposed()) text << " transposed";
    if (batch != 1) text << " batch " << batch;
  }
  if (activation.kind != LW_ACTIVATION_NONE) text << ' ' << kActivationNames.at(activation.kind);
  return text.str();
}

}  // namespace lanewise::reference
