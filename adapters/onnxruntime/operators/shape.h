#pragma once

#include "adapters/onnxruntime/sizes.h"

namespace lanewise::onnx {

// As ONNX's Reshape works them out. Throws if they do not fit.
Sizes requested_sizes(const Sizes& old, const Sizes& given, bool zero_copies);

}  // namespace lanewise::onnx
