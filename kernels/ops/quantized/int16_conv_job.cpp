#include "kernels/ops/quantized/int16_conv_job.h"

#include "kernels/ops/epilogue.h"

namespace lw {

Int16ConvJob::Int16ConvJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      int16_(*machine.kernels.int16),
      blocks_(layer_.int16_blocks()),
      all_terms_{blocks_.count(), terms_[0], terms_[1], terms_[2]} {
  kernel_ = "int16-direct";
  if (run.batch == 0) return;
  const Index outputs = round_up(layer_.group_outputs(), kPanel);
  const Index budget = block_budget(machine.caches.l2);
  const Index column_bytes = blocks_.size() * Index{sizeof(int16_t)};
  // Stages are whole windows where they can be, so let them run somewhat over.
  const Index most_blocks = std::clamp<Index>(
      (budget + budget / 2) / (column_bytes * std::min(outputs, kColumnStep)), 1, kMaxBlockTaps);
  stage_terms_ = contiguous_piece(all_terms_, most_blocks);
  slice_columns_ = std::min(
      outputs,
      even_piece(outputs,
                 std::min(budget / (column_bytes * elements(stage_terms_)), kMaxBlockColumns),
                 kColumnStep));
  slices_per_group_ = divide_up(outputs, slice_columns_);

  Index pixel_bytes = blocks_.row_stride(stage_terms_[0]) * kFloatBytes;
  for (int axis = 0; axis < kAxes; ++axis)
    pixel_bytes = product(pixel_bytes, std::min(steps_[axis].input_per_output, terms_[axis]));
  cut(machine, layer_.groups * slices_per_group_, true, kInt16Cost,
      std::clamp(2 * budget / pixel_bytes, 2 * kFewestBoxPixels, kMostBoxPixels));
  choose_stages(most_blocks);

  const Index pixels = elements(box_);
  most_columns_ =
      stages_ == 1 ? outputs : whole_steps(kMaxPartialFloats / 2 / pixels, slice_columns_);
  codes_ = reserve<float>(most_patch_pixels() * row_stride_);
  segments_ = reserve<Segment>(elements(stage_terms_));
  if (stages_ > 1)
    partial_ = reserve<float>(pixels * std::min(most_columns_, slices_per_group_ * slice_columns_));
}

// A wide dilation or stride would make a patch that is mostly gaps, so there a stage has fewer
// taps.
void Int16ConvJob::choose_stages(Index most_blocks) {
  for (;; most_blocks = elements(stage_terms_) / 2) {
    stage_terms_ = contiguous_piece(all_terms_, most_blocks);
    for (int axis = 0; axis < kAxes; ++axis)
      patch_steps_[axis] = stage_terms_[axis + 1] == 1 ? steps_[axis].input_per_output : 1;
    row_stride_ = blocks_.row_stride(stage_terms_[0]);
    const Index pixels = most_patch_pixels();
    const Index taps = elements(stage_terms_) / stage_terms_[0];
    const bool fits = product(pixels, row_stride_, kFloatBytes) <= kMaxStagedBytes;
    if (elements(stage_terms_) == 1 || (fits && pixels <= elements(box_) * taps)) break;
  }
  stages_ = count_pieces(all_terms_, stage_terms_);
}

Index Int16ConvJob::most_patch_pixels() const {
  Index pixels = box_[0];
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = run_.axes[i];
    const Index reach = (stage_terms_[i + 1] - 1) * axis.dilation;
    const Index last = layer_.is_transposed != 0
                           ? (box_[i + 1] - 1 + reach) / axis.stride
                           : product(box_[i + 1] - 1, axis.stride / patch_steps_[i]) + reach;
    pixels = product(pixels, std::min(last + 1, axis.input));
  }
  return pixels;
}

void Int16ConvJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  for (Index slice = slices.first; slice < slices.end();) {
    const Index first = slice % slices_per_group_ * slice_columns_;
    const Index count = std::min(
        {(slices.end() - slice) * slice_columns_, most_columns_, layer_.group_outputs() - first});
    run_group(slice / slices_per_group_, {first, count}, regions, scratch);
    slice += divide_up(count, slice_columns_);
  }
}

