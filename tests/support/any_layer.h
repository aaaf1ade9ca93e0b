// A seeded layer in any number format, and random chains of those.
#pragma once

#include "reference/quantized_problem.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {

class AnyLayer {
 public:
  AnyLayer(const LayerCase& shape, Random& random)
      : problem_(make_problem(shape, random)),
        plain_(dynamic_cast<const LayerProblem*>(problem_.get())),
        quantized_(dynamic_cast<const QuantizedProblem*>(problem_.get())) {}

  const Problem& problem() const { return *problem_; }
  const Layer& layer() const { return plain_ != nullptr ? plain_->layer() : quantized_->layer(); }
  lw_run_desc run_desc() const {
    return plain_ != nullptr ? plain_->run_desc() : quantized_->run_desc();
  }

 private:
  std::unique_ptr<Problem> problem_;
  const LayerProblem* plain_;
  const QuantizedProblem* quantized_;
};

// By turns: f32, int16 and int8 windows, and dense layers with compressed weights.
struct RandomChain {
  RandomChain(int turn, Random& random) : rank(turn % 4 == 3 ? 0 : random.pick({1, 2, 2, 2, 3})) {
    LayerCase shape{.batch = random.between(1, rank == 0 ? 200 : 3),
                    .output_channels = random.pick({1, 3, 24, 32})};
    shape.axes.resize(rank);
    for (AxisCase& axis : shape.axes)
      axis.input = random.between(1, rank == 1 ? 900 : rank == 2 ? 48 : 12);
    if (turn % 4 == 1) shape.precision = kInt16;
    if (turn % 4 == 2)
      shape.precision = {.weights = LW_WEIGHTS_S8, .input = LW_TYPE_U8, .output = LW_TYPE_U8};
    for (int64_t left = random.between(2, 4); left > 0; --left) {
      LayerCase next;
      do {
        next = follower(shape, random);
      } while (!next.has_output());
      next.has_residual = left == 1 && random.one_in(2);
      layers.emplace_back(shape = next, random);
    }
  }

  Chain chain() const {
    std::vector<const lw_layer*> handles;
    handles.reserve(layers.size());
    for (const AnyLayer& each : layers) handles.push_back(each.layer().get());
    return Chain(handles);
  }

  std::string describe() const {
    std::string text;
    for (const AnyLayer& each : layers) text += each.problem().describe() + "; ";
    return text;
  }

  int64_t rank;
  std::vector<AnyLayer> layers;

 private:
  static LayerCase follower(const LayerCase& before, Random& random) {
    LayerCase shape{.kind = before.axes.empty() ? LayerKind::kDense : LayerKind::kConv,
                    .batch = before.batch,
                    .input_channels = before.output_channels,
                    .output_channels = random.pick({2, 16, 40, 72}),
                    .has_bias = true,
                    .activation = {random.pick({0, LW_ACTIVATION_RELU6, LW_ACTIVATION_SILU}), 0, 0},
                    .precision = before.precision};
    if (before.axes.empty()) {
      const std::vector<int32_t> formats = compressed_formats();
      shape.precision = {formats[random.between(0, std::ssize(formats) - 1)]};
      shape.output_channels = 32 * random.between(1, 3);
      return shape;
    }
    const int64_t kernel = random.pick({1, 1, 2, 3, 3, 3, 5});
    const int64_t stride = random.pick({1, 1, 1, 2, 3});
    const int64_t dilation = random.pick({1, 1, 1, 2});
    for (const AxisCase& axis : before.axes) {
      const int64_t pad = random.between(0, kernel - 1);
      const int64_t size = before.kind == LayerKind::kDense ? axis.input : before.output_size(axis);
      shape.axes.push_back({size, kernel, stride, dilation, pad, random.between(0, kernel / 2)});
    }
    const bool is_f32 = shape.precision.is_f32();
    if (random.one_in(2)) {
      shape.groups = shape.output_channels = shape.input_channels;
      if (is_f32 && random.one_in(3)) {
        shape.kind = random.one_in(2) ? LayerKind::kMaxPool : LayerKind::kAveragePool;
        shape.ceil_mode = random.one_in(2);
        shape.counts_padding = random.one_in(2);
      } else if (shape.input_channels <= 32 && random.one_in(3)) {
        shape.output_channels *= random.pick({2, 4});
      }
    } else if (random.one_in(12)) {
      shape.kind = LayerKind::kTransposedConv;
      shape.output_channels = 2;
    } else if (is_f32 && shape.axes.size() == 2 && kernel == 3 && stride == 1) {
      shape.algorithm = LW_CONV_WINOGRAD;
    }
    return shape;
  }
};

}  // namespace lanewise::testing
