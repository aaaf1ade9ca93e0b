// Formulas and the calls along an axis, on seeded sizes, strides and values.
#pragma once

#include <array>
#include <bit>

#include "reference/problem.h"
#include "reference/strided_tensor.h"

namespace lanewise::reference {

// A call that writes an lw_output, and needs no workspace.
class StridedProblem : public Problem {
 public:
  using Addresses = std::array<const float*, 3>;

  Tensor initial_output() const override { return output_.storage; }
  int64_t output_count() const override { return output_.count(); }
  double output_at(std::span<const float> output, int64_t index) const override {
    return output[output_.offset(output_.index_of(index))];
  }
  lw_plan plan(const Context& /*context*/) const override {
    auto result = make<lw_plan>();
    result.kernel = "strided";
    return result;
  }
  void run(const Context& context, float* output,
           std::span<std::byte> /*workspace*/) const override {
    run_at(context,
           {data_or_null(inputs[0].storage), data_or_null(inputs[1].storage),
            data_or_null(inputs[2].storage)},
           output);
  }
  // On copies of the inputs' storage.
  virtual void run_at(const Context& context, const Addresses& addresses, float* output) const = 0;

  std::array<StridedTensor, 3> inputs;

 protected:
  lw_output output_of(float* data) const {
    return std::bit_cast<lw_output>(output_.described(data));
  }

  StridedTensor output_;
};

// What a step means for floats.
double apply_step(const lw_step& step, double a, double b, double c);

// The sum of a few steps. None reads another's result, so their errors only add up.
class FormulaProblem final : public StridedProblem {
 public:
  FormulaProblem(int64_t size, Random& random);

  std::string describe() const override;
  void run_at(const Context& context, const Addresses& addresses, float* output) const override;
  Expected expected(int64_t index) const override;

 private:
  std::vector<lw_step> steps_;
};

enum class AxisCall { kReduce, kResize, kGather };
constexpr std::array<const char*, 3> kAxisCallNames = {"reduce", "resize", "gather"};

class AxisProblem final : public StridedProblem {
 public:
  AxisProblem(AxisCall call, int64_t size, Random& random);

  std::string describe() const override;
  void run_at(const Context& context, const Addresses& addresses, float* output) const override;
  Expected expected(int64_t index) const override;

 private:
  double input_at(Sizes index, int64_t place) const;
  Expected expected_reduction(const Sizes& index) const;
  Expected expected_resampling(const Sizes& index) const;

  AxisCall call_;
  int64_t axis_;
  int64_t kind_ = 0;
  float scale_ = 1;
  Sizes places_;
};

}  // namespace lanewise::reference
