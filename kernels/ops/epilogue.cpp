#include "kernels/ops/epilogue.h"

#include <limits>

namespace lw {

void set_activation(const lw_activation& activation, const ActivationKernels& kernels,
                    Epilogue& epilogue) {
  const auto use = [&](ActivateFn function, float alpha = 0, float beta = 0) {
    epilogue.activate = function;
    epilogue.parameters[0] = alpha;
    epilogue.parameters[1] = beta;
  };
  const auto clamp = [&](float low, float high) {
    use(nullptr, low, high);
    epilogue.clamps = true;
  };
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case LW_ACTIVATION_RELU: return clamp(0, std::numeric_limits<float>::infinity());
    case LW_ACTIVATION_RELU6: return clamp(0, 6);
    case LW_ACTIVATION_CLAMP: return clamp(alpha, beta);
    case LW_ACTIVATION_LEAKY_RELU: return use(kernels.leaky_relu, is_zero(alpha) ? 0.01F : alpha);
    case LW_ACTIVATION_HARD_SIGMOID:
      if (is_zero(alpha) && is_zero(beta)) return use(kernels.hard_sigmoid, 1.0F / 6, 0.5F);
      return use(kernels.hard_sigmoid, alpha, beta);
    case LW_ACTIVATION_HARD_SWISH: return use(kernels.hard_swish);
    case LW_ACTIVATION_SIGMOID: return use(kernels.sigmoid);
    case LW_ACTIVATION_TANH: return use(kernels.tanh);
    case LW_ACTIVATION_SILU: return use(kernels.silu);
    case LW_ACTIVATION_GELU: return use(kernels.gelu);
    case LW_ACTIVATION_GELU_TANH: return use(kernels.gelu_tanh);
    default: return;
  }
}

}  // namespace lw
