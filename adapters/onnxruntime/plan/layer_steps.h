// The steps that run a layer over one input, with channels innermost in every tensor.
#pragma once

#include <array>

#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {

class LayerSteps {
 public:
  LayerSteps(Planner& planner, const Layer& layer, const View& input);

  View place(const Operation& operation) const {
    return planner_.place(operation.output, sizes_, order_);
  }

  // Runs the operation's own layer, with its residual.
  View add(const Operation& operation, const Layer& layer) const;

  // get_layer(frame) gives the layer in each run, and may read `parameters`.
  template <class GetLayer>
  void add_step(const View& output, const View& residual, const std::array<View, 2>& parameters,
                GetLayer get_layer) const {
    lw_run_desc sized = run_;
    sized.output_stride = stride_of(output);
    if (residual.is_present()) sized.residual_stride = stride_of(residual);
    planner_.add_step(output, {input_, residual, parameters[0], parameters[1]},
                      [=, input = input_](const Frame& frame) {
                        lw_run_desc run = sized;
                        run.input = frame.at(input);
                        run.output = frame.at(output);
                        run.residual = frame.at(residual);
                        frame.lend_workspace(run);
                        get_layer(frame)->run(run, frame.context);
                      });
  }

 private:
  int64_t stride_of(const View& view) const { return view.row_stride(order_).value_or(0); }

  View add(const Layer& layer, const View& output, const View& residual) const;
  void add_broadcast(const Layer& layer, const View& output, const View& residual) const;

  Planner& planner_;
  Order order_;
  View input_;
  Sizes sizes_;
  lw_run_desc run_ = make<lw_run_desc>();
};

inline View plan_layer(Planner& planner, const Operation& operation, const Layer& layer,
                       const View& input) {
  return LayerSteps(planner, layer, input).add(operation, layer);
}

}  // namespace lanewise::onnx
