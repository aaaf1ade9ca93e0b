#include "kernels/ops/quantized/int8_depthwise_job.h"

namespace lw {

bool Int8DepthwiseJob::applies(const Layer& layer) {
  return layer.groups > 1 && layer.group_inputs() == 1 && layer.group_outputs() == 1 &&
         !layer.is_transposed &&
         product(layer.window_bands(), layer.axes[2].reach()) <= kMaxInt8DepthwiseWindow;
}

Int8DepthwiseJob::Int8DepthwiseJob(const Machine& machine, const LayerRun& run)
    : kernels_(*machine.kernels.int8),
      run_(run),
      output_stage_(*machine.kernels.convert, outputs_of(run)),
      columns_(machine.kernels, run),
      window_rows_(run.axes[0].kernel * run.axes[1].kernel),
      bands_(divide_up(window_rows_, kernels_.band_rows)),
      rows_(run.batch * run.axes[0].output * run.axes[1].output) {
  const auto& [z, y, x] = run.axes;
  const Index channels = run.layer.output_channels;
  kernel_ = "int8-depthwise";
  if (z.kernel == 1 && y.stride % y.dilation == 0 &&
      window_rows_ + y.stride / y.dilation <= bands_ * kernels_.band_rows)
    shift_ = y.stride / y.dilation;
  bands_slide_ = z.kernel == 1 && bands_ > 1 &&
                 y.stride * (shift_ == 0 ? 1 : 2) == product(y.dilation, kernels_.band_rows);
  const auto pixels = static_cast<double>(run.input_pixels() + run.output_pixels() * bands_);
  threads_ =
      worthwhile_threads(machine, kInt8DepthwiseCost * pixels * static_cast<double>(channels));
  // Threads share a small image by channel, as the layer before it did. Otherwise they share rows,
  // but each block sets its weights out afresh, which very few would not repay.
  const bool shares_channels = run.output_pixels() * kDepthwiseChannelsPerPixel < channels;
  unit_channels_ = round_up(divide_up(channels, shares_channels ? threads_ : 1), kLineBytes);
  const Index share = std::max(divide_up(rows_, wanted_units()),
                               std::min(divide_up(rows_, threads_), kFewestDepthwiseRows));
  unit_rows_ = round_up(std::max<Index>(shares_channels ? rows_ : share, 1), 2);
  units_ = divide_up(rows_, unit_rows_) * divide_up(channels, unit_channels_);

  const Index column_bytes = 4 * kFloatBytes * machine.kernels.gemm->lanes;
  const Index columns = std::max(kStagedStripBytes / column_bytes / bands_, 2 * x.reach());
  block_pixels_ = even_piece(x.output, (columns - x.reach()) / x.stride + 1, 1);
  block_pixels_ += block_pixels_ > 1 ? block_pixels_ & 1 : 0;
  block_channels_ = std::min(channels, even_piece(unit_channels_, kMaxBlockColumns, kLineBytes));
  const Index sum_columns = round_up(block_channels_, kPanel);
  const Index most_sums = kDepthwiseBlockBytes / kFloatBytes / sum_columns;  // In pixels.
  const Index most_pixels = most_sums * (output_stage_.requantizes() ? kFloatBytes : 1);
  block_pixels_ = std::min(block_pixels_, most_sums / 2);
  block_rows_ = even_piece(y.output, std::min(most_pixels / block_pixels_, kMostDepthwiseRows), 2);

  const Index staged = (block_pixels_ - 1) * x.stride + x.reach();
  inputs_ = reserve<const uint8_t*>(kMostDepthwiseRows * bands_ * kernels_.band_rows);
  strip_ = reserve<uint8_t>(bands_ * (staged + 2 * x.kernel) * column_bytes);
  offsets_ = reserve<Index>(bands_ * x.kernel);
  arrays_ = reserve<std::byte>(columns_.scratch_bytes(block_channels_));
  // Even if the kernel writes the outputs: a residual stops that, and a plan cannot see one.
  sums_ =
      reserve<int32_t>(std::min(most_sums, round_up(y.output, 2) * block_pixels_) * sum_columns);
  spare_ = reserve<float>(block_channels_);
}

void Int8DepthwiseJob::list_inputs(Range rows, const uint8_t** inputs) const {
  const auto& [z, y, x] = run_.axes;
  const Index plane = rows.first / y.output;
  const Index image = plane / z.output;
  const Index first_z = plane % z.output * z.stride - z.pad_begin;
  const Index count = bands_ * kernels_.band_rows;
  for (Index row = 0; row < rows.count; row += shift_ == 0 ? 1 : 2, inputs += count) {
    const Index first_y = (rows.first - plane * y.output + row) * y.stride - y.pad_begin;
    std::fill_n(inputs, count, nullptr);
    for (Index i = 0; i < z.kernel; ++i) {
      const Index input_z = first_z + i * z.dilation;
      for (Index j = 0; j < (bands_slide_ ? count : y.kernel + shift_); ++j) {
        const Index input_y = first_y + j * y.dilation;
        if (input_y < 0 || input_y >= y.input || input_z < 0 || input_z >= z.input) continue;
        const Index line = (image * z.input + input_z) * y.input + input_y;
        inputs[i * y.kernel + j] =
            static_cast<const uint8_t*>(run_.input) + line * x.input * run_.input_stride;
      }
    }
  }
}

void Int8DepthwiseJob::run_block(Range rows, Range pixels, Range channels,
                                 std::byte* scratch) const {
  const Axis& x = run_.axes[2];
  const Index first = pixels.first * x.stride - x.pad_begin;
  const Index count = (pixels.count - 1) * x.stride + x.reach();
  const Index before = std::clamp<Index>(-first, 0, count);
  const Index inside = std::clamp<Index>(x.input - first - before, 0, count - before);
  Index* offsets = offsets_.in(scratch);
  for (Index band = 0; band < bands_; ++band) {
    for (Index tap = 0; tap < x.kernel; ++tap) *offsets++ = band * count + tap * x.dilation;
  }

  const Index panel_stride = run_.layer.panel_stride();
  const Columns arrays =
      columns_.find(channels, channels.first / kPanel * panel_stride, arrays_.in(scratch));
  OutputPlace place{rows.first * x.output + pixels.first,
                    nullptr,
                    channels.first,
                    arrays.scale,
                    arrays.bias,
                    nullptr};
  const bool is_fused = output_stage_.requantizes();
  SumRows sums{pixels.count, channels.count, sums_.in(scratch), round_up(channels.count, kPanel)};
  const uint8_t flip = flip_to(kernels_.takes_signed_inputs, run_.input_encoding);
  kernels_.depthwise({.rows = rows.count,
                      .pixels = pixels.count,
                      .channels = channels.count,
                      .width = x.output,
                      .bytes = is_fused ? output_stage_.bytes_at(place) : ByteOutput{},
                      .sums = sums,
                      .inputs = inputs_.in(scratch),
                      .input_stride = run_.input_stride,
                      .first_channel = channels.first,
                      .columns = {count, before, inside, inside == 0 ? 0 : first + before},
                      .stride = x.stride,
                      .flip = flip,
                      .filler = static_cast<uint8_t>(run_.input_encoding.zero_point ^ flip),
                      .window_rows = window_rows_,
                      .taps = x.kernel,
                      .bands = bands_,
                      .shift = shift_,
                      .bands_slide = bands_slide_,
                      .offsets = offsets_.in(scratch),
                      .b = arrays.weights,
                      .b_stride = panel_stride,
                      .initial = arrays.initial_sums,
                      .scratch = strip_.in(scratch)});
  for (Index i = 0; !is_fused && i < rows.count; ++i, place.row += x.output) {
    sums.start = sums_.in(scratch) + i * pixels.count * sums.stride;
    output_stage_.write_integers(sums, place, spare_.in(scratch));
  }
}

void Int8DepthwiseJob::run(Index unit, std::byte* scratch) const {
  const Index height = run_.axes[1].output;
  const Index width = run_.axes[2].output;
  const Index across = divide_up(run_.layer.output_channels, unit_channels_);
  const Range channels = piece(unit % across, unit_channels_, run_.layer.output_channels);
  const Range own = piece(unit / across, unit_rows_, rows_);
  for (Range rows{own.first, 0}; rows.end() < own.end();) {
    rows.first = rows.end();
    rows.count = std::min({block_rows_, own.end() - rows.first, height - rows.first % height});
    list_inputs(rows, inputs_.in(scratch));
    for (Index i = 0; i * block_pixels_ < width; ++i) {
      for (Index j = channels.first; j < channels.end(); j += block_channels_) {
        run_block(rows, piece(i, block_pixels_, width),
                  {j, std::min(block_channels_, channels.end() - j)}, scratch);
      }
    }
  }
}

}  // namespace lw
