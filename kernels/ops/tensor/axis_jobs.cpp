#include "kernels/ops/tensor/axis_jobs.h"

#include <cmath>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/long_sums.h"
#include "kernels/ops/quantized/int8_columns.h"
#include "kernels/ops/tensor/elements.h"
#include "kernels/ops/tensor/streaming_jobs.h"

namespace lw {
namespace {

constexpr float kDefaultCubicCoefficient = -0.75F;

float real(Index count) { return static_cast<float>(count); }

// Keys' cubic convolution, at a distance of up to 2.
float cubic_weight(float distance, float a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

}  // namespace

ReduceJob::ReduceJob(const Machine& machine, const StridedLoops& loops, const lw_reduce_desc& desc)
    : StridedJob(loops),
      desc_(desc),
      terms_(desc.input.size[desc.axis]),
      term_stride_(desc.input.stride[desc.axis]) {
  const AxisKernels& kernels = *machine.kernels.axis;
  reduce_ = std::array{kernels.sum,     kernels.sum,     kernels.sum_of_squares,
                       kernels.product, kernels.minimum, kernels.maximum}[desc.kind];
  kernel_ = "reduce";
  loops_.simplify(0);
  // Vectors go along the terms or along the outputs, and failing both have one lane each.
  if (term_stride_ != 1 && loops_.columns().a != 1 && !loops_.turn_to_input(0)) loops_.add({});
  const Index fewest = term_stride_ == 1 ? 1 : kMostReducedColumns;
  cut(machine, Cut::kAnywhere, kStreamingCost * static_cast<double>(terms_ + kPanel),
      std::max(fewest, kUnitFloats / (terms_ + 1)));
}

void ReduceJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const bool has_floats = desc_.input.type == LW_TYPE_F32;
  const Index step = has_floats ? kMostReducedColumns : 1;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns.count; column += step) {
      const Offsets at = advanced(advanced(start, loops_.rows(), row), loops_.columns(), column);
      if (has_floats) {
        reduce_floats(at, std::min(step, columns.count - column));
      } else {
        static_cast<int64_t*>(desc_.output.data)[at.c] =
            reduce_integers(offset_or_null(static_cast<const int64_t*>(desc_.input.data), at.a));
      }
    }
  }
}

void ReduceJob::reduce_floats(const Offsets& start, Index count) const {
  const BatchAxis& across = loops_.columns();
  std::array<float, kMostReducedColumns> centres;
  std::array<float, kMostReducedColumns> results;
  const float* centre = offset_or_null(floats_of(desc_.centre), start.b);
  for (Index i = 0; i < count; ++i) centres[i] = centre == nullptr ? 0 : centre[i * across.b];
  const float* input = offset_or_null(floats_of(desc_.input), start.a);
  Reduction block{input, count, across.a, terms_, term_stride_, centres.data(), results.data()};
  if (is_long_sum(terms_) && desc_.kind <= LW_REDUCE_SUM_OF_SQUARES) {
    std::array<double, kMostReducedColumns> totals{};
    for (Index first = 0; first < terms_; first += kWideLongSumBlock) {
      block.input = input + first * term_stride_;
      block.terms = std::min(kWideLongSumBlock, terms_ - first);
      reduce_(block);
      for (Index i = 0; i < count; ++i) totals[i] += results[i];
    }
    std::copy_n(totals.begin(), count, results.begin());
  } else {
    reduce_(block);
  }
  if (desc_.kind == LW_REDUCE_MEAN) {
    for (Index i = 0; i < count; ++i) results[i] /= real(terms_);
  }
  move_row(reinterpret_cast<const std::byte*>(results.data()), 1,
           static_cast<std::byte*>(desc_.output.data) + start.c * kFloatBytes, across.c, count,
           kFloatBytes);
}

int64_t ReduceJob::reduce_integers(const int64_t* terms) const {
  const auto fold = [&](auto total, auto operation) {
    for (Index j = 0; j < terms_; ++j) total = operation(total, terms[j * term_stride_]);
    return static_cast<int64_t>(total);
  };
  const auto sum = [](uint64_t total, uint64_t x) { return total + x; };
  switch (desc_.kind) {
    case LW_REDUCE_SUM: return fold(uint64_t{0}, sum);
    case LW_REDUCE_MEAN: return fold(uint64_t{0}, sum) / std::max<Index>(terms_, 1);
    case LW_REDUCE_SUM_OF_SQUARES:
      return fold(uint64_t{0}, [](uint64_t total, uint64_t x) { return total + x * x; });
    case LW_REDUCE_PRODUCT:
      return fold(uint64_t{1}, [](uint64_t total, uint64_t x) { return total * x; });
    case LW_REDUCE_MINIMUM:
      return fold(int64_t{INT64_MAX}, [](int64_t a, int64_t b) { return std::min(a, b); });
    default: return fold(int64_t{INT64_MIN}, [](int64_t a, int64_t b) { return std::max(a, b); });
  }
}

