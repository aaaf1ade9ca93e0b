#include "kernels/ops/quantized/int8_conv_job.h"

#include <cstring>

#include "kernels/ops/quantized/quantized_gemm_job.h"

namespace lw {
namespace {

// The most input pixels from the first that a box of outputs reads to the last.
Index pixels_under(const LayerRun& run, const Shape& box) {
  Index before_last = box[0] - 1;
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = run.axes[i];
    const Index reach = run.layer.is_transposed
                            ? (box[i + 1] + axis.reach() - 2) / axis.stride + 1
                            : product(box[i + 1] - 1, axis.stride) + axis.reach();
    before_last = product(before_last, axis.input) + std::min(reach, axis.input) - 1;
  }
  return before_last + 1;
}

// A group's inputs, padded so that each tap starts a dword.
Index padded_inputs(const Layer& layer) { return round_up(layer.group_inputs(), kDotDepth); }

bool reads_in_place(const Int8Kernels& kernels, const LayerRun& run) {
  return kernels.widen == nullptr && run.layer.group_inputs() % kDotDepth == 0 &&
         flip_to(kernels.takes_signed_inputs, run.input_encoding) == 0;
}

Index staged_stride(const Int8Kernels& kernels, const Layer& layer) {
  const Index bytes = product(layer.groups, padded_inputs(layer));
  return kernels.widen == nullptr ? bytes : 2 * round_up(bytes, kLineBytes);
}

}  // namespace

bool Int8ConvJob::applies(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  const Int8Kernels& integer = *machine.kernels.int8;
  if (layer.algorithm != Algorithm::kInt8 || layer.taps() > kMostInt8DirectTaps) return false;
  const Shape box = largest_box(run);
  const Index staged = reads_in_place(integer, run)
                           ? 0
                           : product(pixels_under(run, box), staged_stride(integer, layer));
  const bool is_padded = padded_inputs(layer) > layer.group_inputs();
  if (staged > kMaxStagedBytes ||
      (is_padded && layer.taps() * padded_inputs(layer) * kColumnStep > kMaxUnpackedBytes))
    return false;
  // Gathered windows would be mostly the zeros between the inputs.
  if (layer.is_transposed &&
      product(run.axes[0].stride, run.axes[1].stride, run.axes[2].stride) > 1)
    return true;
  // A slice takes the whole of K, and staging the image must cost no more than gathering would.
  return layer.zero_points_offset == 0 && integer.widen == nullptr && !is_padded &&
         machine.kernels.repacked == nullptr && layer.depth() * kColumnStep <= machine.caches.l2 &&
         !few_columns_suit_byte_dots(layer.output_channels, layer.depth()) &&
         staged <= product(elements(box), layer.taps(), layer.input_channels);
}

