#include "kernels/ops/quantized/int8_winograd_job.h"

#include <cstring>

#include "kernels/ops/conv/algorithm.h"

namespace lw {
namespace {

constexpr Index kPoints = kInt8WinogradSide * kInt8WinogradSide;
constexpr Index kOutputs = kInt8WinogradOutputs * kInt8WinogradOutputs;

Index input_stride_of(const Layer& layer) { return 2 * round_up(layer.input_channels, kCacheLine); }

Index most_unit_tiles(const Layer& layer) {
  return std::min(kMostInt8WinogradTiles, kMaxStagedBytes / (kPoints * input_stride_of(layer)));
}

}  // namespace

bool Int8WinogradJob::applies(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  const Int8WinogradKernels* kernels = machine.kernels.int8_winograd;
  if (kernels == nullptr || layer.algorithm != Algorithm::kInt8 || !winograd_applies(layer) ||
      layer.zero_points_offset != 0 || layer.input_channels % kDotDepth != 0 ||
      layer.output_channels < kPanel || most_unit_tiles(layer) == 0 || run.batch == 0) {
    return false;
  }
  const Index tiles = WinogradTiles(run, kInt8WinogradOutputs).count();
  const auto real = [](Index count) { return static_cast<double>(count); };
  const double inputs = real(layer.input_channels);
  const double outputs = real(round_up(layer.output_channels, kPanel));
  const double passes = real(tiles) + kInt8WeightTransformCost * kernels->pair_cost *
                                          real(divide_up(tiles, most_unit_tiles(layer)));
  const double transforms =
      kInt8TransformCost * real(tiles) * (real(input_stride_of(layer)) / 4 + outputs);
  return kPoints * kernels->pair_cost * (passes * inputs / 2 * outputs + transforms) <
         kMostInt8WinogradShare * 9 * real(run.output_pixels()) * inputs / 4 * outputs;
}

Int8WinogradJob::Int8WinogradJob(const Machine& machine, const LayerRun& run)
    : kernels_(*machine.kernels.int8_winograd),
      run_(run),
      output_stage_(*machine.kernels.convert, outputs_of(run)),
      columns_(machine.kernels, run, true),
      tiles_(run, kInt8WinogradOutputs),
      input_stride_(input_stride_of(run.layer)) {
  kernel_ = "int8-winograd";
  const Index inputs = run.layer.input_channels;
  const Index outputs = run.layer.output_channels;
  const Index tiles = tiles_.count();
  const double points = static_cast<double>(kPoints) * static_cast<double>(tiles);
  threads_ = worthwhile_threads(
      machine, kInt16Cost * cycles_for(machine, points * static_cast<double>(inputs * outputs),
                                       points * static_cast<double>(inputs + outputs)));

  block_columns_ = std::min(round_up(outputs, kPanel), kColumnStep);
  block_channels_ = even_piece(inputs, kMostInt8WinogradChannels, kDotDepth);
  // Units that share their tiles each transform the inputs, and those that share their columns the
  // weights. Either is repaid by enough of the other.
  Index tile_units = divide_up(tiles, most_unit_tiles(run.layer));
  if (tile_units > 1 || tiles >= threads_ * outputs / kInt8WinogradColumnsPerTile)
    tile_units = std::min(round_up(tile_units, threads_), tiles);
  unit_tiles_ = divide_up(tiles, tile_units);
  tile_units = divide_up(tiles, unit_tiles_);
  unit_columns_ = round_up(divide_up(outputs, divide_up(threads_, tile_units)), block_columns_);
  const WinogradUnit unit = spread_over(threads_, {unit_tiles_, unit_columns_}, {tiles, outputs});
  unit_tiles_ = unit.tiles;
  unit_columns_ = unit.columns;
  column_units_ = divide_up(outputs, unit_columns_);
  units_ = divide_up(tiles, unit_tiles_) * column_units_;

  input_point_stride_ = staggered(unit_tiles_ * input_stride_, kCacheLine);
  weight_point_stride_ = staggered(2 * block_channels_ * block_columns_, kCacheLine);
  product_point_stride_ = staggered(unit_tiles_ * block_columns_);
  corners_ = reserve<Corner>(unit_tiles_);
  padding_ = reserve<uint8_t>(inputs);
  inputs_ = reserve<uint8_t>(kPoints * input_point_stride_);
  weights_ = reserve<uint8_t>(kInt8WinogradSide * weight_point_stride_);
  products_ = reserve<int32_t>(kPoints * product_point_stride_);
  sums_ =
      reserve<int32_t>((block_channels_ < inputs ? unit_tiles_ : 1) * kOutputs * block_columns_);
  arrays_ = reserve<std::byte>(columns_.scratch_bytes(block_columns_));
  spare_ = reserve<float>(block_columns_);
}

void Int8WinogradJob::run(Index unit, std::byte* scratch) const {
  const Layer& layer = run_.layer;
  const Index inputs = layer.input_channels;
  const Range tiles = piece(unit / column_units_, unit_tiles_, tiles_.count());
  const Range own = piece(unit % column_units_, unit_columns_, layer.output_channels);
  std::memset(padding_.in(scratch), run_.input_encoding.zero_point, inputs);
  Corner* corners = corners_.in(scratch);
  for (Index i = 0; i < tiles.count; ++i) {
    corners[i] = tiles_.corner_of(tiles.first + i);
    transform_inputs(corners[i], inputs_.in(scratch) + i * input_stride_, scratch);
  }
  const Index sums_stride = block_channels_ < inputs ? kOutputs * block_columns_ : 0;
  for (Index column = own.first; column < own.end(); column += block_columns_) {
    const Index columns = std::min(block_columns_, own.end() - column);
    const Columns arrays = columns_.find({column, columns}, column / kPanel * layer.panel_stride(),
                                         arrays_.in(scratch));
    for (Index block = 0; block * block_channels_ < inputs; ++block) {
      const Range channels = piece(block, block_channels_, inputs);
      multiply(tiles.count, channels, columns, arrays.weights, scratch);
      for (Index i = 0; i < tiles.count; ++i) {
        int32_t* start = sums_.in(scratch) + i * sums_stride;
        const SumRows sums{kOutputs, columns, start, block_columns_};
        kernels_.outputs(products_.in(scratch) + i * block_columns_, product_point_stride_,
                         block == 0 ? arrays.initial_sums : start, block == 0 ? 0 : block_columns_,
                         sums);
        if (channels.end() < inputs) continue;
        write_outputs(corners[i], sums, {0, nullptr, column, arrays.scale, arrays.bias, nullptr},
                      scratch);
      }
    }
  }
}

void Int8WinogradJob::transform_inputs(Corner corner, uint8_t* points, std::byte* scratch) const {
  const uint8_t* pixels[kPoints];
  const auto* image = static_cast<const uint8_t*>(run_.input);
  const uint8_t* padding = padding_.in(scratch);
  tiles_.for_each_input(corner, [&, stride = run_.input_stride](Index place, Index pixel) {
    pixels[place] = pixel == WinogradTiles::kOutside ? padding : image + pixel * stride;
  });
  kernels_.inputs(pixels, run_.layer.input_channels, flip_to(true, run_.input_encoding), points,
                  input_point_stride_, input_stride_ / 2);
}

void Int8WinogradJob::multiply(Index tiles, Range channels, Index columns, const uint8_t* weights,
                               std::byte* scratch) const {
  const Layer& layer = run_.layer;
  QuantizedBlock args{};
  args.rows = tiles;
  args.columns = columns;
  args.panels = divide_up(columns, kPanel);
  args.depth = channels.count;
  args.b_stride = 2 * channels.count * kPanel;
  args.sums_stride = block_columns_;
  for (Index row = 0, point = 0; row < kInt8WinogradSide; ++row) {
    kernels_.weights({weights + channels.first * kPanel, layer.panel_stride(),
                      layer.input_channels * kPanel, args.panels, channels.count, row,
                      weights_.in(scratch), weight_point_stride_});
    for (Index i = 0; i < kInt8WinogradSide; ++i, ++point) {
      args.a = {inputs_.in(scratch) + point * input_point_stride_ + channels.first, input_stride_};
      args.b = weights_.in(scratch) + i * weight_point_stride_;
      args.sums = products_.in(scratch) + point * product_point_stride_;
      kernels_.multiply.multiply(args);
    }
  }
}

// The rows that lie inside the image first close up.
void Int8WinogradJob::write_outputs(Corner corner, SumRows sums, OutputPlace place,
                                    std::byte* scratch) const {
  Index pixels[kOutputs];
  auto* start = static_cast<int32_t*>(sums.start);
  sums.rows = 0;
  tiles_.for_each_output(corner, [&](Index row, Index pixel) {
    if (pixel == WinogradTiles::kOutside) return;
    if (row != sums.rows)
      std::copy_n(start + row * sums.stride, sums.columns, start + sums.rows * sums.stride);
    pixels[sums.rows++] = pixel;
  });
  place.row_table = pixels;
  output_stage_.write_integers(sums, place, spare_.in(scratch));
}

}  // namespace lw
