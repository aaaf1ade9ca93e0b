#include "reference/workloads.h"

#include "reference/activation_problem.h"
#include "reference/byte_problem.h"
#include "reference/gradient_problem.h"
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "reference/strided_problem.h"
#include "reference/tensor_problem.h"

namespace lanewise::reference {
namespace {

constexpr std::array<const char*, kFamilies> kFamilyNames = {
    "dense",      "conv",     "pointwise", "few_outputs", "narrow_groups", "depthwise",
    "transposed", "winograd", "pool",      "thin",        "long_stride"};
constexpr std::array<const char*, kTensorCalls> kTensorCallNames = {
    "copy", "binary", "scale_shift", "softmax", "norm", "attention"};

std::unique_ptr<Problem> draw_activation(bool is_backward, int64_t size, Random& random) {
  const int64_t kind = random.between(LW_ACTIVATION_RELU, LW_ACTIVATION_GELU_TANH);
  const int64_t count = random.between(1, 400 * size * size * size);
  return std::make_unique<ActivationProblem>(
      ActivationCase{sample_activation(kind), count, is_backward}, random);
}

}  // namespace

std::vector<Workload> all_workloads() {
  std::vector<Workload> all;
  const auto add_layer = [&](const std::string& name, auto draw_case, auto kind) {
    all.push_back({name, [=](int64_t size, Random& random) {
                     return make_problem(draw_case(kind, size, random), random);
                   }});
  };
  for (int i = 0; i < kFamilies; ++i)
    add_layer(kFamilyNames[i], random_layer, static_cast<Family>(i));
  for (const Family family : kIntegerFamilies) {
    add_layer(std::string("int8_") + kFamilyNames[static_cast<int>(family)], random_integer_layer,
              family);
  }
  for (const Family family : kInt16Families) {
    add_layer(std::string("int16_") + kFamilyNames[static_cast<int>(family)], random_int16_layer,
              family);
  }
  for (const int32_t format : compressed_formats())
    add_layer(std::string("weights_") + Precision{format}.format().name, random_compressed_dense,
              format);
  for (int i = 0; i < kTensorCalls; ++i) {
    const auto draw = [=](int64_t size, Random& random) {
      return std::make_unique<TensorProblem>(static_cast<TensorCall>(i), size, random);
    };
    all.push_back({.name = kTensorCallNames[i], .draw = draw, .is_slow = true});
  }
  const auto draw_int16_attention = [](int64_t size, Random& random) {
    return std::make_unique<TensorProblem>(TensorCall::kAttention, size, random, LW_COMPUTE_INT16);
  };
  all.push_back({.name = "int16_attention", .draw = draw_int16_attention, .is_slow = true});
  all.push_back({"formula", [](int64_t size, Random& random) {
                   return std::make_unique<FormulaProblem>(size, random);
                 }});
  for (size_t i = 0; i < kAxisCallNames.size(); ++i) {
    const auto draw = [=](int64_t size, Random& random) {
      return std::make_unique<AxisProblem>(static_cast<AxisCall>(i), size, random);
    };
    all.push_back({.name = kAxisCallNames[i], .draw = draw, .is_slow = true});
  }
  for (size_t i = 0; i < kByteCallNames.size(); ++i) {
    const auto draw = [=](int64_t size, Random& random) {
      return std::make_unique<ByteProblem>(static_cast<ByteCall>(i), size, random);
    };
    all.push_back({.name = kByteCallNames[i], .draw = draw, .is_slow = true});
  }
  all.push_back({"activation", std::bind_front(draw_activation, false)});
  all.push_back({"back_activation", std::bind_front(draw_activation, true)});
  for (const Family family : kGradientFamilies) {
    const auto draw = [=](int64_t size, Random& random) {
      return std::make_unique<GradientProblem>(random_gradient_layer(family, size, random), random);
    };
    all.push_back({.name = std::string("back_") + kFamilyNames[static_cast<int>(family)],
                   .draw = draw,
                   .is_slow = true});
  }
  all.push_back({"same_bits_matmul", [](int64_t size, Random& random) {
                   MatmulCase shape = random_matmul(size, random);
                   shape.has_same_bits = true;
                   return std::make_unique<MatmulProblem>(shape, random);
                 }});
  const auto draw_matmul = [](int64_t size, Random& random) {
    return std::make_unique<MatmulProblem>(random_matmul(size, random), random);
  };
  all.push_back({.name = "matmul", .draw = draw_matmul, .has_same_bits = false});
  return all;
}

}  // namespace lanewise::reference
