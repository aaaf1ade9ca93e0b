#include <xsimd/xsimd.hpp>

#include "bench/peers/xsimd_table.h"
#include "kernels/simd/macros.h"

namespace lw {
namespace {

using Batch = xsimd::batch<float>;

Batch sigmoid(Batch x) { return 1.0F / (1.0F + xsimd::exp(-x)); }
Batch hyperbolic_tangent(Batch x) { return xsimd::tanh(x); }
Batch silu(Batch x) { return x / (1.0F + xsimd::exp(-x)); }
Batch gelu(Batch x) { return 0.5F * x * (1.0F + xsimd::erf(x * 0.707106781F)); }
Batch gelu_tanh(Batch x) { return x * sigmoid(x * (x * x * 0.0713548163F + 1.59576912F)); }

// Flattened, so that no tier can be linked to another's copy of a template.
template <Batch (*kFunction)(Batch)>
[[gnu::flatten]] void apply(const float* input, float* output, int64_t count) {
  for (int64_t i = 0; i < count; i += Batch::size) {
    kFunction(Batch::load_unaligned(input + i)).store_unaligned(output + i);
  }
}

}  // namespace

extern constinit const XsimdKernels LW_TIER_SYMBOL(xsimd) = {
    {XSIMD_VERSION_MAJOR, XSIMD_VERSION_MINOR, XSIMD_VERSION_PATCH},
    Batch::size,
    apply<sigmoid>,
    apply<hyperbolic_tangent>,
    apply<silu>,
    apply<gelu>,
    apply<gelu_tanh>};

}  // namespace lw
