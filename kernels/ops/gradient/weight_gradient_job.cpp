#include "kernels/ops/gradient/weight_gradient_job.h"

#include <utility>

#include "kernels/ops/gradient/strided_copy.h"
#include "kernels/ops/long_sums.h"
#include "kernels/tables/math.h"

namespace lw {

WeightGradientJob::WeightGradientJob(const Machine& machine, const WeightGradient& problem,
                                     float* shares)
    : kernels_(machine.kernels),
      problem_(problem),
      blocks_(problem.batch, problem.axes, problem.share_floats()),
      kernel_size_{1, problem.axes[0].kernel, problem.axes[1].kernel, problem.axes[2].kernel},
      shares_(shares) {}

void WeightGradientJob::cut(const Machine& machine, const Shape& part, Index floats) {
  const Index coarse_channels = problem_.groups * problem_.coarse_channels;
  sums_ = reserve<float>(floats + part[0] * part[1]);
  totals_ = reserve<float>(floats + part[0] * part[1]);
  ones_ = reserve<float>(kGradientBlock);
  if (coarse_channels <= kMostDottedChannels) columns_ = reserve<float>(kGradientBlock);

  const bool has_weights = problem_.target.weights != nullptr;
  tap_piece_ = contiguous_piece(kernel_size_, part[3]);
  part_ = {part[0], part[1], part[2], 1};
  whole_ = {problem_.groups, problem_.coarse_channels, has_weights ? problem_.fine_channels : 1,
            has_weights ? count_pieces(kernel_size_, tap_piece_) : 1};
  const double inputs =
      static_cast<double>(blocks_.pixels()) * static_cast<double>(coarse_channels);
  const double products = has_weights ? inputs * static_cast<double>(problem_.filter_floats()) : 0;
  threads_ = worthwhile_threads(machine, cycles_for(machine, products, kDepthwiseMoves * inputs));

  // A smaller part of one image's channels means that the other image is read more often.
  for (;;) {
    parts_ = count_pieces(whole_, part_);
    units_ = parts_ * blocks_.shares();
    Index& side = part_[part_[1] > part_[2] ? 1 : 2];
    const Index least = units_ < threads_ ? kPanel : kFewestGradientChannels;
    if (units_ >= wanted_units() || part_[0] > 1 || side < 2 * least) break;
    side = round_up(side / 2, side > kColumnStep ? kColumnStep : kPanel);
  }
  if (blocks_.shares() == 1) return;
  early_units_ = units_;
  added_filters_ = divide_up(kUnitFloats, problem_.filter_floats());
  units_ += divide_up(coarse_channels, added_filters_);
}

WeightGradientJob::Part WeightGradientJob::part(Index index) const {
  const auto [groups, coarse, fine, taps] = piece_at(index, part_, whole_);
  return {groups.count,
          {groups.first * problem_.coarse_channels + coarse.first, groups.count * coarse.count},
          {groups.first * problem_.fine_channels + fine.first, groups.count * fine.count},
          piece_at(taps.first, tap_piece_, kernel_size_),
          problem_.target.channel_sums != nullptr && fine.first == 0 && taps.first == 0};
}

// A share is [coarse channel][tap][fine channel], and then the channels' sums.
WeightGradient::Target WeightGradientJob::share(Index index) const {
  float* start = shares_ + index * problem_.share_floats();
  const Index tap = problem_.fine_channels;
  return {start,
          start + problem_.groups * problem_.coarse_channels * problem_.filter_floats(),
          problem_.filter_floats(),
          1,
          {kernel_size_[2] * kernel_size_[3] * tap, kernel_size_[3] * tap, tap}};
}

Matrix WeightGradientJob::coarse_rows(const Part& part, const Box& block) const {
  const Range pixels = blocks_.pixels_of(block);
  const auto& [start, stride, table] = problem_.coarse;
  return {start + pixels.first * stride + part.coarse.first, pixels.count, part.coarse.count,
          stride};
}

void WeightGradientJob::run(Index unit, std::byte* scratch) const {
  if (early_units_ > 0 && unit >= early_units_) return add_shares(unit - early_units_);
  const Part own = part(unit % parts_);
  sum_share(own, unit / parts_, scratch);
  write(own, sums_.in(scratch), early_units_ > 0 ? share(unit / parts_) : problem_.target);
}

void WeightGradientJob::sum_share(const Part& part, Index index, std::byte* scratch) const {
  const Index floats = layout_of(part).floats;
  const LongSums sums{*kernels_.rowwise, sums_.in(scratch), totals_.in(scratch),
                      floats + part.coarse.count};
  std::fill_n(sums.sums, sums.count, 0.0F);
  std::fill_n(ones_.in(scratch), kGradientBlock, 1.0F);
  start_unit(part, scratch);
  const Range blocks = blocks_.blocks_of(index);
  Box next = blocks.count == 0 ? Box() : blocks_.block(blocks.first);
  for (Index done = 1; done <= blocks.count; ++done) {
    const bool is_last = done == blocks.count;
    const Box block = std::exchange(next, is_last ? Box() : blocks_.block(blocks.first + done));
    if (part.sums_channels) add_channels(coarse_rows(part, block), sums.sums + floats, scratch);
    if (problem_.target.weights != nullptr) add_block(part, block, next, scratch);
    if (blocks.count > kMostPlainBlocks && (is_last || done % kMostPlainBlocks == 0))
      sums.end_block(done == kMostPlainBlocks, is_last);
  }
}

// As the product of a row of ones and the pixels.
void WeightGradientJob::add_channels(const Matrix& pixels, float* sums, std::byte* scratch) const {
  const Segment all{0, 0, pixels.rows};
  const SegmentedRows ones{{ones_.in(scratch), 0}, &all};
  if (problem_.groups * problem_.coarse_channels > kMostDottedChannels) {
    return kernels_.gemm->multiply(
        {1, pixels.columns, ones, pixels.start, pixels.stride, false, {}, adding_to(sums, 0), {}});
  }
  for (Index j = 0; j < pixels.columns; ++j) {
    CopyAxis column[] = {{pixels.rows, pixels.stride, 1}};
    copy_strided(kernels_, pixels.start + j, columns_.in(scratch), column);
    kernels_.gemm->dot({1, 1, ones, columns_.in(scratch), 0, false, false, adding_to(sums + j, 0)});
  }
}

void WeightGradientJob::write(const Part& part, const float* sums,
                              const WeightGradient::Target& target) const {
  const Layout layout = layout_of(part);
  if (part.sums_channels)
    std::copy_n(sums + layout.floats, part.coarse.count, target.channel_sums + part.coarse.first);
  if (problem_.target.weights == nullptr) return;
  const Box& taps = part.taps;
  float* first = target.weights + part.coarse.first * target.coarse_stride +
                 part.fine.first % problem_.fine_channels * target.fine_stride;
  for (int i = 0; i < kAxes; ++i) first += taps[i + 1].first * target.kernel_stride[i];
  // Of several groups, only the sums within each are kept.
  const Index coarse = part.coarse.count / part.groups;
  const Index fine = part.fine.count / part.groups;
  CopyAxis axes[] = {
      {part.groups, coarse * layout.coarse + fine * layout.fine, coarse * target.coarse_stride},
      {coarse, layout.coarse, target.coarse_stride},
      {taps[1].count, taps[2].count * taps[3].count * layout.tap, target.kernel_stride[0]},
      {taps[2].count, taps[3].count * layout.tap, target.kernel_stride[1]},
      {taps[3].count, layout.tap, target.kernel_stride[2]},
      {fine, layout.fine, target.fine_stride}};
  copy_strided(kernels_, sums, first, axes);
}

// Adds some filters of every share to the first's, and writes them out.
void WeightGradientJob::add_shares(Index index) const {
  const Range filters = piece(index, added_filters_, problem_.groups * problem_.coarse_channels);
  const WeightGradient::Target from = share(0);
  const WeightGradient::Target& to = problem_.target;
  const auto add_up = [&](float* start, Index size) {
    float* first = start + filters.first * size;
    for (Index i = 1; i < blocks_.shares(); ++i) {
      kernels_.math->add(first, first + i * problem_.share_floats(), nullptr, first,
                         filters.count * size);
    }
    return first;
  };
  if (to.channel_sums != nullptr)
    std::copy_n(add_up(from.channel_sums, 1), filters.count, to.channel_sums + filters.first);
  if (to.weights == nullptr) return;
  CopyAxis axes[] = {{filters.count, from.coarse_stride, to.coarse_stride},
                     {kernel_size_[1], from.kernel_stride[0], to.kernel_stride[0]},
                     {kernel_size_[2], from.kernel_stride[1], to.kernel_stride[1]},
                     {kernel_size_[3], from.kernel_stride[2], to.kernel_stride[2]},
                     {problem_.fine_channels, 1, to.fine_stride}};
  copy_strided(kernels_, add_up(from.weights, from.coarse_stride),
               to.weights + filters.first * to.coarse_stride, axes);
}

}  // namespace lw
