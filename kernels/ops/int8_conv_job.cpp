#include "kernels/ops/int8_conv_job.h"

#include "kernels/ops/strip_job.h"

namespace lw {
namespace {

constexpr Index kMaxSliceColumns = 512;
constexpr Index kMaxSliceGroups = 32;
constexpr Index kStripSums = 4096;  // Half of the smallest L1.
// Of the 4 MB that a thread may use.
constexpr Index kMaxFlippedBytes = Index{2} << 20;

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
  const IntegerKernels& integer = *machine.kernels.integer;
  // A slice takes the whole of K, and each tap must start a quad.
  if (layer.algorithm != Algorithm::kQuads || layer.zero_points_offset != 0 ||
      integer.widen != nullptr || machine.kernels.bulk != nullptr ||
      layer.group_inputs() % kQuad != 0 || layer.taps() > kMaxBlockTaps ||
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
         std::min(kMaxFlippedBytes, product(elements(box), layer.taps(), layer.input_channels));
}

Int8ConvJob::Int8ConvJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      kernels_(machine.kernels),
      output_stage_(*kernels_.convert, outputs_of(run)),
      flip_(flip_to(kernels_.integer->takes_signed_inputs, layer_.input)),
      zero_point_(zero_point_as(kernels_.integer->takes_signed_inputs, layer_.input)),
      panel_stride_(layer_.panel_stride()),
      route_(&kernels_.integer->route) {
  kernel_ = "int8-direct";
  if (run.batch == 0) return;
  // A quarter of L2, as for floats.
  const Index panels = machine.caches.l2 / 4 / panel_stride_;
  const Index outputs = round_up(layer_.group_outputs(), kPanel);
  slice_columns_ = std::min(
      outputs, even_piece(outputs, std::min(panels * kPanel, kMaxSliceColumns), kColumnStep));
  slices_per_group_ = divide_up(outputs, slice_columns_);
  const Index most_groups = std::min(panels * kPanel / outputs, kMaxSliceGroups);
  if (slices_per_group_ == 1 && most_groups >= 4)
    slice_groups_ = std::min(layer_.groups, even_piece(layer_.groups, most_groups, 4));
  if (layer_.groups > 1 && layer_.group_outputs() == kPanel &&
      kernels_.integer->grouped.multiply != nullptr) {
    route_ = &kernels_.integer->grouped;
    strip_groups_ = slice_groups_;
  }
  strip_columns_ = strip_groups_ * slice_columns_;
  slices_ = slices_per_group_ * divide_up(layer_.groups, slice_groups_);
  prefetches_ = slices_ > 1 && slice_groups_ == 1 &&
                layer_.groups * outputs / kPanel * panel_stride_ > machine.caches.l2 / 2;
  // Bytes take about half the time of floats.
  cut(machine, slices_, true, 0.5);

  segments_ = reserve<Segment>(layer_.taps());
  if (flip_ != 0) flipped_ = reserve<uint8_t>(pixels_under(run, box_) * run.input_stride);
  if (zero_point_ != 0) {
    tap_sums_ = reserve<int32_t>(slice_groups_ * (layer_.taps() + 1) * slice_columns_);
    initial_sums_ = reserve<int32_t>(strip_columns_);
  }
  if (output_stage_.is_fused_into(*route_)) return;
  strip_rows_ = whole_steps(kStripSums / strip_columns_, route_->tile_rows);
  sums_ = reserve<int32_t>(strip_rows_ * strip_columns_);
  spare_ = reserve<float>(strip_columns_);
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
        kernels_.integer->sum_columns(weights + j / kPanel * panel_stride_, channels, sums + j);
      for (Index j = 0; j < columns; ++j) sums[j] += before[j];
    }
    sums += slice_columns_;
  }
}

