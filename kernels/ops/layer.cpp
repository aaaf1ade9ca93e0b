#include "kernels/ops/layer.h"

namespace lw {

const char* Layer::operation() const {
  if (algorithm == Algorithm::kMaxPool) return is_global != 0 ? "global_max_pool" : "max_pool";
  if (is_pool()) return is_global != 0 ? "global_average_pool" : "average_pool";
  return rank == 0 ? "dense" : is_transposed != 0 ? "conv_transpose" : "conv";
}

}  // namespace lw