ResizeJob::ResizeJob(const Machine& machine, const StridedLoops& loops, const lw_resize_desc& desc)
    : desc_(desc),
      bytes_(*machine.kernels.bytes),
      inputs_(desc.input.size[desc.axis]),
      outputs_(desc.output.size[desc.axis]),
      scale_(is_zero(desc.scale) ? real(outputs_) / real(inputs_) : desc.scale),
      loops_(loops) {
  const AxisKernels& kernels = *machine.kernels.axis;
  blend_ = std::array{kernels.nearest, kernels.linear, kernels.cubic}[desc.kind];
  kernel_ = "resize";
  loops_.simplify(0);
  if (loops_.columns().a != 1 || loops_.columns().c != 1) loops_.add({});
  lines_ = product(loops_.planes(), loops_.rows().count);
  const Index row_cost = loops_.columns().count + kPanel;
  if (product(lines_, outputs_, loops_.columns().count) == 0) return;
  threads_ = streaming_threads(
      machine, kStreamingCost * static_cast<double>(product(lines_, outputs_, row_cost)));
  unit_outputs_ =
      even_piece(outputs_, std::clamp<Index>(kResizeUnitFloats / row_cost, 1, kMostResizeRows));
  unit_lines_ = even_piece(lines_, kResizeUnitFloats / (unit_outputs_ * row_cost));
  units_ = divide_up(lines_, unit_lines_) * divide_up(outputs_, unit_outputs_);
}

float ResizeJob::place_of(Index output) const {
  const float half_pixel = (real(output) + 0.5F) / scale_ - 0.5F;
  switch (desc_.placement) {
    case LW_PLACE_PYTORCH_HALF_PIXEL: return outputs_ > 1 ? half_pixel : 0;
    case LW_PLACE_HALF_PIXEL_SYMMETRIC: {
      const float offset = real(inputs_) / 2 * (1 - real(outputs_) / (scale_ * real(inputs_)));
      return static_cast<float>(offset + (real(output) + 0.5) / scale_ - 0.5);
    }
    case LW_PLACE_ASYMMETRIC: return real(output) / scale_;
    case LW_PLACE_ALIGN_CORNERS:
      return outputs_ > 1 ? real(output) * real(inputs_ - 1) / real(outputs_ - 1) : 0;
    default: return half_pixel;
  }
}

Taps ResizeJob::taps_of(Index output) const {
  // An absurd scale may give NaN, which fmax drops. Only a cubic looks beyond the ends.
  const float margin = desc_.kind == LW_RESIZE_CUBIC ? 2 : 0;
  const float place = std::fmin(std::fmax(place_of(output), -margin), real(inputs_ - 1) + margin);
  const float below = std::floor(place);
  const float fraction = place - below;
  auto first = static_cast<Index>(below);
  Taps taps{{}, {1 - fraction, fraction}};
  if (desc_.kind == LW_RESIZE_NEAREST) {
    // As in ONNX Runtime, a tie that the scale's rounding has only just missed still counts.
    const float half = std::abs(fraction - 0.5F) <= 1e-6F ? 0.5F : fraction;
    taps.weights[0] = 1;
    first += std::array{half > 0.5F, half >= 0.5F, false, fraction > 0}[desc_.rounding] ? 1 : 0;
  }
  if (desc_.kind == LW_RESIZE_CUBIC) {
    const float a =
        is_zero(desc_.cubic_coefficient) ? kDefaultCubicCoefficient : desc_.cubic_coefficient;
    --first;
    float total = 0;
    for (int i = 0; i < kMostTaps; ++i) {
      const bool is_excluded =
          desc_.excludes_outside != 0 && (first + i < 0 || first + i >= inputs_);
      total += taps.weights[i] =
          is_excluded ? 0 : cubic_weight(std::abs(fraction + real(1 - i)), a);
    }
    for (float& weight : taps.weights) weight /= desc_.excludes_outside != 0 ? total : 1;
  }
  for (int i = 0; i < kMostTaps; ++i)
    taps.offsets[i] = std::clamp<Index>(first + i, 0, inputs_ - 1) * desc_.input.stride[desc_.axis];
  return taps;
}

