#include "kernels/ops/gradient/tap_gradient_job.h"

namespace lw {
namespace {

constexpr Index kRowStride = staggered(kGradientBlock);

bool reads_in_place(const WeightGradient& problem) {
  return problem.axes[2].stride == 1 &&
         (problem.fine.stride <= kMostInPlaceStride ||
          problem.coarse_channels * problem.taps() <= kMostInPlaceGradientRows);
}

}  // namespace

TapGradientJob::TapGradientJob(const Machine& machine, const WeightGradient& problem, float* shares)
    : WeightGradientJob(machine, problem, shares),
      slice_channels_(gradient_slice(machine.caches.l2)),
      reads_in_place_(reads_in_place(problem)),
      prefetches_panels_(prefetches_panels(machine, kGradientBlock, slice_channels_)) {
  kernel_ = "taps";
  const Index rows = std::min(problem.coarse_channels,
                              even_piece(problem.coarse_channels, slice_channels_, kPanel));
  const Index most = whole_steps(kMostGradientColumns / problem.taps(), kColumnStep);
  const Index channels =
      std::min(problem.fine_channels, even_piece(problem.fine_channels, most, kColumnStep));
  const Index taps = std::min(problem.taps(), kMostGradientColumns / channels);
  a_ = reserve<float>(rows * kRowStride);
  b_ = reserve<float>(slice_channels_ * (kGradientBlock + 1));
  runs_ = reserve<Segment>(kGradientBlock);
  cut(machine, {1, rows, channels, taps}, rows * taps * channels);
}

WeightGradientJob::Layout TapGradientJob::layout_of(const Part& part) const {
  const Index columns = part.tap_count() * part.fine.count;
  return {part.coarse.count * columns, columns, part.fine.count, 1};
}

void TapGradientJob::add_block(const Part& part, const Box& block, const Box& next,
                               std::byte* scratch) const {
  const Matrix coarse = coarse_rows(part, block);
  kernels_.gemm->transpose(coarse.start, coarse.stride, coarse.rows, coarse.columns, a_.in(scratch),
                           kRowStride);
  GemmBlock product{};
  product.rows = part.coarse.count;
  product.a = {{a_.in(scratch), kRowStride}, runs_.in(scratch)};
  const Layout layout = layout_of(part);
  const Index size = even_piece(part.fine.count, slice_channels_, kColumnStep);
  Upcoming upcoming = upcoming_of(part, next);
  for (Index first = 0; first < part.fine.count; first += size) {
    const Range slice{part.fine.first + first, std::min(size, part.fine.count - first)};
    const Index products_left = divide_up(part.fine.count - first, size) * part.tap_count();
    part.for_each_tap([&](const Sizes& tap, Index index) {
      product.a.segment_count = blocks_.list_runs(block, tap, runs_.in(scratch));
      if (product.a.segment_count == 0) return;
      const Index depth = aim_at_b(slice, product, scratch);
      product.c = adding_to(sums_.in(scratch) + index * layout.tap + first, layout.coarse);
      multiply(product, depth, products_left - index, upcoming);
    });
  }
}

// Only whole pixels can be fetched, which is wasteful if the part reads little of each.
TapGradientJob::Upcoming TapGradientJob::upcoming_of(const Part& part, const Box& next) const {
  if (next[0].count == 0) return {};
  const auto whole = [](const StridedRows<const float>& image, Range pixels, Range channels) {
    const Index floats = image.stride > 2 * channels.count ? 0 : (pixels.count - 1) * image.stride;
    return std::span(image.start + pixels.first * image.stride, floats);
  };
  return {whole(problem_.coarse, blocks_.pixels_of(next), part.coarse),
          whole(problem_.fine, blocks_.fine_pixels_of(next), part.fine)};
}

Index TapGradientJob::aim_at_b(Range channels, GemmBlock& product, std::byte* scratch) const {
  const std::span runs(runs_.in(scratch), product.a.segment_count);
  Index depth = 0;
  for (const Segment& run : runs) depth += run.depth;
  const float* fine = problem_.fine.start + channels.first;
  const Index stride = problem_.fine.stride;
  product.columns = channels.count;
  product.b_is_packed = !reads_in_place_;
  product.b = reads_in_place_ ? fine : b_.in(scratch);
  product.b_stride = reads_in_place_ ? stride : (depth + 1) * kPanel;
  product.prefetches.b = prefetches_panels_;
  if (reads_in_place_) return depth;
  Index packed = 0;
  for (Segment& run : runs) {
    kernels_.gemm->pack(fine + run.b_row * stride, problem_.fine_step(), run.depth, channels.count,
                        b_.in(scratch) + packed * kPanel, product.b_stride);
    run.b_row = packed;
    packed += run.depth;
  }
  return depth;
}

// Tiles can pace the fetching only of what is laid out like B. So the rows go in bands, each of
// which fetches that much of the next block. Fetching between tiles gained nothing on AMD Zen 5.
void TapGradientJob::multiply(GemmBlock product, Index depth, Index products_left,
                              Upcoming& upcoming) const {
  const bool b_is_dense =
      product.b_is_packed || (product.b_stride == product.columns && product.a.segment_count == 1);
  const Index size = depth * product.columns;
  const Index pieces =
      divide_up(std::ssize(upcoming[0]), size) + divide_up(std::ssize(upcoming[1]), size);
  const Index height = kernels_.gemm->tile_rows;
  const Index bands =
      std::min(divide_up(pieces, products_left), product.rows / (kFetchingPasses * height));
  if (bands == 0 || !b_is_dense) return kernels_.gemm->multiply(product);
  const GemmBlock whole = product;
  const Index band = round_up(divide_up(whole.rows, bands), height);
  for (Index row = 0; row < whole.rows; row += band) {
    std::span<const float>& source = upcoming[upcoming[0].empty() ? 1 : 0];
    product.prefetches.next_b = source.empty() ? nullptr : source.data();
    source = source.subspan(std::min(size, Index{std::ssize(source)}));
    product.rows = std::min(band, whole.rows - row);
    product.a.rows.start = whole.a.rows.start + row * kRowStride;
    product.c = adding_to(whole.c.rows.start + row * whole.c.rows.stride, whole.c.rows.stride);
    kernels_.gemm->multiply(product);
  }
}

}  // namespace lw
