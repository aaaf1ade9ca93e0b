#include "kernels/ops/window_job.h"

#include <bit>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/gemm.h"

namespace lw {
namespace {

using Shape = std::array<Index, 4>;
using Box = std::array<Range, 4>;

// Enough pixels to repay fetching the weights, and few enough for their sums to stay in L2.
constexpr Index kFewestBoxPixels = 48;
constexpr Index kMostBoxPixels = 1024;

// The largest piece of `whole`, contiguous in its order, that has at most about `limit` elements.
Shape contiguous_piece(const Shape& whole, Index limit) {
  Shape shape{1, 1, 1, 1};
  for (int i = 3; i >= 0; --i) {
    shape[i] = even_piece(whole[i], limit);
    if (shape[i] < whole[i]) break;
    limit /= shape[i];
  }
  return shape;
}

Index count_pieces(const Shape& whole, const Shape& shape) {
  Index count = 1;
  for (int i = 0; i < 4; ++i) count *= divide_up(whole[i], shape[i]);
  return count;
}

Box piece_at(Index index, const Shape& shape, const Shape& whole) {
  Box box;
  for (int i = 3; i >= 0; --i) {
    const Index count = divide_up(whole[i], shape[i]);
    box[i] = piece(index % count, shape[i], whole[i]);
    index /= count;
  }
  return box;
}

Index elements(const Shape& shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }

// Which of a span's taps, counted from its first, lie within `kernel`.
Range taps_within(const Span& span, Index step, Range kernel) {
  const auto count_before = [&](Index tap) {
    const Index distance = std::max<Index>(tap - span.taps.first, 0);
    return std::min(span.taps.count, step == 1 ? distance : divide_up(distance, step));
  };
  const Index first = count_before(kernel.first);
  return {first, count_before(kernel.end()) - first};
}

}  // namespace

WindowJob::WindowJob(const Machine& machine, const LayerRun& run)
    : run_(run),
      layer_(run.layer),
      is_channelwise_(layer_.algorithm != Algorithm::kPanels &&
                      layer_.algorithm != Algorithm::kDots) {
  outputs_[0] = run.batch;
  terms_[kAxes] = layer_.group_inputs();
  for (int axis = 0; axis < kAxes; ++axis) {
    steps_[axis] = steps_of(run.axes[axis], layer_.is_transposed);
    outputs_[axis + 1] = run.axes[axis].output;
    terms_[axis] = run.axes[axis].kernel;
  }
  choose_kernel(machine);
  if (run.batch == 0) return;
  choose_blocks(machine);
  choose_units(machine);

  const Index pixels = elements(box_);
  spans_ = reserve<Span>(box_[1] + box_[2] + box_[3]);
  regions_ = reserve<Region>(pixels / box_[0]);
  input_pixels_ = reserve<Index>(pixels);
  output_pixels_ = reserve<Index>(pixels);
  segments_ = reserve<Segment>(term_block_[0] * term_block_[1] * term_block_[2]);
  if (term_blocks_ > 1) partial_ = reserve<float>(pixels * slice_columns_);
}

void WindowJob::choose_kernel(const Machine& machine) {
  const auto use = [&](const char* name, BlockFn function) {
    kernel_ = name;
    kernel_function_ = function;
  };
  const WindowKernels& window = *machine.kernels.window;
  switch (layer_.algorithm) {
    case Algorithm::kMaxPool: return use("max-pool", window.max_pool);
    case Algorithm::kAveragePool: return use("average-pool", window.average_pool);
    case Algorithm::kSpread: return use("depthwise-spread", window.spread);
    case Algorithm::kDots: return use("direct-dot", machine.kernels.product->dot);
    case Algorithm::kLaneGroups: {
      const int level = std::countr_zero(static_cast<uint64_t>(layer_.group_inputs()) | 8);
      return use(level == 0 ? "depthwise" : "lane-groups", window.lane_groups[level]);
    }
    default: return use("direct", machine.kernels.product->multiply);
  }
}

void WindowJob::choose_blocks(const Machine& machine) {
  Index depth = product(kMaxBlockTaps, terms_[kAxes]);
  Index columns = layer_.group_outputs();
  if (is_channelwise_) {
    // A slice must start a panel and, in `spread`, an input channel.
    columns = layer_.output_channels;
    slice_columns_ = even_piece(columns, 512, kPanel * columns / layer_.input_channels);
  } else if (layer_.algorithm == Algorithm::kDots) {
    slice_columns_ = columns;
  } else {
    const BlockShape cached = cached_block(machine, layer_.depth(), columns, kColumnStep);
    // Blocks are whole taps where they can be, so let them run somewhat over.
    depth = std::min(depth, cached.depth + cached.depth / 2);
    slice_columns_ = std::min(cached.columns, round_up(columns, kPanel));
  }
  term_block_ = contiguous_piece(terms_, depth);
  term_blocks_ = count_pieces(terms_, term_block_);
  slices_per_group_ = divide_up(columns, slice_columns_);
  slices_ = slices_per_group_ * (is_channelwise_ ? 1 : layer_.groups);
}

void WindowJob::choose_units(const Machine& machine) {
  const auto pixels = static_cast<double>(run_.output_pixels());
  const double terms = static_cast<double>(elements(terms_)) /
                       static_cast<double>(product(steps_[0].tap, steps_[1].tap, steps_[2].tap));
  const double outputs = pixels * static_cast<double>(layer_.output_channels);
  threads_ = worthwhile_threads(machine, cycles_for(machine, outputs * terms, 2 * outputs));

  const Index most_pixels = std::min(kMostBoxPixels, run_.output_pixels());
  // Threads share out slices where each has weights of its own to fetch, and pixels otherwise.
  const bool prefers_slices = !is_channelwise_ && layer_.output_channels > run_.output_pixels();
  const Index wanted_boxes = divide_up(wanted_units(), prefers_slices ? slices_ : 1);
  const Index share = divide_up(run_.output_pixels(), wanted_boxes);
  box_ =
      contiguous_piece(outputs_, std::min(most_pixels, std::max<Index>(share, kFewestBoxPixels)));
  boxes_ = count_pieces(outputs_, box_);
  unit_slices_ = std::max<Index>(1, slices_ / divide_up(wanted_units(), boxes_));
  units_ = boxes_ * divide_up(slices_, unit_slices_);
}

void WindowJob::run(Index unit, std::byte* scratch) const {
  const Index units_per_box = units_ / boxes_;
  const Box box = piece_at(unit / units_per_box, box_, outputs_);
  const Index region_count = map_regions(box, scratch);
  const Range slices = piece(unit % units_per_box, unit_slices_, slices_);
  for (Index index = slices.first; index < slices.end(); ++index) {
    run_slice(index, region_count, scratch);
  }
}

Index WindowJob::map_regions(const Box& box, std::byte* scratch) const {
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
        pixels = {pixels.end(),
                  box[0].count * z->outputs.count * y->outputs.count * x->outputs.count};
        regions[count] = {{z, y, x}, pixels, false};
        list_pixels(box[0], regions[count++], scratch);
      }
    }
  }
  return count;
}

