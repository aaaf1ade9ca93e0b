#pragma once

#include <optional>

#include "reference/layer_case.h"
#include "reference/problem.h"

namespace lanewise::reference {

class LayerProblem final : public Problem {
 public:
  LayerProblem(LayerCase shape, Random& random);

  std::string describe() const override { return shape.describe(); }
  Tensor initial_output() const override;
  lw_plan plan(const Context& context) const override { return layer().plan(run_desc(), context); }
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  lw_dense_desc dense_desc() const;
  lw_conv_desc conv_desc() const;
  lw_pool_desc pool_desc() const;
  lw_run_desc run_desc() const;  // All but the output and the workspace.
  // Packed on first use, so that the operands can be changed until then.
  const Layer& layer() const;

  const LayerCase shape;
  Tensor weights, scale, bias, input, residual;

 private:
  // The window's sum, mean or maximum.
  Expected reduce(int64_t pixel, int64_t channel) const;

  mutable std::optional<Layer> layer_;
};

Expected activated(const lw_activation& activation, Expected input);
lw_run_desc with_memory(lw_run_desc desc, void* output, std::span<std::byte> workspace);

}  // namespace lanewise::reference
