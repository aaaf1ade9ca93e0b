// A layer in fewer bits than f32. Its results are those of the f32 layer whose operands are the
// numbers that its own stand for.
#pragma once

#include <memory>

#include "reference/compressed_weights.h"
#include "reference/layer_problem.h"

namespace lanewise::reference {

class QuantizedProblem final : public Problem {
 public:
  QuantizedProblem(const LayerCase& shape, Random& random);

  std::string describe() const override { return shape.describe() + ' ' + precision.describe(); }
  // The outputs' bytes, padded to whole floats.
  Tensor initial_output() const override;
  int64_t output_count() const override { return shape.output_pixels() * shape.output_channels; }
  double output_at(std::span<const float> output, int64_t index) const override;
  lw_plan plan(const Context& context) const override { return layer().plan(run_desc(), context); }
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  lw_dense_desc dense_desc() const;
  lw_conv_desc conv_desc() const;
  lw_run_desc run_desc() const;  // All but the output and the workspace.
  const Layer& layer() const;

  // The f32 layer. Its scale is the product of all of this one's but the output's.
  const LayerProblem& decoded() const { return decoded_; }

  const LayerCase shape;
  const Precision& precision = shape.precision;
  CompressedWeights weights;
  lw_quantization quantization{};
  Octets input, residual;
  Tensor scale;
  std::vector<int32_t> integer_bias;

 private:
  void draw_input(Random& random);
  void draw_output(Random& random);
  template <class Desc>
  Desc with_operands(Desc desc) const;

  LayerProblem decoded_;
  mutable std::optional<Layer> layer_;
};

// Whichever kind of problem the shape's precision calls for.
std::unique_ptr<Problem> make_problem(const LayerCase& shape, Random& random);

}  // namespace lanewise::reference
