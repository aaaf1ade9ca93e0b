#include "kernels/ops/quantized/int8_conv_job.h"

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

}  // namespace

bool Int8ConvJob::applies(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  const Int8Kernels& integer = *machine.kernels.int8;
  // A slice takes the whole of K, and each tap must start a dword.
  if (layer.algorithm != Algorithm::kInt8 || layer.zero_points_offset != 0 ||
      integer.widen != nullptr || machine.kernels.repacked != nullptr ||
      layer.group_inputs() % kDotDepth != 0 || layer.taps() > kMaxBlockTaps ||
      layer.depth() * kColumnStep > machine.caches.l2) {
    return false;
  }
  if (!layer.is_transposed && few_columns_suit_byte_dots(layer.output_channels, layer.depth()))
    return false;
  if (flip_to(integer.takes_signed_inputs, layer.input) == 0) return true;
  // Flipping the image must cost no more than gathering its windows would.
  const Shape box = largest_box(run);
  const Index pixels = pixels_under(run, box);
  return product(pixels, run.input_stride) <=
         std::min(kMaxStagedBytes, product(elements(box), layer.taps(), layer.input_channels));
}

Int8ConvJob::Int8ConvJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      kernels_(machine.kernels),
      output_stage_(*kernels_.convert, outputs_of(run)),
      flip_(flip_to(kernels_.int8->takes_signed_inputs, layer_.input)),
      zero_point_(zero_point_as(kernels_.int8->takes_signed_inputs, layer_.input)),
      panel_stride_(layer_.panel_stride()),
      macro_kernel_(&kernels_.int8->gemm) {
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
  if (layer_.groups > 1 && layer_.group_outputs() == kPanel &&
      kernels_.int8->grouped.multiply != nullptr) {
    macro_kernel_ = &kernels_.int8->grouped;
    tile_groups_ = slice_groups_;
  }
  sum_columns_ = tile_groups_ * slice_columns_;
  slices_ = slices_per_group_ * divide_up(layer_.groups, slice_groups_);
  prefetches_ =
      slices_ > 1 && slice_groups_ == 1 &&
      needs_prefetching(layer_.groups * outputs / kPanel * panel_stride_, machine.caches.l2);
  cut(machine, slices_, true, kInt8Cost);

  segments_ = reserve<Segment>(layer_.taps());
  if (flip_ != 0) flipped_ = reserve<uint8_t>(pixels_under(run, box_) * run.input_stride);
  if (zero_point_ != 0) {
    tap_sums_ = reserve<int32_t>(slice_groups_ * (layer_.taps() + 1) * slice_columns_);
    initial_sums_ = reserve<int32_t>(sum_columns_);
  }
  // Even if the tiles write the outputs: a residual stops that, and a plan cannot see one.
  band_rows_ = whole_steps(kBandSums / sum_columns_, macro_kernel_->tile_rows);
  sums_ = reserve<int32_t>(band_rows_ * sum_columns_);
  spare_ = reserve<float>(sum_columns_);
}

Int8ConvJob::Slice Int8ConvJob::slice(Index index) const {
  return {piece(index / slices_per_group_, slice_groups_, layer_.groups),
          piece(index % slices_per_group_, slice_columns_, layer_.group_outputs())};
}

const uint8_t* Int8ConvJob::weights_of(Index group, Index column) const {
  const Index panel = group * divide_up(layer_.group_outputs(), kPanel) + column / kPanel;
  return layer_.at<uint8_t>(layer_.weights_offset) + panel * panel_stride_;
}

// Copies the pixels that the regions read, and renumbers their table to suit.
const uint8_t* Int8ConvJob::flip_input(std::span<const Region> regions, std::byte* scratch) const {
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
  const Index stride = run_.input_stride;
  if (first <= last) {
    const Index together = stride == layer_.input_channels ? last + 1 - first : 1;
    kernels_.convert->copy_bytes(static_cast<const uint8_t*>(run_.input) + first * stride, stride,
                                 (last + 1 - first) / together, together * layer_.input_channels,
                                 flip_, flipped_.in(scratch), stride);
  }
  return flipped_.in(scratch);
}

