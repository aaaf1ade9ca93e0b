#include "kernels/ops/quantized/input_stage.h"

#include <cstring>
#include <numeric>

namespace lw {
namespace {

const float* shrink_huge_rows(Index rows, float* scales, float* units) {
  bool has_huge_row = false;
  for (Index row = 0; row < rows; ++row) {
    const bool is_huge = scales[row] > kHugeInputScale;
    units[row] = is_huge ? kHugeInputUnit : 1;
    if (is_huge) scales[row] /= kHugeInputUnit;
    has_huge_row |= is_huge;
  }
  return has_huge_row ? units : nullptr;
}

}  // namespace

InputStage::InputStage(const Kernels& kernels, const Inputs& inputs, Algorithm algorithm, Index k,
                       Index depth_step, bool keeps_bytes)
    : convert_(*kernels.convert),
      int8_(*kernels.int8),
      inputs_(inputs),
      algorithm_(algorithm),
      k_(k),
      depth_(round_up(k, depth_step)),
      stride_(offset_of(depth_)),
      flip_(flip_to(int8_.takes_signed_inputs, inputs.encoding)),
      widens_(algorithm == Algorithm::kInt8 && int8_.widen != nullptr && !keeps_bytes),
      is_in_place_(algorithm == Algorithm::kDecoded) {
  if (algorithm != Algorithm::kInt8) return;
  is_in_place_ = is_byte(inputs.encoding) && !inputs.is_transposed && inputs.windows == nullptr &&
                 flip_ == 0 && depth_ == k && !widens_;
  // An odd number of lines keeps a tile's rows in different cache sets.
  stride_ = (divide_up(depth_, kLineBytes) | 1) * kLineBytes * (widens_ ? 2 : 1);
  // Short rows share their lines.
  if (!widens_ && depth_ < kLineBytes) stride_ = round_up(depth_, 8);
  for (int axis = 0; inputs.windows != nullptr && axis < kAxes; ++axis)
    steps_[axis] = steps_of(inputs.windows->axes[axis], inputs.windows->layer.is_transposed);
}

Index InputStage::offset_of(Index k) const {
  return algorithm_ == Algorithm::kDecoded ? k * kFloatBytes : k;
}

Index InputStage::scratch_bytes(Index rows) const {
  const Index spans = inputs_.windows == nullptr ? 0 : sizeof(Span);
  return rows * ((is_in_place_ ? 0 : stride_) + spans + 4 * kFloatBytes);
}

StagedRows InputStage::stage(Index offset, Range rows, std::byte* scratch) const {
  auto* target = reinterpret_cast<uint8_t*>(scratch);
  auto* spans = reinterpret_cast<Span*>(target + (is_in_place_ ? 0 : rows.count * stride_));
  auto* scales = reinterpret_cast<float*>(spans + (inputs_.windows == nullptr ? 0 : rows.count));
  auto* terms = reinterpret_cast<int32_t*>(scales + rows.count);
  int32_t* sums = terms + rows.count;
  auto* units = reinterpret_cast<float*>(sums + rows.count);
  const Index bytes = element_bytes(inputs_.encoding);
  const auto source = [&](Index i) {
    return static_cast<const uint8_t*>(inputs_.data) +
           (offset + (rows.first + i) * inputs_.stride) * bytes;
  };

  StagedRows staged{target, stride_, nullptr, nullptr, nullptr, nullptr};
  // The padding meets weights of zero, but should not be left undefined.
  for (Index k = k_ & -8; depth_ > k_ && k < depth_; k += 8) {
    for (Index at = k, end = rows.count * stride_, step = stride_; at < end; at += step)
      std::memset(target + at, 0, 8);
  }
  if (is_in_place_) {
    staged.a = source(0);
    staged.stride = inputs_.stride * bytes;
  } else if (is_byte(inputs_.encoding)) {
    copy_rows(offset, rows, target, spans);
  } else {
    staged.scales = scales;
    convert_.quantize_rows(reinterpret_cast<const float*>(source(0)), inputs_.stride, rows.count,
                           k_, flip_, target, stride_, scales);
    staged.units = shrink_huge_rows(rows.count, scales, units);
  }

  for (Index i = 0; inputs_.needs_sums && i < rows.count; ++i) {
    const uint8_t* row = staged.a + i * staged.stride;
    const int flip = int8_.takes_signed_inputs ? 0x80 : 0;
    sums[i] = std::accumulate(row, row + k_, static_cast<int32_t>(-flip * k_),
                              [&](int32_t sum, uint8_t x) { return sum + (x ^ flip); });
    staged.sums = sums;
  }
  if (widens_) {
    int8_.widen(target, stride_, rows.count, depth_, terms);
    staged.terms = terms;
  }
  return staged;
}

void InputStage::copy_rows(Index offset, Range rows, uint8_t* target, Span* spans) const {
  const uint8_t* input = static_cast<const uint8_t*>(inputs_.data) + offset;
  if (inputs_.windows != nullptr) return gather_windows(input, rows, target, spans);
  if (!inputs_.is_transposed) {
    return convert_.copy_bytes(input + rows.first * inputs_.stride, inputs_.stride, rows.count, k_,
                               flip_, target, stride_);
  }
  for (Index k = 0; k < k_; ++k) {
    convert_.copy_bytes(input + k * inputs_.stride + rows.first, 1, rows.count, 1, flip_,
                        target + k, stride_);
  }
}

void InputStage::gather_windows(const uint8_t* input, Range rows, uint8_t* target,
                                Span* spans) const {
  const LayerRun& run = *inputs_.windows;
  const auto& [z, y, x] = run.axes;
  const bool is_transposed = run.layer.is_transposed;
  Range mapped;
  Index span_count = 0;
  for (Index row = rows.first; row < rows.end(); row += mapped.count) {
    const Index line = row / x.output;
    const Index first = row - line * x.output;
    const Index count = std::min(x.output - first, rows.end() - row);
    if (first != mapped.first || count != mapped.count) {
      mapped = {first, count};
      span_count = find_spans(x, is_transposed, mapped, spans);
    }
    std::array<Span, kAxes> found;
    find_spans(z, is_transposed, {line / y.output % z.output, 1}, found.data());
    find_spans(y, is_transposed, {line % y.output, 1}, &found[1]);
    const Index image = line / y.output / z.output;
    for (Index i = 0; i < span_count; ++i) {
      found[2] = spans[i];
      gather_span(input + image * z.input * y.input * x.input * inputs_.stride, found,
                  target + (row - rows.first + spans[i].outputs.first - first) * stride_);
    }
  }
}

// Taps outside the image read as the zero point, so every row shares one correction for it.
void InputStage::gather_span(const uint8_t* image, const std::array<Span, kAxes>& spans,
                             uint8_t* target) const {
  const LayerRun& run = *inputs_.windows;
  const Index channels = run.layer.group_inputs();
  const Span& x = spans[2];
  const Index target_stride = steps_[2].output * stride_;
  const bool is_whole = spans[0].taps.count * spans[1].taps.count * x.taps.count * channels == k_;
  for (Index i = 0; !is_whole && i < x.outputs.count; ++i)
    std::memset(target + i * target_stride, inputs_.encoding.zero_point ^ flip_, k_);
  const bool are_adjacent =
      steps_[2].tap == 1 && steps_[2].input_per_tap == 1 && inputs_.stride == channels;
  const Index together = are_adjacent ? x.taps.count : 1;
  const Index source_stride = steps_[2].input_per_output * inputs_.stride;

  struct Place {
    Index pixel;
    Index tap;
  };
  const auto step_into = [&](Place outer, int axis, Index i) {
    return Place{
        outer.pixel * run.axes[axis].input + spans[axis].input + i * steps_[axis].input_per_tap,
        outer.tap * run.axes[axis].kernel + spans[axis].taps.first + i * steps_[axis].tap};
  };
  Index done = 0;
  if (is_whole && are_adjacent && !run.layer.is_transposed && spans[0].taps.count == 1 &&
      together * channels <= 2 * kPieceStep) {
    // The last pixels are copied exactly, so all that spills lies within this span.
    const Index last = divide_up(kPieceStep, std::min(source_stride, target_stride));
    done = std::max<Index>(0, x.outputs.count - last);
    const Place first = step_into(step_into(step_into({0, 0}, 0, 0), 1, 0), 2, 0);
    convert_.join_pieces({image + first.pixel * channels, source_stride, done,
                          steps_[1].input_per_tap * run.axes[2].input * channels,
                          spans[1].taps.count, together * channels, flip_, target, target_stride});
  }
  for (Index plane = 0; plane < spans[0].taps.count; ++plane) {
    for (Index line = 0; line < spans[1].taps.count; ++line) {
      const Place start = step_into(step_into({0, 0}, 0, plane), 1, line);
      for (Index tap = 0; tap < x.taps.count; tap += together) {
        const Place place = step_into(start, 2, tap);
        convert_.copy_bytes(image + place.pixel * inputs_.stride + done * source_stride,
                            source_stride, x.outputs.count - done, together * channels, flip_,
                            target + place.tap * channels + done * target_stride, target_stride);
      }
    }
  }
}

}  // namespace lw