Int8ConvJob::Int8ConvJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      kernels_(machine.kernels),
      output_stage_(*kernels_.convert, outputs_of(run)),
      columns_(kernels_, run),
      is_in_place_(reads_in_place(*kernels_.int8, run)),
      zero_point_(zero_point_as(kernels_.int8->takes_signed_inputs, run.input_encoding)),
      inputs_(padded_inputs(layer_)),
      panel_stride_(layer_.taps() * inputs_ * kPanel),
      macro_kernel_(&kernels_.int8->gemm) {
  terms_[kAxes] = inputs_;
  if (!is_in_place_) pixel_stride_ = staged_stride(*kernels_.int8, layer_);
  kernel_ = "int8-direct";
  if (run.batch == 0) return;
  const Index panels = block_budget(machine.caches.l2) / panel_stride_;
  const Index outputs = round_up(layer_.group_outputs(), kPanel);
  slice_columns_ = std::min(
      outputs, even_piece(outputs, std::min(panels * kPanel, kMaxBlockColumns), kColumnStep));
  slices_per_group_ = divide_up(outputs, slice_columns_);
  const Index most_groups = std::min(panels * kPanel / outputs, kMostSliceGroups);
  if (slices_per_group_ == 1 && most_groups >= 4)
    slice_groups_ = std::min(layer_.groups, even_piece(layer_.groups, most_groups, 4));
  if (layer_.groups > 1 && layer_.group_outputs() == kPanel && layer_.zero_points_offset == 0 &&
      kernels_.int8->grouped.multiply != nullptr) {
    macro_kernel_ = &kernels_.int8->grouped;
    tile_groups_ = slice_groups_;
  }
  sum_columns_ = tile_groups_ * slice_columns_;
  slices_ = slices_per_group_ * divide_up(layer_.groups, slice_groups_);
  prefetches_ =
      slices_ > 1 && slice_groups_ == 1 && !is_padded() &&
      needs_prefetching(layer_.groups * outputs / kPanel * panel_stride_, machine.caches.l2);
  cut(machine, slices_, true, kInt8Cost);

  segments_ = reserve<Segment>(layer_.taps());
  if (!is_in_place_) staged_ = reserve<uint8_t>(pixels_under(run, box_) * pixel_stride_);
  if (is_padded())
    padded_ = reserve<uint8_t>(slice_groups_ * slice_columns_ / kPanel * panel_stride_);
  if (zero_point_ != 0) {
    tap_sums_ = reserve<int32_t>(slice_groups_ * (layer_.taps() + 1) * slice_columns_);
    initial_sums_ = reserve<int32_t>(sum_columns_);
  }
  // Even if the tiles write the outputs: a residual stops that, and a plan cannot see one.
  band_rows_ = whole_steps(kBandSums / sum_columns_, macro_kernel_->tile_rows);
  sums_ = reserve<int32_t>(band_rows_ * sum_columns_);
  arrays_ = reserve<std::byte>(columns_.scratch_bytes(sum_columns_));
  spare_ = reserve<float>(sum_columns_);
}

Int8ConvJob::Slice Int8ConvJob::slice(Index index) const {
  return {piece(index / slices_per_group_, slice_groups_, layer_.groups),
          piece(index % slices_per_group_, slice_columns_, layer_.group_outputs())};
}

const uint8_t* Int8ConvJob::packed_weights(const Slice& slice) const {
  const Index panel =
      slice.groups.first * divide_up(layer_.group_outputs(), kPanel) + slice.columns.first / kPanel;
  return layer_.at<uint8_t>(layer_.weights_offset) + panel * layer_.panel_stride();
}

const uint8_t* Int8ConvJob::pad_taps(const Slice& slice, std::byte* scratch) const {
  const Index channels = layer_.group_inputs();
  const Index panels = slice.groups.count * divide_up(slice.columns.count, kPanel);
  uint8_t* target = padded_.in(scratch);
  std::memset(target, 0, panels * panel_stride_);
  const auto place_of = [](Index k) { return (k & -kDotDepth) * kPanel + (k & (kDotDepth - 1)); };
  for (Index panel = 0; panel < panels; ++panel, target += panel_stride_) {
    const uint8_t* source = packed_weights(slice) + panel * layer_.panel_stride();
    for (Index tap = 0; tap < layer_.taps(); ++tap) {
      for (Index i = 0; i < channels; ++i) {
        const uint8_t* from = source + place_of(tap * channels + i);
        uint8_t* to = target + place_of(tap * inputs_ + i);
        for (Index j = 0; j < kLineBytes; j += kDotDepth) to[j] = from[j];
      }
    }
  }
  return padded_.in(scratch);
}