void ResizeJob::run(Index unit, std::byte* /*scratch*/) const {
  const Index pieces = divide_up(outputs_, unit_outputs_);
  const Range outputs = piece(unit % pieces, unit_outputs_, outputs_);
  const Range lines = piece(unit / pieces, unit_lines_, lines_);
  std::array<Taps, kMostResizeRows> taps;
  for (Index i = 0; i < outputs.count; ++i) taps[i] = taps_of(outputs.first + i);
  const Index stride = desc_.output.stride[desc_.axis];
  const BatchAxis& down = loops_.rows();
  for (Index line = lines.first; line < lines.end(); ++line) {
    const Offsets start = advanced(loops_.plane_start(line / down.count), down, line % down.count);
    const Index first = start.c + outputs.first * stride;
    if (desc_.input.type != LW_TYPE_F32 || desc_.output.type != LW_TYPE_F32) {
      blend_bytes(start.a, std::span(taps).first(outputs.count), first);
      continue;
    }
    blend_({floats_of(desc_.input) + start.a, taps.data(), outputs.count, loops_.columns().count,
            static_cast<float*>(desc_.output.data) + first, stride});
  }
}

void ResizeJob::blend_bytes(Index input, std::span<const Taps> taps, Index output) const {
  const lw_encoding& from = desc_.input_encoding;
  const lw_encoding& to = desc_.output_encoding;
  const auto* inputs =
      static_cast<const std::byte*>(desc_.input.data) + input * element_bytes(from);
  auto* outputs = static_cast<std::byte*>(desc_.output.data) + output * element_bytes(to);
  const Index stride = desc_.output.stride[desc_.axis];
  const Index columns = loops_.columns().count;
  if (desc_.kind == LW_RESIZE_NEAREST && is_same(from, to)) {
    for (Index i = 0; i < std::ssize(taps); ++i)
      std::memcpy(outputs + i * stride, inputs + taps[i].offsets[0], columns);
    return;
  }
  const Rounding roundings[] = {rounding_of(from), rounding_of(to)};
  bytes_.blend({inputs, taps.data(), Index{1} << desc_.kind, std::ssize(taps), columns, outputs,
                stride, is_byte(from) ? &roundings[0] : nullptr,
                is_byte(to) ? &roundings[1] : nullptr, to_factor(double{from.scale} / to.scale)});
}

IndexJob::IndexJob(const Machine& machine, const StridedLoops& loops, const lw_index_desc& desc,
                   bool scatters)
    : StridedJob(loops),
      desc_(desc),
      size_((scatters ? desc.output.size : desc.input.size)[desc.axis]),
      input_step_(scatters ? 0 : desc.input.stride[desc.axis]),
      output_step_(scatters ? desc.output.stride[desc.axis] : 0) {
  kernel_ = scatters ? "scatter" : "gather";
  // In order and on one thread, so that the last of equal indices wins.
  loops_.simplify(scatters ? desc.input.rank - static_cast<int>(desc.axis) : 0);
  cut(machine, Cut::kAnywhere, loops_.columns().b == 0 ? kStreamingCost : kStridedCost);
  if (scatters) threads_ = 1;
}

void IndexJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis across = loops_.columns();
  const Index bytes = type_bytes(desc_.input.type);
  for (Index row = 0; row < rows; ++row) {
    const Offsets at = advanced(start, loops_.rows(), row);
    const auto* from = static_cast<const std::byte*>(desc_.input.data) + at.a * bytes;
    auto* to = static_cast<std::byte*>(desc_.output.data) + at.c * bytes;
    const int64_t* indices = static_cast<const int64_t*>(desc_.indices.data) + at.b;
    const auto index_at = [&, size = size_](Index j) {
      const Index index = indices[j * across.b];
      return index < 0 ? index + size : index;
    };
    if (across.b == 0) {
      move_row(from + index_at(0) * input_step_ * bytes, across.a,
               to + index_at(0) * output_step_ * bytes, across.c, columns.count, bytes);
      continue;
    }
    with_word(bytes, [&, from_step = input_step_, to_step = output_step_](auto word) {
      for (Index j = 0; j < columns.count; ++j) {
        const Index index = index_at(j);
        std::memcpy(&word, from + (j * across.a + index * from_step) * sizeof word, sizeof word);
        std::memcpy(to + (j * across.c + index * to_step) * sizeof word, &word, sizeof word);
      }
    });
  }
}

}  // namespace lw
