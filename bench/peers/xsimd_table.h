// Activations written with xsimd's exp, tanh and erf, compiled for every tier.
#pragma once

#include <cstdint>

namespace lw {

struct XsimdKernels {
  using Function = void (*)(const float* input, float* output, int64_t count);

  int version[3];
  int64_t lanes;  // `count` must be a multiple of it.
  Function sigmoid, tanh, silu, gelu, gelu_tanh;
};

}  // namespace lw
