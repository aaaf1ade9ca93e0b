#include "kernels/ops/conv/phase_job.h"

#include "kernels/ops/epilogue.h"

namespace lw {

PhaseRun::PhaseRun(const LayerRun& transposed) : whole(transposed) {
  const Phases phases(whole.layer);
  layer.input_channels = whole.layer.input_channels;
  layer.output_channels = phases.panels() * kPanel;
  run.batch = whole.batch;
  run.input = whole.input;
  run.input_stride = whole.input_stride;
  for (int i = 0; i < kAxes; ++i) {
    const Axis& from = whole.axes[i];
    const Index cropped = from.pad_begin / from.stride;
    Axis& axis = run.axes[i];
    axis.kernel = phases.taps(i);
    axis.pad_begin = axis.kernel - 1 - cropped;
    axis.input = from.input;
    axis.output = divide_up(from.pad_begin + from.output, from.stride) - cropped;
  }
}

PhaseJob::PhaseJob(const Machine& machine, const PhaseRun& run)
    : RegionJob(run.run),
      kernels_(*machine.kernels.gemm),
      whole_(run.whole),
      phases_(whole_.layer) {
  kernel_ = "phases";
  if (whole_.batch == 0) return;
  const Index outputs = whole_.layer.output_channels;
  // So many phases end on a panel.
  slice_phases_ = whole_steps(kColumnStep / outputs, kPanel);
  slice_columns_ = round_up(std::min(slice_phases_, phases_.stride(2)) * outputs, kPanel);
  full_slices_ = divide_up(phases_.full(2), slice_phases_);
  outer_slices_ = full_slices_ + divide_up(phases_.stride(2) - phases_.full(2), slice_phases_);
  const Index depth = block_budget(machine.caches.l2) / kFloatBytes / slice_columns_;
  term_block_ = contiguous_piece(terms_, depth + depth / 2);
  prefetches_panels_ = prefetches_panels(machine, elements(term_block_), slice_columns_);
  cut(machine, phases_.outer_phases() * outer_slices_, true, 1,
      std::min(kMostBoxPixels, kMostPhaseSums / slice_columns_));
  segments_ = reserve<Segment>(volume(phases_.kernel()));
  // The epilogue reads whole vectors, from any column.
  sums_ = reserve<float>(most_box_pixels_ * slice_columns_ + kColumnStep);
}

Phases::Run PhaseJob::slice(Index index) const {
  const Index inner = index % outer_slices_;
  const bool is_short = inner >= full_slices_;
  Phases::Run run = phases_.run(index / outer_slices_, is_short);
  const Range phases = piece(is_short ? inner - full_slices_ : inner, slice_phases_, run.count);
  run.first[2] += phases.first;
  run.count = phases.count;
  run.panel += phases.first * whole_.layer.output_channels / kPanel;
  return run;
}

void PhaseJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  const Index rows = regions.back().pixels.end();
  for (Index index = slices.first; index < slices.end(); ++index) {
    const Phases::Run phases = slice(index);
    sum(phases, regions, scratch);
    for (Index row = 0; row < rows; ++row)
      finish(phases, output_pixels_.in(scratch)[row], sums_.in(scratch) + row * slice_columns_);
  }
}

void PhaseJob::sum(const Phases::Run& slice, std::span<Region> regions, std::byte* scratch) const {
  const Layer& packed = whole_.layer;
  const Index panel_stride = elements(terms_) * kPanel;
  GemmBlock block{};
  block.columns = slice.count * packed.output_channels;
  block.a = {{run_.input_floats(), run_.input_stride}, segments_.in(scratch)};
  block.b = packed.at<float>(packed.weights_offset) + slice.panel * panel_stride;
  block.b_stride = panel_stride;
  block.prefetches.b = prefetches_panels_;
  for (Index k = 0; k < count_pieces(terms_, term_block_); ++k) {
    Box terms = piece_at(k, term_block_, terms_);
    for (int i = 0; i < kAxes; ++i) {
      if (slice.first[i] >= phases_.full(i) && terms[i].first == 0)
        terms[i] = {1, terms[i].count - 1};
    }
    for (const Region& region : regions) {
      block.a.segment_count = list_segments(region, terms, segments_.in(scratch));
      if (k > 0 && block.a.segment_count == 0) continue;
      block.rows = region.pixels.count;
      block.a.rows.table = input_pixels_.in(scratch) + region.pixels.first;
      block.partial = {sums_.in(scratch) + region.pixels.first * slice_columns_, slice_columns_,
                       k > 0, false};
      kernels_.multiply(block);
    }
  }
}

// `pixel` is the ordinary convolution's.
void PhaseJob::finish(const Phases::Run& slice, Index pixel, float* sums) const {
  Sizes place{};
  for (int i = kAxes - 1; i >= 0; pixel /= run_.axes[i--].output) {
    const Axis& axis = whole_.axes[i];
    place[i] =
        pixel % run_.axes[i].output * axis.stride + slice.first[i] - axis.pad_begin % axis.stride;
  }
  const Index cropped = std::max<Index>(-place[2], 0);
  const Index count = std::min(slice.count, whole_.axes[2].output - place[2]) - cropped;
  place[2] += cropped;
  for (int i = 0; i < kAxes; ++i) {
    if (count <= 0 || place[i] < 0 || place[i] >= whole_.axes[i].output) return;
    pixel = pixel * whole_.axes[i].output + place[i];
  }
  // With no terms, tiles take the sums through the epilogue.
  const Index outputs = whole_.layer.output_channels;
  kernels_.multiply(
      {.rows = count,
       .columns = outputs,
       .a = {{sums, 0}, nullptr, 0},
       .b = sums,
       .b_stride = 0,
       .partial = {sums + cropped * outputs, outputs, true},
       .c = {{whole_.output_floats() + pixel * whole_.output_stride, whole_.output_stride},
             shifted(whole_.epilogue, pixel, 0)},
       .prefetches = {}});
}

}  // namespace lw
