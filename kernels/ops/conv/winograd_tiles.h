// Where the tiles of a Winograd convolution lie.
//
// A dilated convolution is an ordinary one on each phase of its dilation, so there a tile's pixels
// lie a dilation apart.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/ops/tuning.h"

namespace lw {

// Tiles along an axis: each stretch of `dilation * outputs` pixels holds one for each phase.
constexpr Index winograd_tiles(Index size, Index dilation, Index outputs) {
  const Index stretch = dilation * outputs;
  return size / stretch * dilation + std::min(size % stretch, dilation);
}

struct WinogradUnit {
  Index tiles;
  Index columns;
};

// Cuts a unit down until there is one for each thread. Fewer columns repeat the transform of the
// inputs, and fewer tiles the fetching of the weights, so it halves whichever leaves less to do.
inline WinogradUnit spread_over(Index threads, WinogradUnit unit, const WinogradUnit& whole) {
  const auto count = [&](const WinogradUnit& of) {
    return divide_up(whole.tiles, of.tiles) * divide_up(whole.columns, of.columns);
  };
  const auto cost = [](const WinogradUnit& of) {
    const auto tiles = static_cast<double>(of.tiles);
    return tiles * kTransformCost + (tiles + kFetchCost) * static_cast<double>(of.columns);
  };
  while (2 * count(unit) <= threads && (unit.tiles > 1 || unit.columns > kPanel)) {
    const WinogradUnit shorter{divide_up(unit.tiles, 2), unit.columns};
    const WinogradUnit narrower{
        unit.tiles,
        round_up(unit.columns / 2, unit.columns > 2 * kColumnStep ? kColumnStep : kPanel)};
    unit = cost(shorter) < cost(narrower) ? shorter : narrower;
  }
  // Threads that are still idle take a share of the tiles.
  const Index tile_units = threads / divide_up(whole.columns, unit.columns);
  if (count(unit) < threads) unit.tiles = divide_up(whole.tiles, tile_units);
  return unit;
}

class WinogradTiles {
 public:
  static constexpr Index kOutside = -1;

  // A tile's first output.
  struct Corner {
    Index image, y, x;
  };

  // A tile has `outputs` along each side.
  WinogradTiles(const LayerRun& run, Index outputs)
      : down_(run.axes[1]),
        across_(run.axes[2]),
        outputs_(outputs),
        rows_(winograd_tiles(down_.output, down_.dilation, outputs)),
        columns_(winograd_tiles(across_.output, across_.dilation, outputs)),
        count_(run.batch * rows_ * columns_) {}

  Index count() const { return count_; }

  Corner corner_of(Index tile) const {
    const auto position = [&](Index index, const Axis& axis) {
      return index / axis.dilation * axis.dilation * outputs_ + index % axis.dilation;
    };
    const Index row = tile / columns_;
    return {row / rows_, position(row % rows_, down_), position(tile % columns_, across_)};
  }

  // These call visit(place, pixel) row by row. A pixel counts from the batch's first, or is
  // kOutside.
  template <class Visit>
  void for_each_input(Corner corner, Visit visit) const {
    for_each({corner.image, corner.y - down_.pad_begin, corner.x - across_.pad_begin}, outputs_ + 2,
             down_.input, across_.input, visit);
  }
  template <class Visit>
  void for_each_output(Corner corner, Visit visit) const {
    for_each(corner, outputs_, down_.output, across_.output, visit);
  }

 private:
  template <class Visit>
  void for_each(Corner first, Index side, Index height, Index width, Visit visit) const {
    const Index step = across_.dilation;
    for (Index i = 0, place = 0; i < side; ++i) {
      const Index y = first.y + i * down_.dilation;
      const bool has_row = y >= 0 && y < height;
      const Index row = has_row ? (first.image * height + y) * width : 0;
      for (Index j = 0, x = first.x; j < side; ++j, x += step)
        visit(place++, has_row && x >= 0 && x < width ? row + x : kOutside);
    }
  }

  const Axis& down_;
  const Axis& across_;
  Index outputs_;
  Index rows_, columns_, count_;
};

}  // namespace lw
