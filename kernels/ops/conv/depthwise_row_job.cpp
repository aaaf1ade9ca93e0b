#include "kernels/ops/conv/depthwise_row_job.h"

#include "kernels/ops/epilogue.h"

namespace lw {
namespace {

constexpr Index kMaxKernelRows = 16;

}  // namespace

bool DepthwiseRowJob::applies(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  const Axis& x = run.axes[2];
  return layer.algorithm == Algorithm::kLaneGroups && layer.group_inputs() == 1 && layer.rank < 3 &&
         !layer.is_transposed &&
         layer.output_channels % machine.kernels.window->depthwise_row_granule == 0 &&
         run.axes[1].kernel <= kMaxKernelRows &&
         (x.kernel == 3 || x.kernel == 5 || x.kernel == 7) && x.stride <= 2 && x.dilation == 1 &&
         std::max(x.pad_begin, x.pad_end) <= x.kernel / 2;
}

DepthwiseRowJob::DepthwiseRowJob(const Machine& machine, const LayerRun& run)
    : run_(run),
      kernel_function_(machine.kernels.window
                           ->depthwise_row[run.axes[2].kernel / 2 - 1][run.axes[2].stride - 1]),
      rows_(run.batch * run.axes[1].output) {
  kernel_ = "depthwise-slide";
  const auto outputs = static_cast<double>(run.output_pixels() * run.layer.output_channels);
  threads_ = worthwhile_threads(
      machine, cycles_for(machine, outputs * static_cast<double>(run.layer.taps()), 2 * outputs));
  unit_rows_ = std::max<Index>(1, rows_ / wanted_units());
  units_ = divide_up(rows_, unit_rows_);
}

void DepthwiseRowJob::run(Index unit, std::byte* /*scratch*/) const {
  const Layer& layer = run_.layer;
  const Axis& y = run_.axes[1];
  const Axis& x = run_.axes[2];
  Segment segments[kMaxKernelRows];
  DepthwiseRow block{.pixels = x.output,
                     .channels = layer.output_channels,
                     .a = {{run_.input_floats(), run_.input_stride}, segments},
                     .first = -x.pad_begin,
                     .width = x.input,
                     .weights = {layer.at<float>(layer.weights_offset), layer.taps() * kPanel},
                     .c = {{nullptr, run_.output_stride}, {}}};

  const Range rows = piece(unit, unit_rows_, rows_);
  for (Index row = rows.first; row < rows.end(); ++row) {
    block.a.segment_count = 0;
    for (Index tap = 0; tap < y.kernel; ++tap) {
      const Index input_y = row % y.output * y.stride - y.pad_begin + tap * y.dilation;
      if (input_y < 0 || input_y >= y.input) continue;
      const Index pixel = (row / y.output * y.input + input_y) * x.input;
      segments[block.a.segment_count++] = {pixel * run_.input_stride, tap * x.kernel, x.kernel};
    }
    block.c.rows.start = run_.output_floats() + row * x.output * run_.output_stride;
    block.c.epilogue = shifted(run_.epilogue, row * x.output, 0);
    kernel_function_(block);
  }
}

}  // namespace lw
