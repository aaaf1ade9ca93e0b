#include "kernels/ops/conv/region_job.h"

namespace lw {

Range RegionJob::taps_within(const Region& region, int axis, Range kernel) const {
  const Span& span = *region.spans[axis];
  const Index step = steps_[axis].tap;
  const auto count_before = [&](Index tap) {
    const Index distance = std::max<Index>(tap - span.taps.first, 0);
    return std::min(span.taps.count, step == 1 ? distance : divide_up(distance, step));
  };
  const Index first = count_before(kernel.first);
  return {first, count_before(kernel.end()) - first};
}

RegionJob::RegionJob(const LayerRun& run) : run_(run), layer_(run.layer) {
  outputs_[0] = run.batch;
  terms_[kAxes] = layer_.group_inputs();
  for (int axis = 0; axis < kAxes; ++axis) {
    steps_[axis] = steps_of(run.axes[axis], layer_.is_transposed);
    outputs_[axis + 1] = run.axes[axis].output;
    terms_[axis] = run.axes[axis].kernel;
  }
}

Shape RegionJob::largest_box(const LayerRun& run) {
  Shape box{run.batch, run.axes[0].output, run.axes[1].output, run.axes[2].output};
  for (Index i = 3, room = kMostBoxPixels; i >= 0; --i) {
    box[i] = std::clamp<Index>(box[i], 1, room);
    room /= box[i];
  }
  return box;
}

void RegionJob::cut(const Machine& machine, Index slices, bool has_weights_to_share, double cost,
                    Index most_pixels) {
  const auto pixels = static_cast<double>(run_.output_pixels());
  const double terms = static_cast<double>(elements(terms_)) /
                       static_cast<double>(product(steps_[0].tap, steps_[1].tap, steps_[2].tap));
  const double outputs = pixels * static_cast<double>(layer_.output_channels);
  threads_ = worthwhile_threads(machine, cost * cycles_for(machine, outputs * terms, 2 * outputs));

  most_pixels = std::min(most_pixels, run_.output_pixels());
  // Threads share out slices where each has weights of its own to fetch, and pixels otherwise.
  const bool prefers_slices = has_weights_to_share && layer_.output_channels > run_.output_pixels();
  const Index wanted_boxes = divide_up(wanted_units(), prefers_slices ? slices : 1);
  const Index share = divide_up(run_.output_pixels(), wanted_boxes);
  // A thread would rather fetch weights for few pixels than be idle.
  const Index fewest = std::clamp(run_.output_pixels() / divide_up(threads_, slices),
                                  kFewestSharedPixels, kFewestBoxPixels);
  box_ = contiguous_piece(outputs_, std::min(most_pixels, std::max(share, fewest)));
  boxes_ = count_pieces(outputs_, box_);
  slice_count_ = slices;
  unit_slices_ = std::max<Index>(1, slices / divide_up(wanted_units(), boxes_));
  units_ = boxes_ * divide_up(slices, unit_slices_);

  most_box_pixels_ = most_pixels;
  Index spans = 0;
  Index regions = fold_ == 1 ? 1 : 2;
  for (int axis = 0; axis < kAxes; ++axis) {
    // A span ends where a tap enters the input, leaves it, or leaves the pad.
    const Index most = std::min(product(3 * terms_[axis] + 1, steps_[axis].output),
                                std::min(outputs_[axis + 1], most_pixels));
    spans += most;
    regions = product(regions, most);
  }
  spans_ = reserve<Span>(spans);
  regions_ = reserve<Region>(std::min(regions, most_pixels));
  input_pixels_ = reserve<Index>(most_pixels);
  output_pixels_ = reserve<Index>(most_pixels);
}

void RegionJob::run(Index unit, std::byte* scratch) const {
  const Index units_per_box = units_ / boxes_;
  const Index regions = map_regions(piece_at(unit / units_per_box, box_, outputs_), scratch);
  run_slices(piece(unit % units_per_box, unit_slices_, slice_count_),
             std::span(regions_.in(scratch), regions), scratch);
}

Index RegionJob::map_regions(const Box& box, std::byte* scratch) const {
  const Span* bounds[kAxes + 1] = {spans_.in(scratch)};
  Span* spans = spans_.in(scratch);
  for (int axis = 0; axis < kAxes; ++axis) {
    spans += find_spans(run_.axes[axis], layer_.is_transposed, box[axis + 1], spans);
    bounds[axis + 1] = spans;
  }
  Region* regions = regions_.in(scratch);
  Index count = 0;
  Range pixels;
  for (const Span* z = bounds[0]; z != bounds[1]; ++z) {
    for (const Span* y = bounds[1]; y != bounds[2]; ++y) {
      for (const Span* x = bounds[2]; x != bounds[3]; ++x) {
        const auto add = [&](Range entries, Index fold) {
          if (entries.count == 0 || fold == 0) return;
          pixels = {pixels.end(),
                    box[0].count * z->outputs.count * y->outputs.count * entries.count};
          regions[count] = {box[0], {z, y, x}, pixels, false, fold};
          list_pixels(regions[count++], entries, scratch);
        };
        const Index width = x->outputs.count;
        const Index whole = width >= fewest_run_pixels_ ? 0 : fold_ == 1 ? width : width / fold_;
        add({0, whole}, fold_);
        add({whole, 1}, width - whole * fold_);
      }
    }
  }
  return count;
}

void RegionJob::list_pixels(const Region& region, Range entries, std::byte* scratch) const {
  Index* inputs = input_pixels_.in(scratch) + region.pixels.first;
  Index* outputs = output_pixels_.in(scratch) + region.pixels.first;
  struct Pixel {
    Index input;
    Index output;
  };
  // A span without taps reads nothing, and stays at the start so as to stay inside the input.
  const auto step_into = [&](Pixel outer, int axis, Index i) {
    const Span& span = *region.spans[axis];
    const Index input = span.taps.count == 0 ? 0 : span.input + i * steps_[axis].input_per_output;
    return Pixel{
        outer.input * run_.axes[axis].input + input,
        outer.output * run_.axes[axis].output + span.outputs.first + i * steps_[axis].output};
  };
  const Index input_step =
      region.spans[2]->taps.count == 0 ? 0 : fold_ * steps_[2].input_per_output;
  const Index output_step = fold_ * steps_[2].output;
  for (Index image = region.images.first; image < region.images.end(); ++image) {
    for (Index z = 0; z < region.spans[0]->outputs.count; ++z) {
      const Pixel plane = step_into({image, image}, 0, z);
      for (Index y = 0; y < region.spans[1]->outputs.count; ++y) {
        const Pixel row = step_into(step_into(plane, 1, y), 2, 0);
        for (Index x = entries.first; x < entries.end(); ++x) {
          *inputs++ = row.input + x * input_step;
          *outputs++ = row.output + x * output_step;
        }
      }
    }
  }
}

Index RegionJob::list_segments(const Region& region, const Box& terms, Segment* segments) const {
  Range taps[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) taps[axis] = taps_within(region, axis, terms[axis]);
  const auto kernel_index = [&](int axis, Index tap) {
    return region.spans[axis]->taps.first + tap * steps_[axis].tap;
  };
  // Dots deal each segment out to the lanes afresh, so theirs must not depend on the strides.
  const bool merges =
      layer_.algorithm == Algorithm::kPanels || layer_.algorithm == Algorithm::kInt8;
  const Range channels = terms[kAxes];
  Index count = 0;
  for (Index z = taps[0].first; z < taps[0].end(); ++z) {
    for (Index y = taps[1].first; y < taps[1].end(); ++y) {
      const Index input_row =
          z * steps_[0].input_per_tap * run_.axes[1].input + y * steps_[1].input_per_tap;
      const Index kernel_row = kernel_index(0, z) * terms_[1] + kernel_index(1, y);
      for (Index x = taps[2].first; x < taps[2].end(); ++x) {
        const Index pixel = input_row * run_.axes[2].input + x * steps_[2].input_per_tap;
        const Index tap = kernel_row * terms_[2] + kernel_index(2, x);
        const Segment next{pixel * pixel_stride_ + channels.first,
                           tap * terms_[kAxes] + channels.first, channels.count};
        Segment* last = merges && count > 0 ? &segments[count - 1] : nullptr;
        if (last != nullptr && last->a_offset + last->depth == next.a_offset &&
            last->b_row + last->depth == next.b_row) {
          last->depth += next.depth;
        } else {
          segments[count++] = next;
        }
      }
    }
  }
  return count;
}

}  // namespace lw