// Copies the pixels that the regions read, as the tiles want them, and renumbers their table.
const uint8_t* Int8ConvJob::stage_input(std::span<const Region> regions, std::byte* scratch) const {
  Index* pixels = input_pixels_.in(scratch);
  Index first = kMaxElements;
  Index last = -1;
  for (const Region& region : regions) {
    if (region.taps() == 0) continue;
    Index reach = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      reach = reach * run_.axes[axis].input +
              (region.spans[axis]->taps.count - 1) * steps_[axis].input_per_tap;
    }
    first = std::min(first, pixels[region.pixels.first]);
    last = std::max(last, pixels[region.pixels.end() - 1] + reach);
  }
  for (const Region& region : regions) {
    for (Index& pixel : std::span(pixels + region.pixels.first, region.pixels.count))
      pixel = region.taps() == 0 ? 0 : pixel - first;
  }
  uint8_t* target = staged_.in(scratch);
  if (first > last) return target;
  const Int8Kernels& integer = *kernels_.int8;
  const Index count = last + 1 - first;
  const Index stride = run_.input_stride;
  const Index runs = is_padded() ? layer_.groups : 1;
  const Index bytes = layer_.input_channels / runs;
  const Index together = stride == bytes && pixel_stride_ == bytes ? count : 1;
  if (is_padded()) std::memset(target, 0, count * pixel_stride_);
  for (Index i = 0; i < runs; ++i) {
    kernels_.convert->copy_bytes(
        static_cast<const uint8_t*>(run_.input) + first * stride + i * bytes, stride,
        count / together, together * bytes,
        flip_to(integer.takes_signed_inputs, run_.input_encoding), target + i * inputs_,
        pixel_stride_);
  }
  if (integer.widen != nullptr)
    integer.widen(target, pixel_stride_, count, layer_.groups * inputs_, nullptr);
  return target;
}

// For each group, row t has each column's weights summed over the taps before t.
void Int8ConvJob::sum_taps(const Slice& slice, std::byte* scratch) const {
  const Index columns = round_up(slice.columns.count, kPanel);
  int32_t* sums = tap_sums_.in(scratch);
  for (Index group = 0; group < slice.groups.count; ++group) {
    const uint8_t* weights = slice.weights + group * columns / kPanel * panel_stride_;
    const int32_t* zero_points =
        offset_or_null(layer_.at<int32_t>(layer_.zero_points_offset),
                       (slice.groups.first + group) * layer_.group_outputs() + slice.columns.first);
    std::fill_n(sums, columns, 0);
    for (Index tap = 0; tap < layer_.taps(); ++tap, weights += inputs_ * kPanel) {
      const int32_t* before = sums;
      sums += slice_columns_;
      for (Index j = 0; j < columns; j += kPanel)
        kernels_.int8->sum_columns(weights + j / kPanel * panel_stride_, inputs_, sums + j);
      for (Index j = 0; j < columns; ++j) sums[j] += before[j];
      if (zero_points == nullptr) continue;
      kernels_.convert->correct(sums, columns, static_cast<int32_t>(layer_.group_inputs()),
                                zero_points);
    }
    sums += slice_columns_;
  }
}

// Takes each row's inputs, times the weights' zero points, from its sums.
void Int8ConvJob::correct(const QuantizedBlock& args, const int32_t* zero_points) const {
  const int flip = kernels_.int8->takes_signed_inputs ? 0x80 : 0;
  const Index halves = kernels_.int8->widen == nullptr ? 1 : 2;
  for (Index i = 0; i < args.rows; ++i) {
    int32_t total = 0;
    for (const Segment& segment : std::span(args.int8.segments, args.int8.segment_count)) {
      const uint8_t* terms = args.a.start + args.a.table[i] * pixel_stride_ + segment.a_offset;
      for (Index half = 0; half < halves; ++half, terms += pixel_stride_ / 2) {
        for (Index k = 0; k < segment.depth; ++k) total += (terms[k] ^ flip) - flip;
      }
    }
    kernels_.convert->correct(static_cast<int32_t*>(args.sums) + i * args.sums_stride, args.columns,
                              total, zero_points);
  }
}

// `groups` count from the slice's first.
void Int8ConvJob::add_back_skipped_taps(Range groups, QuantizedBlock& args,
                                        std::byte* scratch) const {
  const Index columns = args.panels * kPanel / groups.count;
  const auto* whole_window = static_cast<const int32_t*>(args.initial);
  int32_t* sums = initial_sums_.in(scratch);
  args.initial = sums;
  for (Index group = groups.first; group < groups.end(); ++group) {
    const auto sums_before = [&](Index k) {
      const Index tap = k / inputs_;
      return tap_sums_.in(scratch) + (group * (layer_.taps() + 1) + tap) * slice_columns_;
    };
    std::copy_n(sums_before(elements(terms_)), columns, sums);
    for (const Segment& segment : std::span(args.int8.segments, args.int8.segment_count)) {
      const int32_t* start = sums_before(segment.b_row);
      const int32_t* end = sums_before(segment.b_row + segment.depth);
      for (Index j = 0; j < columns; ++j) sums[j] -= end[j] - start[j];
    }
    const auto zero_point = static_cast<uint32_t>(zero_point_);  // So that the sums wrap.
    for (Index j = 0; j < columns; ++j)
      sums[j] = static_cast<int32_t>(whole_window[j] + zero_point * sums[j]);
    sums += columns;
    whole_window += columns;
  }
}

