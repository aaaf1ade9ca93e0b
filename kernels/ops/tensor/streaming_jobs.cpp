#include "kernels/ops/tensor/streaming_jobs.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <span>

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

RangeJob::RangeJob(const Machine& machine, Index count, const float* input)
    : kernels_(*machine.kernels.convert), count_(count), input_(input) {
  kernel_ = "range";
  // As many as will then quantise it, so that each finds its part in its own cache.
  threads_ = streaming_threads(machine, static_cast<double>(count) * kStreamingCost);
  unit_count_ = whole_steps(divide_up(count, threads_) + kUnitFloats - 1, kUnitFloats);
  units_ = divide_up(count, unit_count_);
}

void RangeJob::run(Index unit, std::byte* /*scratch*/) const {
  const auto [first, count] = piece(unit, unit_count_, count_);
  ranges_[unit] = kernels_.find_range(input_ + first, count);
}

std::optional<lw_encoding> RangeJob::encoding() const {
  FloatRange whole{};
  for (const FloatRange& range : std::span(ranges_).first(units_))
    whole = {std::max(whole.below, range.below), std::max(whole.above, range.above)};
  const auto below = std::bit_cast<float>(whole.below);
  const auto above = std::bit_cast<float>(whole.above);
  if (!std::isfinite(below) || !std::isfinite(above)) return std::nullopt;
  const float span = above + below;
  const float scale = span == 0          ? 1
                      : std::isinf(span) ? above / 255 + below / 255
                                         : std::max(span / 255, FLT_MIN);
  return lw_encoding{LW_TYPE_U8,
                     static_cast<int32_t>(round_to_even(std::min(below / scale, 255.0F))), scale};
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
