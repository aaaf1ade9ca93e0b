// Activations over a flat array, whose `output` may equal its `input`.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

struct ActivationKernels {
  ActivateFn clamp;
  ActivateFn leaky_relu;
  ActivateFn hard_sigmoid;
  ActivateFn hard_swish;
  ActivateFn sigmoid;
  ActivateFn tanh;
  ActivateFn silu;
  ActivateFn gelu;
  ActivateFn gelu_tanh;
};

}  // namespace lw