void Int8ConvJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  const uint8_t* input =
      is_in_place_ ? static_cast<const uint8_t*>(run_.input) : stage_input(regions, scratch);
  const Region& largest = largest_of(regions);
  const bool skips_taps = regions.size() > 1 || largest.taps() < layer_.taps();
  const Box window = piece_at(0, terms_, terms_);
  QuantizedBlock args{};
  args.int8.segments = segments_.in(scratch);
  args.b_stride = panel_stride_;
  args.sums = sums_.in(scratch);
  args.sums_stride = sum_columns_;
  args.int8.a_panel_stride = inputs_;

  for (Index index = slices.first; index < slices.end(); ++index) {
    Slice current = slice(index);
    current.weights = is_padded() ? pad_taps(current, scratch) : packed_weights(current);
    if (zero_point_ != 0 && skips_taps) sum_taps(current, scratch);
    args.columns = current.columns.count * std::min(tile_groups_, current.groups.count);
    args.panels = divide_up(args.columns, kPanel);
    for (const Region& region : regions) {
      args.depth = region.taps() * inputs_;
      args.a = {input, pixel_stride_};
      args.int8.segment_count = list_segments(region, window, segments_.in(scratch));
      args.upcoming = {};
      if (prefetches_ && &region == &largest && args.depth > 0) {
        const Slice next = slice((index + 1) % slices_);
        const Index passes = divide_up(region.pixels.count, macro_kernel_->tile_rows);
        args.upcoming = {reinterpret_cast<uintptr_t>(packed_weights(next)), panel_stride_,
                         divide_up(panel_stride_, passes), passes};
      }
      run_region(region, current, args, scratch);
    }
  }
}

void Int8ConvJob::run_region(const Region& region, const Slice& slice, QuantizedBlock& args,
                             std::byte* scratch) const {
  const MacroKernel& kernel = *macro_kernel_;
  const bool is_fused = layer_.zero_points_offset == 0 && output_stage_.is_fused_into(kernel);
  const Index band_rows = is_fused ? region.pixels.count : band_rows_;
  const Index outputs = layer_.group_outputs();
  const Index group_bytes = divide_up(outputs, kPanel) * panel_stride_;
  const uint8_t* input = args.a.start;

  for (Index row = region.pixels.first; row < region.pixels.end(); row += band_rows) {
    args.rows = std::min(band_rows, region.pixels.end() - row);
    args.a.table = input_pixels_.in(scratch) + row;
    for (Index i = 0; i < slice.groups.count; i += tile_groups_) {
      const Index group = slice.groups.first + i;
      const Index channel = group * outputs + slice.columns.first;
      const Columns arrays = columns_.find({channel, args.columns}, 0, arrays_.in(scratch));
      const OutputPlace place{
          0, output_pixels_.in(scratch) + row, channel, arrays.scale, arrays.bias, nullptr};
      args.a.start = input + group * inputs_;
      args.b = slice.weights + i * group_bytes;
      args.initial = arrays.initial_sums;
      if (zero_point_ != 0 && region.taps() < layer_.taps())
        add_back_skipped_taps({i, std::min(tile_groups_, slice.groups.count)}, args, scratch);
      if (is_fused) {
        output_stage_.run_fused(kernel, args, place);
        continue;
      }
      kernel.multiply(args);
      if (arrays.zero_points != nullptr) correct(args, arrays.zero_points);
      output_stage_.write_integers({args.rows, args.columns, args.sums, args.sums_stride}, place,
                                   spare_.in(scratch));
    }
    advance(args.upcoming, band_rows / kernel.tile_rows);
  }
}

}  // namespace lw