void WindowJob::list_pixels(Range images, const Region& region, std::byte* scratch) const {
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
  const Index width = region.spans[2]->outputs.count;
  const Index input_step = region.spans[2]->taps.count == 0 ? 0 : steps_[2].input_per_output;
  const Index output_step = steps_[2].output;
  for (Index image = images.first; image < images.end(); ++image) {
    for (Index z = 0; z < region.spans[0]->outputs.count; ++z) {
      const Pixel plane = step_into({image, image}, 0, z);
      for (Index y = 0; y < region.spans[1]->outputs.count; ++y) {
        const Pixel row = step_into(step_into(plane, 1, y), 2, 0);
        for (Index x = 0; x < width; ++x) {
          *inputs++ = row.input + x * input_step;
          *outputs++ = row.output + x * output_step;
        }
      }
    }
  }
}

Index WindowJob::list_segments(const Region& region, const Box& terms, Segment* segments) const {
  Range taps[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) {
    taps[axis] = taps_within(*region.spans[axis], steps_[axis].tap, terms[axis]);
  }
  const auto kernel_index = [&](int axis, Index tap) {
    return region.spans[axis]->taps.first + tap * steps_[axis].tap;
  };
  // Dots deal each segment out to the lanes afresh, so theirs must not depend on the strides.
  const bool merges = layer_.algorithm == Algorithm::kPanels;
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
        const Segment next{pixel * run_.input_stride + channels.first,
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

WindowJob::Slice WindowJob::slice(Index index) const {
  const float* weights = layer_.at<float>(layer_.weights_offset);
  if (is_channelwise_) {
    const Range columns = piece(index, slice_columns_, layer_.output_channels);
    return {columns, columns.first / (layer_.output_channels / layer_.input_channels),
            layer_.is_pool() ? nullptr : weights + columns.first * layer_.depth()};
  }
  const Index group = index / slices_per_group_;
  const Index outputs = layer_.group_outputs();
  const Index packed = layer_.algorithm == Algorithm::kDots ? outputs : round_up(outputs, kPanel);
  const Range columns = piece(index % slices_per_group_, slice_columns_, outputs);
  return {{group * outputs + columns.first, columns.count},
          group * layer_.group_inputs(),
          weights + (group * packed + columns.first) * layer_.depth()};
}

void WindowJob::run_slice(Index index, Index region_count, std::byte* scratch) const {
  const Slice current = slice(index);
  Block block{};
  block.columns = current.columns.count;
  block.a = run_.input_floats() + current.input_channel;
  block.a_stride = run_.input_stride;
  block.segments = segments_.in(scratch);
  block.b = current.weights;
  block.b_stride = layer_.depth() * (layer_.algorithm == Algorithm::kDots ? 1 : kPanel);
  block.partial_stride = slice_columns_;
  block.c = run_.output_floats() + current.columns.first;
  block.c_stride = run_.output_stride;
  block.epilogue = shifted(run_.epilogue, 0, current.columns.first);
  block.multiplier = layer_.group_outputs();

  Region* const regions = regions_.in(scratch);
  const Region* const largest = std::max_element(
      regions, regions + region_count,
      [](const Region& a, const Region& b) { return a.pixels.count < b.pixels.count; });
  for (Index k = 0; k < term_blocks_; ++k) {
    const Box terms = piece_at(k, term_block_, terms_);
    block.finishes = k + 1 == term_blocks_;
    const float* next_weights = nullptr;
    if (layer_.algorithm == Algorithm::kPanels && slices_ * term_blocks_ > 1) {
      const Box next = piece_at(k + 1, term_block_, terms_);
      const Index tap = (next[0].first * terms_[1] + next[1].first) * terms_[2] + next[2].first;
      next_weights = (block.finishes ? slice((index + 1) % slices_) : current).weights +
                     (tap * terms_[kAxes] + next[kAxes].first) * kPanel;
    }
    for (Region* region = regions; region != regions + region_count; ++region) {
      block.resumes = k > 0 && region->has_started;
      block.segment_count = list_segments(*region, terms, segments_.in(scratch));
      const bool runs = block.segment_count > 0 || block.finishes;
      region->has_started = block.resumes || runs;
      if (!runs) continue;

      block.rows = region->pixels.count;
      block.a_rows = input_pixels_.in(scratch) + region->pixels.first;
      block.c_rows = output_pixels_.in(scratch) + region->pixels.first;
      block.b_next = region == largest && block.segment_count > 0 ? next_weights : nullptr;
      if (term_blocks_ > 1) {
        block.partial = partial_.in(scratch) + region->pixels.first * slice_columns_;
      }
      Index divisor = 1;
      for (const Span* span : region->spans) {
        divisor *= layer_.counts_padding ? span->padded_taps : span->taps.count;
      }
      block.divisor = static_cast<float>(std::max<Index>(divisor, 1));
      kernel_function_(block);
    }
  }
}

}  // namespace lw
