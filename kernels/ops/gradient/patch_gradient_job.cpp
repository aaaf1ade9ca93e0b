#include "kernels/ops/gradient/patch_gradient_job.h"

#include <span>

namespace lw {

PatchGradientJob::PatchGradientJob(const Machine& machine, const WeightGradient& problem,
                                   float* shares)
    : WeightGradientJob(machine, problem, shares) {
  kernel_ = "patches";
  for (int i = 0; i < kAxes; ++i) steps_[i] = steps_of(problem.axes[i], true);
  // Neighbouring groups fill a vector's spare lanes at no cost.
  const Index groups = std::clamp<Index>(std::min(kernels_.gemm->lanes / problem.coarse_channels,
                                                  kFewestTapChannels / problem.fine_channels),
                                         1, problem.groups);
  const Index coarse =
      std::min(problem.coarse_channels,
               even_piece(problem.coarse_channels, gradient_slice(machine.caches.l2), kColumnStep));
  const Index channels = groups * problem.fine_channels;
  const Index most_taps = std::min(problem.taps(), kMostPatchRows / channels);
  Index taps = most_taps;
  while (!fit_patch(taps, channels)) taps /= 2;
  patch_ = reserve<float>(kMostPatchFloats);
  b_ = reserve<float>(round_up(groups * coarse, kPanel) * (kGradientBlock + 1));
  row_starts_ = reserve<Index>(most_taps * channels);
  runs_ = reserve<Segment>(kMostPatchLines);
  cut(machine, {groups, coarse, problem.fine_channels, taps},
      most_taps * channels * groups * coarse);
}

bool PatchGradientJob::fit_patch(Index taps, Index channels) {
  static_assert(kFewestTapChannels * staggered(kGradientBlock) <= kMostPatchFloats &&
                    kGradientBlock <= kMostPatchLines,
                "a single tap must fit");
  const Shape piece = contiguous_piece(kernel_size_, taps);
  plane_ = blocks_.block_size();
  for (int i = 0; i < kAxes; ++i) {
    phases_[i + 1] = std::min(piece[i + 1], steps_[i].tap);
    plane_[i + 1] += (piece[i + 1] - 1) / steps_[i].tap * steps_[i].input_per_tap;
  }
  const Index lines = product(plane_[0], plane_[1], plane_[2]);
  plane_stride_ = staggered(product(lines, plane_[3]));
  return lines <= kMostPatchLines &&
         product(elements(phases_), channels, plane_stride_) <= kMostPatchFloats;
}

WeightGradientJob::Layout PatchGradientJob::layout_of(const Part& part) const {
  const Index tap = part.fine.count * part.coarse.count;
  return {part.tap_count() * tap, 1, tap, part.coarse.count};
}

void PatchGradientJob::start_unit(const Part& part, std::byte* scratch) const {
  part.for_each_tap([&](const Sizes& tap, Index index) {
    Index phase = 0;
    Index shift = 0;
    for (int i = 0; i < kAxes; ++i) {
      const Index place = tap[i] - part.taps[i + 1].first;
      phase = phase * phases_[i + 1] + place % steps_[i].tap;
      shift = shift * plane_[i + 1] + place / steps_[i].tap * steps_[i].input_per_tap;
    }
    Index* starts = row_starts_.in(scratch) + index * part.fine.count;
    for (Index j = 0; j < part.fine.count; ++j)
      starts[j] = (phase * part.fine.count + j) * plane_stride_ + shift;
  });
}

void PatchGradientJob::add_block(const Part& part, const Box& block, const Box& /*next*/,
                                 std::byte* scratch) const {
  copy_patch(part, block, scratch);
  const Matrix coarse = coarse_rows(part, block);
  GemmBlock product{};
  product.rows = part.tap_count() * part.fine.count;
  product.columns = coarse.columns;
  product.a = {{patch_.in(scratch), 1, row_starts_.in(scratch)},
               runs_.in(scratch),
               list_rows(block, runs_.in(scratch))};
  product.b_is_packed = coarse.stride > kMostInPlaceStride;
  product.b = product.b_is_packed ? b_.in(scratch) : coarse.start;
  product.b_stride = product.b_is_packed ? (coarse.rows + 1) * kPanel : coarse.stride;
  if (product.b_is_packed) {
    kernels_.gemm->pack(coarse.start, coarse.stride, coarse.rows, coarse.columns, b_.in(scratch),
                        product.b_stride);
  }
  product.c = adding_to(sums_.in(scratch), coarse.columns);
  kernels_.gemm->multiply(product);
}

// A phase's plane is what its first tap sees from a block that reaches further on.
void PatchGradientJob::copy_patch(const Part& part, const Box& block, std::byte* scratch) const {
  Box extended = block;
  Part first_taps = part;
  for (int i = 1; i <= kAxes; ++i) {
    extended[i].count = plane_[i];
    first_taps.taps[i].count = phases_[i];
  }
  const Index phase_floats = part.fine.count * plane_stride_;
  std::fill_n(patch_.in(scratch), elements(phases_) * phase_floats, 0.0F);
  const StridedRows<const float>& fine = problem_.fine;
  Segment* runs = runs_.in(scratch);
  first_taps.for_each_tap([&](const Sizes& tap, Index phase) {
    for (const Segment& run : std::span(runs, blocks_.list_runs(extended, tap, runs))) {
      kernels_.gemm->transpose(
          fine.start + run.b_row * fine.stride + part.fine.first, problem_.fine_step(), run.depth,
          part.fine.count, patch_.in(scratch) + phase * phase_floats + run.a_offset, plane_stride_);
    }
  });
}

// A segment for each of the block's rows of pixels, or one if a plane has no others.
Index PatchGradientJob::list_rows(const Box& block, Segment* segments) const {
  const Index width = block[3].count;
  Index count = 0;
  Index pixel = 0;
  for (Index image = 0; image < block[0].count; ++image) {
    for (Index z = 0; z < block[1].count; ++z) {
      for (Index y = 0; y < block[2].count; ++y, pixel += width) {
        const Index place = ((image * plane_[1] + z) * plane_[2] + y) * plane_[3];
        if (count > 0 && place == pixel) {
          segments[0].depth += width;
        } else {
          segments[count++] = {place, pixel, width};
        }
      }
    }
  }
  return count;
}

}  // namespace lw
