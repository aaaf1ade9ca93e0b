// The windows of convolutions and pools, with the undersized images that the engine allows.
#pragma once

#include "adapters/onnxruntime/operators/site.h"

namespace lanewise::onnx {

inline int64_t reach_of(const lw_window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

// An attribute with `count` numbers, none less than its default.
Sizes per_axis(const Node& node, const char* name, int64_t count, int64_t otherwise);
lw_window read_window(const Node& node, const Sizes& kernel);
void refuse_negative_pads(const lw_window& window);

// How far a window can move along an axis. It is negative if the window overhangs the image.
int64_t room_for(const lw_window& window, int axis, int64_t size);
int64_t output_size(const lw_window& window, int axis, int64_t size, bool rounds_up);

// LW_POOL_* over whole f32 images, whose axes remain with size 1.
Tensor pool_globally(Run& run, int64_t kind, const Tensor& images);

}  // namespace lanewise::onnx
