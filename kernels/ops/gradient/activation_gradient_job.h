// An activation's input gradient, over a flat array.
#pragma once

#include <cmath>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/tensor/streaming_jobs.h"
#include "kernels/tables/gradient.h"

namespace lw {

class ActivationGradientJob final : public Job {
 public:
  ActivationGradientJob(const Machine& machine, lw_activation activation, Index count,
                        const float* input, const float* output_gradient, float* input_gradient)
      : count_(count),
        input_(input),
        output_gradient_(output_gradient),
        input_gradient_(input_gradient) {
    kernel_ = "slope";
    if (activation.kind == LW_ACTIVATION_NONE)
      activation = {LW_ACTIVATION_CLAMP, -HUGE_VALF, HUGE_VALF};
    set_activation(activation, *machine.kernels.activation, epilogue_);
    const GradientKernels& table = *machine.kernels.gradient;
    const SlopeFn from_leaky_relu_on[] = {table.leaky_relu, table.hard_sigmoid, table.hard_swish,
                                          table.sigmoid,    table.tanh,         table.silu,
                                          table.gelu,       table.gelu_tanh};
    static_assert(std::size(from_leaky_relu_on) ==
                  LW_ACTIVATION_GELU_TANH + 1 - LW_ACTIVATION_LEAKY_RELU);
    slope_ = epilogue_.clamps ? table.clamp
                              : from_leaky_relu_on[activation.kind - LW_ACTIVATION_LEAKY_RELU];
    threads_ = streaming_threads(machine, static_cast<double>(count) * 2 * kStreamingCost);
    units_ = divide_up(count, kUnitFloats);
  }

  void run(Index unit, std::byte* /*scratch*/) const override {
    const auto [first, count] = piece(unit, kUnitFloats, count_);
    slope_(input_ + first, output_gradient_ + first, input_gradient_ + first, count,
           epilogue_.parameters[0], epilogue_.parameters[1]);
  }

 private:
  Epilogue epilogue_;  // For the parameters, with their defaults filled in.
  SlopeFn slope_;
  Index count_;
  const float* input_;
  const float* output_gradient_;
  float* input_gradient_;
};

}  // namespace lw
