#include "kernels/ops/conv/depthwise_job.h"

#include <numeric>

#include "kernels/ops/epilogue.h"

namespace lw {
namespace {

constexpr Index kMaxKernelRows = 16;

}  // namespace

bool DepthwiseJob::applies(const LayerRun& run) {
  const Layer& layer = run.layer;
  const Axis& y = run.axes[1];
  const Axis& x = run.axes[2];
  const bool is_depthwise =
      layer.algorithm == Algorithm::kSpread ||
      (layer.algorithm == Algorithm::kLaneGroups && layer.group_inputs() == 1);
  return is_depthwise && layer.rank < 3 && !layer.is_transposed && y.kernel <= kMaxKernelRows &&
         y.stride <= kMaxKernelRows && y.dilation == 1 && y.pad_begin < y.kernel &&
         (x.kernel == 3 || x.kernel == 5 || x.kernel == 7) && x.stride <= 2 && x.dilation == 1 &&
         std::max(x.pad_begin, x.pad_end) <= x.kernel / 2;
}

DepthwiseJob::DepthwiseJob(const Machine& machine, const LayerRun& run)
    : run_(run),
      kernels_(*machine.kernels.window),
      multiplier_(run.layer.group_outputs()),
      channel_granule_(std::lcm(kPanel, multiplier_)),
      whole_{run.batch, run.axes[1].output, run.axes[2].output, run.layer.output_channels} {
  kernel_ = multiplier_ == 1 ? "depthwise-slide" : "depthwise-slide-spread";
  if (run.batch == 0) return;
  const auto outputs = static_cast<double>(run.output_pixels()) * static_cast<double>(whole_[3]);
  const double inputs = static_cast<double>(run.input_pixels()) * static_cast<double>(whole_[3]);
  threads_ = worthwhile_threads(machine,
                                cycles_for(machine, outputs * static_cast<double>(run.layer.taps()),
                                           kDepthwiseMoves * (inputs + outputs)));
  const Index window = run.axes[1].kernel * run_.axes[2].inputs_under(kernels_.depthwise_pixels);
  const Index cached = machine.caches.l1 / kFloatBytes / window;
  // Whole pixels stream better from memory, so they may take all of L1.
  channel_step_ = even_piece(whole_[3], whole_[3] <= cached ? cached : cached / 2, kPanel);
  cut();
}

void DepthwiseJob::cut() {
  const Shape steps{1, 1, kernels_.depthwise_pixels, channel_granule_};
  const auto halve = [&](int axis) {
    if (unit_[axis] <= steps[axis]) return false;
    unit_[axis] =
        even_piece(whole_[axis], round_up((unit_[axis] + 1) / 2, steps[axis]), steps[axis]);
    return true;
  };
  unit_ = {1, even_piece(whole_[1], kDepthwiseUnitRows), whole_[2], whole_[3]};
  if (multiplier_ > 1) {
    const auto spread_floats = [&] {
      return product(run_.axes[1].inputs_under(unit_[1]), run_.axes[2].inputs_under(unit_[2]),
                     round_up(unit_[3], kPanel));
    };
    unit_[3] = even_piece(whole_[3], channel_step_, channel_granule_);
    while (spread_floats() > kMostSpreadFloats && (halve(2) || halve(1))) continue;
    // Or as many as the smallest unit has, if halving could not get that far.
    const Index pixel_floats = round_up(unit_[3], kPanel);
    const Index smallest = run_.axes[1].kernel * run_.axes[2].inputs_under(steps[2]) * pixel_floats;
    const Index image = product(run_.axes[1].input, run_.axes[2].input, pixel_floats);
    spread_ = reserve<float>(std::min(image, std::max(smallest, kMostSpreadFloats)));
  }
  // Rows come first, since the layers on either side share those out too.
  while (count_pieces(whole_, unit_) < wanted_units() &&
         ((unit_[1] > 2 && halve(1)) || halve(3) || halve(2) || halve(1)))
    continue;
  units_ = count_pieces(whole_, unit_);
}

void DepthwiseJob::run(Index unit, std::byte* scratch) const {
  const Layer& layer = run_.layer;
  const Axis& y = run_.axes[1];
  const Axis& x = run_.axes[2];
  const auto [image, rows, pixels, channels] = piece_at(unit, unit_, whole_);
  const Index first_output = (image.first * y.output + rows.first) * x.output + pixels.first;
  DepthwiseBlock block{
      .rows = rows.count,
      .pixels = pixels.count,
      .channels = channels.count,
      .channel_step = channel_step_,
      .input = run_.input_floats() + image.first * y.input * x.input * run_.input_stride +
               channels.first / multiplier_,
      .input_stride = run_.input_stride,
      .y = {rows.first * y.stride - y.pad_begin, y.input},
      .x = {pixels.first * x.stride - x.pad_begin, x.input},
      .y_taps = y.kernel,
      .y_stride = y.stride,
      .weights = {layer.at<float>(layer.weights_offset) + channels.first * layer.taps(),
                  layer.taps() * kPanel},
      .output_width = x.output,
      .c = {{run_.output_floats() + first_output * run_.output_stride + channels.first,
             run_.output_stride},
            shifted(run_.epilogue, first_output, channels.first)}};
  if (multiplier_ > 1) spread(block, spread_.in(scratch));
  kernels_.depthwise[x.kernel / 2 - 1][x.stride - 1](block);
}

// Gives the block an image of its own, which is the part of the input that it reads.
void DepthwiseJob::spread(DepthwiseBlock& block, float* target) const {
  const auto inside = [](const DepthwiseAxis& axis, Index count) {
    const Index first = std::clamp<Index>(axis.first, 0, axis.size);
    return Range{first, std::clamp<Index>(axis.first + count, first, axis.size) - first};
  };
  const Range rows = inside(block.y, run_.axes[1].inputs_under(block.rows));
  const Range pixels = inside(block.x, run_.axes[2].inputs_under(block.pixels));
  const Index stride = round_up(block.channels, kPanel);
  for (Index row = 0; row < rows.count; ++row) {
    const Index pixel = (rows.first + row) * block.x.size + pixels.first;
    kernels_.spread_channels({block.input + pixel * block.input_stride, block.input_stride},
                             pixels.count, block.channels, multiplier_,
                             target + row * pixels.count * stride);
  }
  block.input = target;
  block.input_stride = stride;
  block.y = {block.y.first - rows.first, rows.count};
  block.x = {block.x.first - pixels.first, pixels.count};
}

}  // namespace lw
