#include "kernels/ops/tensor/streaming_jobs.h"

namespace lw {

ActivateJob::ActivateJob(const Machine& machine, const Epilogue& epilogue, Index count,
                         const float* input, float* output)
    : epilogue_(epilogue),
      activate_(epilogue.clamps ? machine.kernels.activation->clamp : epilogue.activate),
      count_(count),
      input_(input),
      output_(output) {
  kernel_ = "activate";
  const auto floats = static_cast<double>(count);
  threads_ = streaming_threads(machine, cycles_for(machine, 8 * floats, 2 * floats));
  units_ = activate_ == nullptr && input == output ? 0 : divide_up(count, kUnitFloats);
}

void ActivateJob::run(Index unit, std::byte* /*scratch*/) const {
  const auto [first, count] = piece(unit, kUnitFloats, count_);
  if (activate_ == nullptr) {
    std::copy_n(input_ + first, count, output_ + first);
  } else {
    activate_(input_ + first, output_ + first, count, epilogue_.parameters[0],
              epilogue_.parameters[1]);
  }
}

QuantizeJob::QuantizeJob(const Machine& machine, const lw_encoding& encoding, bool is_input_f32,
                         Index count, const void* input, void* output)
    : kernels_(*machine.kernels.convert),
      encoding_(encoding),
      is_input_f32_(is_input_f32),
      count_(count),
      input_(input),
      output_(output) {
  kernel_ = is_input_f32 ? "quantize" : "dequantize";
  threads_ = streaming_threads(machine, static_cast<double>(count) / 4);
  units_ = divide_up(count, kUnitFloats);
}

void QuantizeJob::run(Index unit, std::byte* /*scratch*/) const {
  const auto [first, count] = piece(unit, kUnitFloats, count_);
  if (is_input_f32_) {
    kernels_.quantize(static_cast<const float*>(input_) + first, count, encoding_.scale,
                      rounding_of(encoding_), static_cast<uint8_t*>(output_) + first);
  } else {
    kernels_.dequantize(static_cast<const uint8_t*>(input_) + first, count, encoding_.scale,
                        rounding_of(encoding_), static_cast<float*>(output_) + first);
  }
}

}  // namespace lw
