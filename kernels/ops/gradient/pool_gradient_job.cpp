#include "kernels/ops/gradient/pool_gradient_job.h"

#include "kernels/ops/tensor/streaming_jobs.h"
#include "kernels/tables/gradient.h"
#include "kernels/tables/math.h"

namespace lw {

PoolGradientJob::PoolGradientJob(const Machine& machine, const BackwardPass& pass)
    : kernels_(machine.kernels),
      pass_(pass),
      is_max_(pass.forward.layer.algorithm == Algorithm::kMaxPool) {
  const LayerRun& run = pass.forward;
  kernel_ = is_max_ ? "max-pool" : "average-pool";
  if (run.batch == 0 || pass.input_gradient.start == nullptr) return;
  const Index channels = run.layer.input_channels;
  threads_ = streaming_threads(machine, static_cast<double>(run.input_pixels() * channels));
  const Index wanted = divide_up(wanted_units(), run.batch);
  unit_channels_ = round_up(divide_up(channels, wanted), kPanel);
  image_units_ = divide_up(channels, unit_channels_);
  units_ = run.batch * image_units_;
}

void PoolGradientJob::run(Index unit, std::byte* /*scratch*/) const {
  const LayerRun& run = pass_.forward;
  const auto& [z, y, x] = run.axes;
  const Range channels = piece(unit % image_units_, unit_channels_, run.layer.input_channels);
  const Range inputs = piece(unit / image_units_, z.input * y.input * x.input, run.input_pixels());
  const auto from = [&](auto rows, Index pixel) {
    rows.start += pixel * rows.stride + channels.first;
    return rows;
  };
  constexpr float kZero = 0;
  const StridedRows<float> image = from(pass_.input_gradient, inputs.first);
  kernels_.math->copy_rows({&kZero, 0, true},
                           {inputs.count, channels.count, image.start, image.stride});

  PoolWindow window{};
  window.channels = channels.count;
  window.steps[0] = product(z.dilation, y.input, x.input);
  window.steps[1] = product(y.dilation, x.input);
  window.steps[2] = x.dilation;
  Index output = unit / image_units_ * z.output * y.output * x.output;
  Span spans[kAxes];
  const auto find_taps = [&](int axis, Index at) {
    find_spans(run.axes[axis], false, {at, 1}, &spans[axis]);
    window.taps[axis] = spans[axis].taps.count;
  };
  for (Index plane = 0; plane < z.output; ++plane) {
    find_taps(0, plane);
    for (Index row = 0; row < y.output; ++row) {
      find_taps(1, row);
      for (Index column = 0; column < x.output; ++column, ++output) {
        find_taps(2, column);
        const Index first =
            inputs.first + (spans[0].input * y.input + spans[1].input) * x.input + spans[2].input;
        window.output_gradient = from(pass_.output_gradient, output).start;
        window.input_gradient = from(pass_.input_gradient, first);
        if (is_max_) {
          window.input = from(pass_.input(), first);
          kernels_.gradient->max_pool(window);
        } else {
          window.divisor = average_divisor(run.layer, spans[0], spans[1], spans[2]);
          kernels_.gradient->average_pool(window);
        }
      }
    }
  }
}

}  // namespace lw
