#include "kernels/ops/conv/winograd_job.h"

#include "kernels/ops/epilogue.h"
#include "kernels/ops/long_sums.h"

namespace lw {
namespace {

constexpr Index kMaxOutputs = 16;

}  // namespace

WinogradJob::WinogradJob(const Machine& machine, const LayerRun& run)
    : run_(run),
      layer_(run.layer),
      transforms_(layer_.winograd_outputs() == 4 ? machine.kernels.winograd->four
                                                 : machine.kernels.winograd->two),
      kernels_(machine.kernels),
      outputs_(layer_.winograd_outputs()),
      points_(layer_.winograd_points()),
      places_(run, outputs_),
      tiles_(places_.count()),
      padded_inputs_(round_up(layer_.input_channels, kPanel)),
      blocks_(layer_.int16_blocks()),
      input_stride_(layer_.is_int16() ? blocks_.row_stride(blocks_.count()) : padded_inputs_) {
  const bool is_int16 = layer_.is_int16();
  kernel_ = outputs_ == 4 ? "winograd-4x4" : "winograd-2x2";
  if (is_int16) kernel_ = outputs_ == 4 ? "winograd-4x4-int16" : "winograd-2x2-int16";
  if (tiles_ == 0) return;
  const Index channels = layer_.output_channels;
  const double points = static_cast<double>(points_) * static_cast<double>(tiles_);
  threads_ = worthwhile_threads(
      machine, cycles_for(machine, points * static_cast<double>(input_stride_ * channels),
                          points * static_cast<double>(input_stride_ + channels)));

  // A unit takes the tiles that fit in half of L2.
  block_columns_ = std::min(round_up(channels, kPanel), kColumnStep);
  prefetches_panels_ = prefetches_panels(machine, layer_.input_channels, block_columns_);
  const Index tile_bytes = points_ * (input_stride_ + block_columns_) * kFloatBytes;
  const Index most_tiles =
      std::min(std::max(machine.caches.l2 / 2 / tile_bytes, kFewestWinogradTiles),
               std::max<Index>(kMaxWinogradBytes / tile_bytes, 1));
  unit_tiles_ = even_piece(tiles_, most_tiles);
  Index tile_units = divide_up(tiles_, unit_tiles_);
  // Splitting the columns repeats the input transform, so it is the last resort.
  if (tiles_ >= threads_ * most_tiles / 2) {
    unit_tiles_ = divide_up(tiles_, round_up(tile_units, threads_));
    tile_units = divide_up(tiles_, unit_tiles_);
  }
  unit_columns_ = round_up(divide_up(channels, divide_up(threads_, tile_units)), block_columns_);
  const WinogradUnit unit = spread_over(threads_, {unit_tiles_, unit_columns_}, {tiles_, channels});
  unit_tiles_ = unit.tiles;
  unit_columns_ = unit.columns;
  column_units_ = divide_up(channels, unit_columns_);
  units_ = divide_up(tiles_, unit_tiles_) * column_units_;

  input_point_stride_ = staggered(unit_tiles_ * input_stride_);
  product_point_stride_ = staggered(unit_tiles_ * block_columns_);
  const Index room = std::min(tiles_, most_tiles);
  corners_ = reserve<Corner>(room);
  inputs_ = reserve<float>(points_ * staggered(room * input_stride_));
  products_ = reserve<float>(points_ * staggered(room * block_columns_));
  if (is_int16) {
    floats_ = reserve<float>(points_ * staggered(padded_inputs_));
    segments_ = reserve<Segment>(blocks_.count());
  } else if (is_long_sum(layer_.input_channels)) {
    totals_ = reserve<float>(staggered(room * block_columns_));
  }
  zeros_ = reserve<float>(std::max(padded_inputs_, block_columns_));
  discarded_ = reserve<float>(block_columns_);
}

void WinogradJob::run(Index unit, std::byte* scratch) const {
  const Range tiles = piece(unit / column_units_, unit_tiles_, tiles_);
  const Range all_columns = piece(unit % column_units_, unit_columns_, layer_.output_channels);
  std::fill_n(zeros_.in(scratch), std::max(padded_inputs_, block_columns_), 0.0F);
  Corner* corners = corners_.in(scratch);
  for (Index i = 0; i < tiles.count; ++i) {
    corners[i] = places_.corner_of(tiles.first + i);
    transform_input(corners[i], inputs_.in(scratch) + i * input_stride_, scratch);
  }
  for (Index column = all_columns.first; column < all_columns.end(); column += block_columns_) {
    const Range columns{column, std::min(block_columns_, all_columns.end() - column)};
    multiply(tiles.count, columns, scratch);
    for (Index i = 0; i < tiles.count; ++i) {
      transform_output(corners[i], products_.in(scratch) + i * block_columns_, columns, scratch);
    }
  }
}

void WinogradJob::transform_input(Corner corner, float* points, std::byte* scratch) const {
  const float* pixels[kMostWinogradPoints];
  places_.for_each_input(corner, [&](Index place, Index pixel) {
    pixels[place] = pixel == WinogradTiles::kOutside
                        ? zeros_.in(scratch)
                        : run_.input_floats() + pixel * run_.input_stride;
  });
  const Index channels = layer_.input_channels;
  if (!layer_.is_int16()) return transforms_.input(pixels, channels, points, input_point_stride_);
  const Index stride = staggered(padded_inputs_);
  transforms_.input(pixels, channels, floats_.in(scratch), stride);
  kernels_.int16->convert({floats_.in(scratch), points_, channels, stride}, blocks_.size(), points,
                          input_point_stride_);
}

void WinogradJob::multiply(Index tiles, Range columns, std::byte* scratch) const {
  const bool is_int16 = layer_.is_int16();
  const Index depth = is_int16 ? blocks_.lines() : layer_.input_channels;
  const auto weights_at = [&](Index point, Index column) {
    return layer_.at<float>(layer_.weights_offset) +
           (point * round_up(layer_.output_channels, kPanel) + column) * depth;
  };
  const Index next_column = columns.end() < layer_.output_channels ? columns.end() : 0;
  const Segment segment{0, 0, depth};
  GemmBlock block{};
  block.rows = tiles;
  block.columns = columns.count;
  block.a.rows.stride = input_stride_;
  block.a.segments = &segment;
  if (is_int16) {
    blocks_.list({0, blocks_.count()}, segments_.in(scratch));
    block.a.segments = segments_.in(scratch);
    block.a.segment_count = blocks_.count();
  }
  block.prefetches.b = prefetches_panels_;
  block.partial.finishes = false;
  block.b_stride = depth * kPanel;
  block.partial.stride = block_columns_;
  for (Index point = 0; point < points_; ++point) {
    block.a.rows.start = inputs_.in(scratch) + point * input_point_stride_;
    block.b = weights_at(point, columns.first);
    block.prefetches.next_b =
        point + 1 < points_ ? weights_at(point + 1, columns.first) : weights_at(0, next_column);
    block.partial.start = products_.in(scratch) + point * product_point_stride_;
    is_int16 ? kernels_.int16->multiply(block)
             : multiply_any_depth(kernels_, block, totals_.in(scratch));
  }
}

void WinogradJob::transform_output(Corner corner, const float* points, Range columns,
                                   std::byte* scratch) const {
  const Epilogue epilogue = shifted(run_.epilogue, 0, columns.first);
  float* pixels[kMaxOutputs];
  const float* residuals[kMaxOutputs];
  places_.for_each_output(corner, [&](Index place, Index pixel) {
    pixels[place] = discarded_.in(scratch);
    residuals[place] = zeros_.in(scratch);
    if (pixel == WinogradTiles::kOutside) return;
    pixels[place] = run_.output_floats() + pixel * run_.output_stride + columns.first;
    if (epilogue.residual != nullptr)
      residuals[place] = epilogue.residual + pixel * epilogue.residual_stride;
  });
  transforms_.output(points, product_point_stride_, columns.count, pixels, residuals, epilogue);
}

}  // namespace lw
