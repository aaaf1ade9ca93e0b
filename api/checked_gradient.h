// Checks an lw_gradient_desc, with the description of its convolution or pool.
#pragma once

#include <lanewise/gradient.h>

#include "kernels/ops/gradient/backward_pass.h"

namespace lw {

class CheckedGradient {
 public:
  CheckedGradient() = default;
  CheckedGradient(const CheckedGradient&) = delete;
  CheckedGradient& operator=(const CheckedGradient&) = delete;

  lw_status read(const lw_conv_desc& conv, const lw_gradient_desc& desc, bool checks_pointers);
  lw_status read(const lw_pool_desc& pool, const lw_gradient_desc& desc);

  const BackwardPass& pass() const { return pass_; }

 private:
  lw_status read_pass(const lw_gradient_desc& desc, bool checks_pointers);
  lw_status check_layer() const;
  lw_status read_tensors(const lw_gradient_desc& desc);
  lw_status check_memory(const lw_gradient_desc& desc, bool checks_pointers) const;

  Layer layer_;
  LayerSource weights_;
  LayerRun forward_{layer_};
  BackwardPass pass_{forward_, weights_};
};

}  // namespace lw