// `groups` count from the slice's first.
void Int8ConvJob::add_back_skipped_taps(Range groups, Strip& strip, std::byte* scratch) const {
  const Index columns = strip.panels * kPanel / groups.count;
  const auto* whole_window = static_cast<const int32_t*>(strip.initial);
  int32_t* sums = initial_sums_.in(scratch);
  strip.initial = sums;
  for (Index group = groups.first; group < groups.end(); ++group) {
    const auto sums_before = [&](Index k) {
      const Index tap = k / layer_.group_inputs();
      return tap_sums_.in(scratch) + (group * (layer_.taps() + 1) + tap) * slice_columns_;
    };
    std::copy_n(sums_before(layer_.depth()), columns, sums);
    for (const Segment& segment : std::span(strip.segments, strip.segment_count)) {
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
  Strip strip{};
  strip.segments = segments_.in(scratch);
  strip.b_stride = panel_stride_;
  strip.sums = sums_.in(scratch);
  strip.sums_stride = strip_columns_;
  strip.a_panel_stride = layer_.group_inputs();

  for (Index index = slices.first; index < slices.end(); ++index) {
    const Slice current = slice(index);
    if (zero_point_ != 0 && skips_taps) sum_taps(current, scratch);
    strip.columns = current.columns.count * std::min(strip_groups_, current.groups.count);
    strip.panels = divide_up(strip.columns, kPanel);
    for (const Region& region : regions) {
      strip.depth = region.taps() * layer_.group_inputs();
      strip.a = {input, run_.input_stride};
      strip.segment_count = list_segments(region, window, segments_.in(scratch));
      strip.upcoming = {};
      if (prefetches_ && &region == &largest && strip.depth > 0) {
        const Slice next = slice((index + 1) % slices_);
        const Index passes = divide_up(region.pixels.count, route_->tile_rows);
        strip.upcoming = {
            reinterpret_cast<uintptr_t>(weights_of(next.groups.first, next.columns.first)),
            panel_stride_, divide_up(panel_stride_, passes), passes};
      }
      run_region(region, current, strip, scratch);
    }
  }
}

void Int8ConvJob::run_region(const Region& region, const Slice& slice, Strip& strip,
                             std::byte* scratch) const {
  const Route& route = *route_;
  const bool is_fused = strip_rows_ == 0;
  const Index strip_rows = is_fused ? region.pixels.count : strip_rows_;
  const Index inputs = layer_.group_inputs();
  const Index outputs = layer_.group_outputs();
  const Index group_bytes = divide_up(outputs, kPanel) * panel_stride_;
  const uint8_t* input = strip.a.start;
  const uint8_t* weights = weights_of(slice.groups.first, slice.columns.first);

  for (Index row = region.pixels.first; row < region.pixels.end(); row += strip_rows) {
    strip.rows = std::min(strip_rows, region.pixels.end() - row);
    strip.a.table = input_pixels_.in(scratch) + row;
    for (Index i = 0; i < slice.groups.count; i += strip_groups_) {
      const Index group = slice.groups.first + i;
      const Index channel = group * outputs + slice.columns.first;
      const Columns arrays = columns_of(layer_, *kernels_.integer, channel, 0);
      const OutputPlace place{
          0, output_pixels_.in(scratch) + row, channel, arrays.scale, arrays.bias, nullptr};
      strip.a.start = input + group * inputs;
      strip.b = weights + i * group_bytes;
      strip.initial = arrays.initial_sums;
      if (zero_point_ != 0 && strip.depth < layer_.depth())
        add_back_skipped_taps({i, std::min(strip_groups_, slice.groups.count)}, strip, scratch);
      if (is_fused) {
        output_stage_.run_fused(route, strip, place);
        continue;
      }
      route.multiply(strip);
      output_stage_.write_integers({strip.rows, strip.columns, strip.sums, strip.sums_stride},
                                   place, spare_.in(scratch));
    }
    strip.upcoming.advance(strip_rows / route.tile_rows);
  }
}

}  // namespace lw
