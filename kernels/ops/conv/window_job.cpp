#include "kernels/ops/conv/window_job.h"

#include <bit>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/gemm/gemm_job.h"
#include "kernels/ops/long_sums.h"

namespace lw {
namespace {

const char* kernel_name(const Layer& layer) {
  switch (layer.algorithm) {
    case Algorithm::kMaxPool: return "max-pool";
    case Algorithm::kAveragePool: return "average-pool";
    case Algorithm::kSpread: return "depthwise-spread";
    case Algorithm::kDots: return "direct-dot";
    case Algorithm::kLaneGroups: return layer.group_inputs() == 1 ? "depthwise" : "lane-groups";
    default: return "direct";
  }
}

bool has_panel_groups(const Kernels& kernels, const Layer& layer) {
  return kernels.window->panel_groups != nullptr && layer.algorithm == Algorithm::kPanels &&
         layer.groups > 1 && layer.group_inputs() == kPanel && layer.group_outputs() == kPanel;
}

}  // namespace

WindowJob::WindowJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      kernels_(machine.kernels),
      is_channelwise_(
          has_panel_groups(kernels_, layer_) ||
          (layer_.algorithm != Algorithm::kPanels && layer_.algorithm != Algorithm::kDots)) {
  kernel_ = has_panel_groups(kernels_, layer_) ? "lane-groups" : kernel_name(layer_);
  if (run.batch == 0) return;
  choose_blocks(machine);
  if (is_stem()) {
    kernel_ = "stem";
    stem_ = kernels_.window->stem[layer_.input_channels - 1][run.axes[2].stride - 1];
    prefetches_outputs_ = prefetches_outputs(
        layer_.depth(), product(run.output_pixels(), layer_.output_channels, kFloatBytes),
        machine.caches.l2);
    // Its tiles may compute an output twice.
    if (run.residual != run.output) fewest_run_pixels_ = kernels_.window->stem_pixels;
  }
  cut(machine, slices_, !is_channelwise_, 1);
  segments_ = reserve<Segment>(std::min(product(terms_[0], terms_[1], terms_[2]), kMaxBlockTaps));
  if (term_blocks_ > 1) partial_ = reserve<float>(most_box_pixels_ * slice_columns_);
  if (has_long_sums_) totals_ = reserve<float>(most_box_pixels_ * slice_columns_);
}

bool WindowJob::is_stem() const {
  const Index channels = layer_.input_channels;
  const Index spare_columns = -layer_.output_channels & (kPanel - 1);
  return layer_.algorithm == Algorithm::kPanels && channels <= 3 && layer_.groups == 1 &&
         !layer_.is_transposed && run_.axes[2].stride <= 2 && run_.input_stride == channels &&
         term_blocks_ == 1 && spare_columns < kernels_.gemm->lanes;
}

void WindowJob::choose_blocks(const Machine& machine) {
  Index depth = product(kMaxBlockTaps, terms_[kAxes]);
  Index columns = layer_.group_outputs();
  if (is_channelwise_) {
    // A slice must start a panel and, in `spread`, an input channel.
    columns = layer_.output_channels;
    slice_columns_ =
        even_piece(columns, kMaxBlockColumns, kPanel * columns / layer_.input_channels);
  } else if (layer_.algorithm == Algorithm::kDots) {
    slice_columns_ = columns;
  } else {
    const BlockShape cached =
        cached_block(block_budget(machine.caches.l2), layer_.depth(), columns, kColumnStep);
    // Blocks are whole taps where they can be, so let them run somewhat over.
    depth = std::min(depth, cached.depth + cached.depth / 2);
    slice_columns_ = std::min(cached.columns, round_up(columns, kPanel));
  }
  // Dots carry their own long sums.
  Index most_terms = terms_[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) most_terms *= divide_up(terms_[axis], steps_[axis].tap);
  has_long_sums_ = is_long_sum(most_terms) && layer_.algorithm != Algorithm::kDots &&
                   layer_.algorithm != Algorithm::kMaxPool;
  static_assert(kLongSumBlock == kMaxBlockTaps, "an average's blocks must not depend on it");
  if (has_long_sums_) {
    depth = kLongSumBlock;
    // Narrower, to leave room for the totals.
    const Index step = is_channelwise_ ? kPanel * columns / layer_.input_channels : kColumnStep;
    slice_columns_ = std::min(slice_columns_, even_piece(columns, kMaxBlockColumns / 2, step));
  }
  term_block_ = contiguous_piece(terms_, depth);
  term_blocks_ = count_pieces(terms_, term_block_);
  prefetches_panels_ = prefetches_panels(machine, elements(term_block_), slice_columns_);
  slices_per_group_ = divide_up(columns, slice_columns_);
  slices_ = slices_per_group_ * (is_channelwise_ ? 1 : layer_.groups);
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

void WindowJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  for (Index index = slices.first; index < slices.end(); ++index)
    run_slice(index, regions, scratch);
}

void WindowJob::run_slice(Index index, std::span<Region> regions, std::byte* scratch) const {
  const Slice current = slice(index);
  WindowBlock block{};
  block.columns = current.columns.count;
  block.a.rows.start = run_.input_floats() + current.input_channel;
  block.a.rows.stride = run_.input_stride;
  block.a.segments = segments_.in(scratch);
  block.partial.stride = slice_columns_;
  block.c.rows.start = run_.output_floats() + current.columns.first;
  block.c.rows.stride = run_.output_stride;
  block.c.epilogue = shifted(run_.epilogue, 0, current.columns.first);

  const Region* const largest = &largest_of(regions);
  for (Index k = 0; k < term_blocks_; ++k) {
    const Box terms = piece_at(k, term_block_, terms_);
    const bool is_last = k + 1 == term_blocks_;
    const float* next_weights = nullptr;
    if (layer_.algorithm == Algorithm::kPanels && !is_channelwise_ && slices_ * term_blocks_ > 1) {
      const Box next = piece_at(k + 1, term_block_, terms_);
      const Index tap = (next[0].first * terms_[1] + next[1].first) * terms_[2] + next[2].first;
      next_weights = (is_last ? slice((index + 1) % slices_) : current).weights +
                     (tap * terms_[kAxes] + next[kAxes].first) * kPanel;
    }
    for (Region& region : regions) {
      const bool is_long = has_long_sums_ && is_long_sum(region.taps() * terms_[kAxes]);
      block.partial.resumes = k > 0 && region.has_started;
      block.partial.finishes = is_last && !is_long;
      block.a.segment_count = list_segments(region, terms, segments_.in(scratch));
      const bool runs = block.a.segment_count > 0 || is_last;
      region.has_started = block.partial.resumes || runs;
      if (!runs) continue;

      block.rows = region.pixels.count;
      block.a.rows.table = input_pixels_.in(scratch) + region.pixels.first;
      block.c.rows.table = output_pixels_.in(scratch) + region.pixels.first;
      if (term_blocks_ > 1) {
        block.partial.start = partial_.in(scratch) + region.pixels.first * slice_columns_;
      }
      const bool prefetches = &region == largest && block.a.segment_count > 0;
      run_region(region, block, current.weights, prefetches ? next_weights : nullptr);
      if (is_long) end_long_block(region, block, current.weights, is_last, scratch);
    }
  }
}

void WindowJob::end_long_block(const Region& region, WindowBlock block, const float* weights,
                               bool is_last, std::byte* scratch) const {
  const LongSums sums{*kernels_.rowwise, block.partial.start,
                      totals_.in(scratch) + region.pixels.first * slice_columns_,
                      block.rows * slice_columns_};
  sums.end_block(!block.partial.resumes, is_last);
  if (!is_last) return;
  // With no terms left, tiles take the sums through the epilogue.
  block.a.segment_count = 0;
  block.partial.finishes = true;
  run_region(region, block, weights, nullptr);
}

void WindowJob::run_region(const Region& region, const WindowBlock& block, const float* weights,
                           const float* next_weights) const {
  const WindowKernels& window = *kernels_.window;
  const Index depth = elements(terms_);
  const Panels panels{weights, depth * kPanel};
  switch (layer_.algorithm) {
    case Algorithm::kMaxPool: return window.max_pool(block);
    case Algorithm::kAveragePool: return window.average_pool(block, divisor_of(region));
    case Algorithm::kSpread: return window.spread(block, panels, layer_.group_outputs());
    case Algorithm::kLaneGroups: {
      const int level = std::countr_zero(static_cast<uint64_t>(terms_[kAxes]) | 8);
      return window.lane_groups[level](block, panels);
    }
    case Algorithm::kDots:
      return kernels_.gemm->dot({block.rows, block.columns, block.a, weights, depth, false,
                                 is_long_sum(region.taps() * terms_[kAxes]), block.c});
    default:
      if (is_channelwise_) return window.panel_groups(block, panels);
      if (region.fold > 1) return stem_(block, panels, {region.fold, prefetches_outputs_});
      return kernels_.gemm->multiply({block.rows,
                                      block.columns,
                                      block.a,
                                      weights,
                                      panels.stride,
                                      true,
                                      block.partial,
                                      block.c,
                                      {false, prefetches_panels_, false, next_weights, {}}});
  }
}

}  // namespace lw
