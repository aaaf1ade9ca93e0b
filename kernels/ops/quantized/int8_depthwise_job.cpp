#include "kernels/ops/quantized/int8_depthwise_job.h"

#include <cstring>

#include "kernels/ops/quantized/quantized_gemm_job.h"

namespace lw {

bool Int8DepthwiseJob::applies(const Layer& layer) {
  return layer.groups > 1 && layer.group_inputs() == 1 && layer.group_outputs() == 1 &&
         !layer.is_transposed &&
         product(layer.window_bands(), layer.axes[2].reach()) <= kMaxInt8DepthwiseWindow;
}

Int8DepthwiseJob::Int8DepthwiseJob(const Machine& machine, const LayerRun& run)
    : kernels_(machine.kernels),
      run_(run),
      output_stage_(*kernels_.convert, outputs_of(run)),
      bands_(run.layer.window_bands()),
      rows_(run.batch * run.axes[0].output * run.axes[1].output) {
  const Axis& x = run.axes[2];
  const Index channels = run.layer.output_channels;
  kernel_ = "int8-depthwise";
  const auto outputs = static_cast<double>(run.output_pixels() * channels);
  threads_ = worthwhile_threads(
      machine, cycles_for(machine, outputs * static_cast<double>(run.layer.taps()), outputs));
  unit_rows_ = std::max<Index>(1, rows_ / wanted_units());
  units_ = divide_up(rows_, unit_rows_);

  piece_channels_ = std::min(channels, even_piece(channels, kMaxPieceChannels, kLineBytes));
  piece_pixels_ =
      even_piece(x.output, std::max(kPieceDwords / piece_channels_, kFewestPieceInputs) / x.stride);
  const Index inputs = (piece_pixels_ - 1) * x.stride + x.reach();
  input_rows_ = reserve<const uint8_t*>(bands_ * kDotDepth);
  dwords_ = reserve<uint8_t>((bands_ * inputs * piece_channels_ + kLineBytes) * kDotDepth);
  offsets_ = reserve<Index>(bands_ * x.kernel);
  sums_ = reserve<int32_t>(piece_pixels_ * round_up(piece_channels_, kPanel));
  spare_ = reserve<float>(piece_channels_);
}

const uint8_t* Int8DepthwiseJob::input_row(Index output_row, Index window_row) const {
  const auto& [z, y, x] = run_.axes;
  if (window_row >= z.kernel * y.kernel) return nullptr;
  const Index plane = output_row / y.output;
  const Index input_y =
      output_row % y.output * y.stride - y.pad_begin + window_row % y.kernel * y.dilation;
  const Index input_z =
      plane % z.output * z.stride - z.pad_begin + window_row / y.kernel * z.dilation;
  if (input_y < 0 || input_y >= y.input || input_z < 0 || input_z >= z.input) return nullptr;
  const Index row = (plane / z.output * z.input + input_z) * y.input + input_y;
  return static_cast<const uint8_t*>(run_.input) + row * x.input * run_.input_stride;
}

// In order, since `interleave` writes past its end.
void Int8DepthwiseJob::stage(const uint8_t* const* rows, Range inputs, Range channels,
                             uint8_t* target) const {
  const lw_encoding& encoding = run_.layer.input;
  const uint8_t flip = flip_to(kernels_.int8->takes_signed_inputs, encoding);
  const auto filler = static_cast<uint8_t>(encoding.zero_point ^ flip);
  const Index pixel_bytes = channels.count * kDotDepth;
  const Index first = std::clamp<Index>(0, inputs.first, inputs.end());
  const Index end = std::clamp(run_.axes[2].input, first, inputs.end());

  std::memset(target, filler, (first - inputs.first) * pixel_bytes);
  if (first < end) {
    const uint8_t* from[kDotDepth];
    for (Index t = 0; t < kDotDepth; ++t)
      from[t] = offset_or_null(rows[t], first * run_.input_stride + channels.first);
    const Index runs = run_.input_stride == channels.count ? 1 : end - first;
    const Index run_bytes = runs == 1 ? (end - first) * channels.count : channels.count;
    kernels_.convert->interleave(from, runs, run_.input_stride, run_bytes, flip, filler,
                                 target + (first - inputs.first) * pixel_bytes);
  }
  std::memset(target + (end - inputs.first) * pixel_bytes, filler,
              (inputs.end() - end) * pixel_bytes);
}

void Int8DepthwiseJob::run_piece(Index row, Range pixels, Range channels,
                                 std::byte* scratch) const {
  const Layer& layer = run_.layer;
  const Axis& x = run_.axes[2];
  const Range inputs{pixels.first * x.stride - x.pad_begin,
                     (pixels.count - 1) * x.stride + x.reach()};
  const Index pixel_bytes = channels.count * kDotDepth;
  Index* offsets = offsets_.in(scratch);
  for (Index band = 0; band < bands_; ++band) {
    const Index start = band * inputs.count * pixel_bytes;
    stage(input_rows_.in(scratch) + band * kDotDepth, inputs, channels,
          dwords_.in(scratch) + start);
    for (Index tap = 0; tap < x.kernel; ++tap) *offsets++ = start + tap * x.dilation * pixel_bytes;
  }

  const Index panel_stride = layer.panel_stride();
  const Columns arrays =
      columns_of(layer, *kernels_.int8, channels.first, channels.first / kPanel * panel_stride);
  const OutputPlace place{
      row * x.output + pixels.first, nullptr, channels.first, arrays.scale, arrays.bias, nullptr};
  const bool is_fused = kernels_.int8->depthwise_writes_bytes && output_stage_.requantizes();
  const ByteOutput bytes = is_fused ? output_stage_.bytes_at(place) : ByteOutput{};
  const SumRows sums{pixels.count, channels.count, sums_.in(scratch),
                     round_up(channels.count, kPanel)};
  kernels_.int8->depthwise({.sums = sums,
                            .bytes = is_fused ? &bytes : nullptr,
                            .inputs = dwords_.in(scratch),
                            .input_stride = x.stride * pixel_bytes,
                            .offsets = offsets_.in(scratch),
                            .lines = bands_ * x.kernel,
                            .b = arrays.weights,
                            .b_stride = panel_stride,
                            .initial = arrays.initial_sums});
  if (!is_fused) output_stage_.write_integers(sums, place, spare_.in(scratch));
}

void Int8DepthwiseJob::run(Index unit, std::byte* scratch) const {
  const Index width = run_.axes[2].output;
  const Index channels = run_.layer.output_channels;
  const Range rows = piece(unit, unit_rows_, rows_);
  for (Index row = rows.first; row < rows.end(); ++row) {
    for (Index i = 0; i < bands_ * kDotDepth; ++i) input_rows_.in(scratch)[i] = input_row(row, i);
    for (Index i = 0; i * piece_pixels_ < width; ++i) {
      for (Index j = 0; j * piece_channels_ < channels; ++j) {
        run_piece(row, piece(i, piece_pixels_, width), piece(j, piece_channels_, channels),
                  scratch);
      }
    }
  }
}

}  // namespace lw
