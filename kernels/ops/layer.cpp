#include "kernels/ops/layer.h"

namespace lw {

const char* Layer::operation() const {
  if (algorithm == Algorithm::kMaxPool) return is_global != 0 ? "global_max_pool" : "max_pool";
  if (is_pool()) return is_global != 0 ? "global_average_pool" : "average_pool";
  return rank == 0 ? "dense" : is_transposed != 0 ? "conv_transpose" : "conv";
}

const char* Layer::weight_format() const {
  if (!is_coded()) return is_pool() ? "" : "f32";
  const char* nibbles = coding.scale_bytes == 2 ? "q4_0" : "nbits4";
  return std::array{"f16", "bf16", nibbles, "q8_0", "int8"}[static_cast<size_t>(coding.code)];
}

}  // namespace lw
