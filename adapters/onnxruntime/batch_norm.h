#pragma once

#include <cmath>

#include "adapters/onnxruntime/operation.h"

namespace lanewise::onnx {

struct BatchNormParameters {
  const float *scale, *bias, *mean, *variance;
};

// Restates the parameters as the scale and bias that the library takes. The mean may be null.
inline Ending fold_batch_norm(const BatchNormParameters& given, int64_t channels, float epsilon) {
  Ending ending;
  for (int64_t i = 0; i < channels; ++i) {
    const double scale = given.scale[i] / std::sqrt(double{given.variance[i]} + epsilon);
    ending.scale.push_back(static_cast<float>(scale));
    const double shift = given.mean == nullptr ? 0 : given.mean[i] * scale;
    ending.bias.push_back(static_cast<float>(given.bias[i] - shift));
  }
  return ending;
}

}  // namespace lanewise::onnx