// For each group, row t has each column's weights summed over the taps before t.
void Int8ConvJob::sum_taps(const Slice& slice, std::byte* scratch) const {
  const Index channels = layer_.group_inputs();
  const Index columns = round_up(slice.columns.count, kPanel);
  int32_t* sums = tap_sums_.in(scratch);
  for (Index group = slice.groups.first; group < slice.groups.end(); ++group) {
    const uint8_t* weights = weights_of(group, slice.columns.first);
    std::fill_n(sums, columns, 0);
    for (Index tap = 0; tap < layer_.taps(); ++tap, weights += channels * kPanel) {
      const int32_t* before = sums;
      sums += slice_columns_;
      for (Index j = 0; j < columns; j += kPanel)
        kernels_.int8->sum_columns(weights + j / kPanel * panel_stride_, channels, sums + j);
      for (Index j = 0; j < columns; ++j) sums[j] += before[j];
    }
    sums += slice_columns_;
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
      const Index tap = k / layer_.group_inputs();
      return tap_sums_.in(scratch) + (group * (layer_.taps() + 1) + tap) * slice_columns_;
    };
    std::copy_n(sums_before(layer_.depth()), columns, sums);
    for (const Segment& segment : std::span(args.int8.segments, args.int8.segment_count)) {
      const int32_t* start = sums_before(segment.b_row);
      const int32_t* end = sums_before(segment.b_row + segment.depth);
      for (Index j = 0; j < columns; ++j) sums[j] -= end[j] - start[j];
    }
    const int32_t zero_point = zero_point_;
    for (Index j = 0; j < columns; ++j) sums[j] = whole_window[j] + zero_point * sums[j];
    sums += columns;
    whole_window += columns;
  }
}

void Int8ConvJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  const uint8_t* input =
      flip_ == 0 ? static_cast<const uint8_t*>(run_.input) : flip_input(regions, scratch);
  const Region& largest = largest_of(regions);
  const bool skips_taps = regions.size() > 1 || largest.taps() < layer_.taps();
  const Box window = piece_at(0, terms_, terms_);
  QuantizedBlock args{};
  args.int8.segments = segments_.in(scratch);
  args.b_stride = panel_stride_;
  args.sums = sums_.in(scratch);
  args.sums_stride = sum_columns_;
  args.int8.a_panel_stride = layer_.group_inputs();

  for (Index index = slices.first; index < slices.end(); ++index) {
    const Slice current = slice(index);
    if (zero_point_ != 0 && skips_taps) sum_taps(current, scratch);
    args.columns = current.columns.count * std::min(tile_groups_, current.groups.count);
    args.panels = divide_up(args.columns, kPanel);
    for (const Region& region : regions) {
      args.depth = region.taps() * layer_.group_inputs();
      args.a = {input, run_.input_stride};
      args.int8.segment_count = list_segments(region, window, segments_.in(scratch));
      args.upcoming = {};
      if (prefetches_ && &region == &largest && args.depth > 0) {
        const Slice next = slice((index + 1) % slices_);
        const Index passes = divide_up(region.pixels.count, macro_kernel_->tile_rows);
        args.upcoming = {
            reinterpret_cast<uintptr_t>(weights_of(next.groups.first, next.columns.first)),
            panel_stride_, divide_up(panel_stride_, passes), passes};
      }
      run_region(region, current, args, scratch);
    }
  }
}

void Int8ConvJob::run_region(const Region& region, const Slice& slice, QuantizedBlock& args,
                             std::byte* scratch) const {
  const MacroKernel& kernel = *macro_kernel_;
  const bool is_fused = output_stage_.is_fused_into(kernel);
  const Index band_rows = is_fused ? region.pixels.count : band_rows_;
  const Index inputs = layer_.group_inputs();
  const Index outputs = layer_.group_outputs();
  const Index group_bytes = divide_up(outputs, kPanel) * panel_stride_;
  const uint8_t* input = args.a.start;
  const uint8_t* weights = weights_of(slice.groups.first, slice.columns.first);

  for (Index row = region.pixels.first; row < region.pixels.end(); row += band_rows) {
    args.rows = std::min(band_rows, region.pixels.end() - row);
    args.a.table = input_pixels_.in(scratch) + row;
    for (Index i = 0; i < slice.groups.count; i += tile_groups_) {
      const Index group = slice.groups.first + i;
      const Index channel = group * outputs + slice.columns.first;
      const Columns arrays = columns_of(layer_, *kernels_.int8, channel, 0);
      const OutputPlace place{
          0, output_pixels_.in(scratch) + row, channel, arrays.scale, arrays.bias, nullptr};
      args.a.start = input + group * inputs;
      args.b = weights + i * group_bytes;
      args.initial = arrays.initial_sums;
      if (zero_point_ != 0 && args.depth < layer_.depth())
        add_back_skipped_taps({i, std::min(tile_groups_, slice.groups.count)}, args, scratch);
      if (is_fused) {
        output_stage_.run_fused(kernel, args, place);
        continue;
      }
      kernel.multiply(args);
      output_stage_.write_integers({args.rows, args.columns, args.sums, args.sums_stride}, place,
                                   spare_.in(scratch));
    }
    advance(args.upcoming, band_rows / kernel.tile_rows);
  }
}

}  // namespace lw
