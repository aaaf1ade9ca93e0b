// Jobs that pass over a tensor once and need no scratch memory.
#pragma once

#include <optional>

#include "kernels/ops/job.h"
#include "kernels/ops/quantized/encoding.h"
#include "kernels/tables/activation.h"

namespace lw {

inline Index streaming_threads(const Machine& machine, double cycles) {
  return std::min<Index>(worthwhile_threads(machine, cycles), kMostStreamingThreads);
}

class ActivateJob final : public Job {
 public:
  // Takes the activation from `epilogue`; without one it copies.
  ActivateJob(const Machine& machine, const Epilogue& epilogue, Index count, const float* input,
              float* output);
  void run(Index unit, std::byte* scratch) const override;

 private:
  const Epilogue& epilogue_;
  ActivateFn activate_;
  Index count_;
  const float* input_;
  float* output_;
};

// Finds the least and the largest of some floats.
class RangeJob final : public Job {
 public:
  RangeJob(const Machine& machine, Index count, const float* input);
  void run(Index unit, std::byte* scratch) const override;
  // Once it has run: the u8 encoding that spans them and 0, if they are finite.
  std::optional<lw_encoding> encoding() const;

 private:
  const ConvertKernels& kernels_;
  Index count_;
  Index unit_count_;
  const float* input_;
  mutable std::array<FloatRange, kMostStreamingThreads> ranges_;  // By unit.
};

// Quantises if the input is f32, and otherwise dequantises.
class QuantizeJob final : public Job {
 public:
  QuantizeJob(const Machine& machine, const lw_encoding& encoding, bool is_input_f32, Index count,
              const void* input, void* output);
  void run(Index unit, std::byte* scratch) const override;

 private:
  const ConvertKernels& kernels_;
  lw_encoding encoding_;
  bool is_input_f32_;
  Index count_;
  const void* input_;
  void* output_;
};

}  // namespace lw
