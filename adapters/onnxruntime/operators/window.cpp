#include "adapters/onnxruntime/operators/window.h"

namespace lanewise::onnx {

Sizes per_axis(const Node& node, const char* name, int64_t count, int64_t otherwise) {
  Sizes values = node.integers(name);
  if (values.empty()) values = Sizes(count, otherwise);
  refuse_unless(values.size() == count && std::ranges::min(values) >= otherwise &&
                    std::ranges::max(values) <= INT32_MAX,
                "an attribute of its window is out of range");
  return values;
}

lw_window read_window(const Node& node, const Sizes& kernel) {
  lw_window window{};
  refuse_unless(!kernel.empty() && kernel.size() <= 3,
                "its window is not known to have 1, 2 or 3 axes");
  refuse_unless(std::ranges::min(kernel) > 0 && std::ranges::max(kernel) <= INT32_MAX,
                "its kernel is out of range");
  window.rank = static_cast<int32_t>(kernel.size());
  std::ranges::copy(kernel, window.kernel);
  std::ranges::copy(per_axis(node, "strides", kernel.size(), 1), window.stride);
  std::ranges::copy(per_axis(node, "dilations", kernel.size(), 1), window.dilation);
  const auto padding = node.text("auto_pad", "NOTSET");
  if (padding.starts_with("SAME")) {
    window.padding = padding == "SAME_UPPER" ? LW_PADDING_SAME_UPPER : LW_PADDING_SAME_LOWER;
  } else if (padding != "VALID") {
    const Sizes pads = per_axis(node, "pads", 2 * kernel.size(), 0);
    std::copy_n(pads.begin(), window.rank, window.pad_begin);
    std::copy_n(pads.begin() + window.rank, window.rank, window.pad_end);
  }
  return window;
}

// With a stride longer than the window, the engine's SAME pads are negative, and ONNX's are 0.
void refuse_negative_pads(const lw_window& window) {
  for (int i = 0; window.padding != LW_PADDING_EXPLICIT && i < window.rank; ++i) {
    refuse_unless(reach_of(window, i) >= window.stride[i],
                  "ONNX and the engine disagree on its SAME padding");
  }
}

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

}  // namespace lanewise::onnx