const float* Int16ConvJob::weights_at(Index group, Index column, const Box& terms) const {
  const Index panel = group * divide_up(layer_.group_outputs(), kPanel) + column / kPanel;
  const Index tap = (terms[1].first * terms_[1] + terms[2].first) * terms_[2] + terms[3].first;
  return layer_.at<float>(layer_.weights_offset) +
         (panel * blocks_.lines() + blocks_.segment(terms[0].first, 0, tap).b_row) * kPanel;
}

void Int16ConvJob::run_group(Index group, Range columns, std::span<Region> regions,
                             std::byte* scratch) const {
  const bool prefetches = stages_ * slices_per_group_ > 1;
  for (Region& region : regions) region.has_started = false;
  for (Index i = 0; i < stages_; ++i) {
    const Box terms = piece_at(i, stage_terms_, all_terms_);
    const Stage stage{terms, find_patch(regions, terms), i + 1 == stages_};
    convert(group, stage, scratch);
    for (const Region& region : regions) list_patch_pixels(region, stage, scratch);

    GemmBlock block{};
    block.b_stride = blocks_.lines() * kPanel;
    block.partial = {partial_.in(scratch), slice_columns_, false, stage.is_last};
    for (Index column = columns.first; column < columns.end(); column += slice_columns_) {
      const Range slice{column, std::min(slice_columns_, columns.end() - column)};
      const float* next =
          slice.end() < columns.end()
              ? weights_at(group, slice.end(), terms)
              : weights_at(group, columns.first, piece_at(i + 1, stage_terms_, all_terms_));
      multiply(group, slice, stage, prefetches ? next : nullptr, block, regions, scratch);
      if (stages_ > 1) block.partial.start += elements(box_) * slice_columns_;
    }
    for (Region& region : regions) {
      const auto has_taps = [&](int axis) {
        return taps_within(region, axis, terms[axis + 1]).count > 0;
      };
      region.has_started |= has_taps(0) && has_taps(1) && has_taps(2);
    }
  }
}

Int16ConvJob::Patch Int16ConvJob::find_patch(std::span<const Region> regions,
                                             const Box& terms) const {
  Patch patch{regions[0].images};
  for (int axis = 0; axis < kAxes; ++axis) {
    const Steps& steps = steps_[axis];
    Index first = run_.axes[axis].input;
    Index last = -1;
    for (const Region& region : regions) {
      const Span& span = *region.spans[axis];
      const Range taps = taps_within(region, axis, terms[axis + 1]);
      if (taps.count == 0) continue;
      first = std::min(first, span.input + taps.first * steps.input_per_tap);
      last = std::max(last, span.input + (taps.end() - 1) * steps.input_per_tap +
                                (span.outputs.count - 1) * steps.input_per_output);
    }
    if (last >= 0) patch[axis + 1] = {first, (last - first) / patch_steps_[axis] + 1};
  }
  return patch;
}

void Int16ConvJob::convert(Index group, const Stage& stage, std::byte* scratch) const {
  const auto& [images, planes, rows, pixels] = stage.patch;
  const Range channels = blocks_.terms_of(stage.terms[0]);
  const float* start = run_.input_floats() + group * layer_.group_inputs() + channels.first;
  const Index stride = pixels.count > 1 ? patch_steps_[2] * run_.input_stride : 0;
  float* target = codes_.in(scratch);
  for (Index image = images.first; image < images.end(); ++image) {
    for (Index z = 0; z < planes.count; ++z) {
      const Index plane = image * run_.axes[0].input + planes.first + z * patch_steps_[0];
      for (Index y = 0; y < rows.count; ++y, target += pixels.count * row_stride_) {
        const Index row = plane * run_.axes[1].input + rows.first + y * patch_steps_[1];
        const Index pixel = row * run_.axes[2].input + pixels.first;
        int16_.convert({start + pixel * run_.input_stride, pixels.count, channels.count, stride},
                       blocks_.size(), target, row_stride_);
      }
    }
  }
}

