#pragma once

#include <array>

#include "reference/problem.h"

namespace lanewise::reference {

struct MatmulCase {
  int64_t m = 1, n = 1, k = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 0;
  std::array<int64_t, 2> batch = {1, 1};
  std::array<bool, 2> broadcasts_a = {};
  std::array<bool, 2> broadcasts_b = {};
  bool has_same_bits = false;

  int64_t matrices() const { return batch[0] * batch[1]; }
  std::string describe() const;
};

class MatmulProblem final : public Problem {
 public:
  MatmulProblem(const MatmulCase& shape, Random& random);
  MatmulProblem(const MatmulProblem&) = delete;
  MatmulProblem& operator=(const MatmulProblem&) = delete;

  std::string describe() const override { return shape.describe(); }
  Tensor initial_output() const override { return c; }
  lw_plan plan(const Context& context) const override { return lanewise::plan(desc, context); }
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  lw_matmul_desc desc_for(float* output, std::span<std::byte> workspace) const;

  const MatmulCase shape;
  Tensor a, b, c;
  lw_matmul_desc desc = make<lw_matmul_desc>();  // All but the output and the workspace.
};

}  // namespace lanewise::reference
