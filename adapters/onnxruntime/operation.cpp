#include "adapters/onnxruntime/operation.h"

namespace lanewise::onnx {

lw_conv_desc Conv::for_input(std::span<const int64_t> image) const {
  lw_conv_desc result = desc;
  lw_window& window = result.window;
  if (output_shape.empty()) return result;
  for (int i = 0; i < window.rank; ++i) {
    const int64_t full =
        (image[i] - 1) * window.stride[i] + desc.output_padding[i] + reach_of(window, i);
    const int64_t crop = std::max<int64_t>(0, full - output_shape[i]);
    window.pad_begin[i] = window.padding == LW_PADDING_SAME_UPPER ? crop / 2 : crop - crop / 2;
    window.pad_end[i] = crop - window.pad_begin[i];
    result.output_padding[i] += std::max<int64_t>(0, output_shape[i] - full);
  }
  window.padding = LW_PADDING_EXPLICIT;
  return result;
}

std::vector<float> Dense::join_parts() const {
  if (parts.empty()) return {};
  std::vector<float> joined(desc.input_channels * desc.output_channels);
  int64_t first = 0;
  for (const lw_dense_desc& part : parts) {
    const auto* weights = static_cast<const float*>(part.weights);
    for (int64_t k = 0; k < part.input_channels; ++k) {
      for (int64_t j = 0; j < part.output_channels; ++j) {
        joined[k * desc.output_channels + first + j] =
            weights[k * part.weight_input_stride + j * part.weight_output_stride];
      }
    }
    first += part.output_channels;
  }
  return joined;
}

}  // namespace lanewise::onnx
