// The calls over strided tensors, on seeded sizes, strides and values.
#pragma once

#include <array>

#include "reference/problem.h"
#include "reference/strided_tensor.h"

namespace lanewise::reference {

enum class TensorCall { kCopy, kBinary, kScaleShift, kSoftmax, kNorm, kAttention };
constexpr int kTensorCalls = static_cast<int>(TensorCall::kAttention) + 1;

class TensorProblem final : public Problem {
 public:
  using Addresses = std::array<const float*, 4>;

  struct Settings {
    int64_t variant = 0;  // The kind of operation or norm, or the causal mode.
    float scale = 0;
    lw_activation activation = {};
    Sizes key_counts;
    int64_t compute = LW_COMPUTE_DEFAULT;
  };

  TensorProblem(TensorCall call, std::array<StridedTensor, 4> operands, StridedTensor output,
                Settings settings)
      : inputs(std::move(operands)),
        call_(call),
        settings_(std::move(settings)),
        output_(std::move(output)) {}
  // `size` is as in random_cases.h.
  TensorProblem(TensorCall call, int64_t size, Random& random,
                int64_t compute = LW_COMPUTE_DEFAULT);

  std::string describe() const override;
  Tensor initial_output() const override { return output_.storage; }
  int64_t output_count() const override { return output_.count(); }
  double output_at(std::span<const float> output, int64_t index) const override {
    return output[output_.offset(output_.index_of(index))];
  }
  lw_plan plan(const Context& context) const override;
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  // On copies of the inputs' storage.
  void run_at(const Context& context, const Addresses& addresses, float* output,
              std::span<std::byte> workspace) const;
  Expected expected(int64_t index) const override;

  // In the order of the call's descriptor.
  std::array<StridedTensor, 4> inputs;

 private:
  void draw_attention(int64_t size, Random& random);
  lw_tensor input(size_t index, const Addresses& addresses) const {
    return inputs[index].described(addresses[index]);
  }
  template <class Desc>
  Desc writing(float* output) const;
  lw_attention_desc attention_desc(const Addresses& addresses, float* output) const;
  Expected expected_softmax(const Sizes& index) const;
  Expected expected_norm(const Sizes& index) const;
  Expected expected_attention(const Sizes& index) const;

  TensorCall call_;
  Settings settings_;
  StridedTensor output_;
};

}  // namespace lanewise::reference