// Replaces the region's pixels of the image with those of the patch, under the stage's first tap.
void Int16ConvJob::list_patch_pixels(const Region& region, const Stage& stage,
                                     std::byte* scratch) const {
  Index* pixels = input_pixels_.in(scratch) + region.pixels.first;
  Sizes firsts{};
  Sizes steps{};
  Sizes counts{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const Span& span = *region.spans[axis];
    const Range taps = taps_within(region, axis, stage.terms[axis + 1]);
    if (taps.count == 0) return;
    const Index input = span.input + taps.first * steps_[axis].input_per_tap;
    firsts[axis] = (input - stage.patch[axis + 1].first) / patch_steps_[axis];
    steps[axis] = steps_[axis].input_per_output / patch_steps_[axis];
    counts[axis] = span.outputs.count;
  }
  for (Index image = 0; image < region.images.count; ++image) {
    for (Index z = 0; z < counts[0]; ++z) {
      const Index plane = image * stage.patch[1].count + firsts[0] + z * steps[0];
      for (Index y = 0; y < counts[1]; ++y) {
        const Index row = plane * stage.patch[2].count + firsts[1] + y * steps[1];
        for (Index x = 0; x < counts[2]; ++x)
          *pixels++ = row * stage.patch[3].count + firsts[2] + x * steps[2];
      }
    }
  }
}

Index Int16ConvJob::list_blocks(const Region& region, const Stage& stage, Segment* segments) const {
  Range taps[kAxes];
  for (int axis = 0; axis < kAxes; ++axis)
    taps[axis] = taps_within(region, axis, stage.terms[axis + 1]);
  const auto kernel_index = [&](int axis, Index i) {
    return region.spans[axis]->taps.first + (taps[axis].first + i) * steps_[axis].tap;
  };
  const Range blocks = stage.terms[0];
  Segment* next = segments;
  for (Index block = blocks.first; block < blocks.end(); ++block) {
    for (Index z = 0; z < taps[0].count; ++z) {
      for (Index y = 0; y < taps[1].count; ++y) {
        const Index row =
            z * steps_[0].input_per_tap * stage.patch[2].count + y * steps_[1].input_per_tap;
        const Index kernel_row = kernel_index(0, z) * terms_[1] + kernel_index(1, y);
        for (Index x = 0; x < taps[2].count; ++x, ++next) {
          *next = blocks_.segment(block, blocks.first, kernel_row * terms_[2] + kernel_index(2, x));
          next->a_offset +=
              (row * stage.patch[3].count + x * steps_[2].input_per_tap) * row_stride_;
        }
      }
    }
  }
  return next - segments;
}

void Int16ConvJob::multiply(Index group, Range columns, const Stage& stage,
                            const float* next_weights, GemmBlock block,
                            std::span<const Region> regions, std::byte* scratch) const {
  const Index channel = group * layer_.group_outputs() + columns.first;
  float* const partial = block.partial.start;
  block.columns = columns.count;
  block.a = {{codes_.in(scratch), row_stride_}, segments_.in(scratch)};
  block.b = weights_at(group, columns.first, {});
  block.c = {{run_.output_floats() + channel, run_.output_stride},
             shifted(run_.epilogue, 0, channel)};
  const Region* const largest = &largest_of(regions);
  for (const Region& region : regions) {
    block.a.segment_count = list_blocks(region, stage, segments_.in(scratch));
    const bool has_terms = block.a.segment_count > 0;
    if (!has_terms && !stage.is_last) continue;
    block.partial.resumes = region.has_started;
    block.rows = region.pixels.count;
    block.a.rows.table = input_pixels_.in(scratch) + region.pixels.first;
    block.c.rows.table = output_pixels_.in(scratch) + region.pixels.first;
    if (stages_ > 1) block.partial.start = partial + region.pixels.first * slice_columns_;
    block.prefetches.next_b = &region == largest ? next_weights : nullptr;
    int16_.multiply(block);
  }
}

}  // namespace lw
