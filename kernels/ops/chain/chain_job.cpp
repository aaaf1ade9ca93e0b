#include "kernels/ops/chain/chain_job.h"

#include <cstring>
#include <utility>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/layer_job.h"

namespace lw {
namespace {

int band_axis(const Chain& chain) { return kAxes - std::max(chain.rank, 1); }

double real(Index count) { return static_cast<double>(count); }

// A band away from the edges has no padding, and so may take another job than the whole run would.
Index band_scratch_bytes(const Machine& machine, const LayerRun& whole, int band_axis) {
  LayerRun inner = whole;
  Axis& axis = inner.axes[band_axis];
  axis.pad_begin = axis.pad_end = 0;
  axis.input = std::max(axis.input, axis.inputs_under(axis.output));
  Index bytes = 0;
  for (const LayerRun* run : {&whole, &std::as_const(inner)}) {
    with_layer_job(machine, *run, [&](const Job& job) {
      bytes = std::max(bytes, most_scratch_bytes(machine, *run, job.scratch_bytes()));
    });
  }
  return bytes;
}

}  // namespace

bool ChainJob::applies(const Chain& chain) {
  const auto has_bands = [&](const LayerRun& run) {
    const Layer& layer = run.layer;
    const WindowAxis& axis = layer.axes[band_axis(chain)];
    // A band that lay wholly in the padding would have no input.
    return !layer.is_transposed && !layer.is_global && layer.output_channels > 0 &&
           std::max(axis.pad_begin, axis.pad_end) < axis.reach();
  };
  return chain.runs.size() > 1 && std::ranges::all_of(chain.runs, has_bands);
}

ChainJob::ChainJob(const Machine& machine, const Chain& chain)
    : alone_(machine), chain_(chain), last_(chain.runs.size() - 1), axis_(band_axis(chain)) {
  kernel_ = "bands";
  alone_.threads = 1;
  if (chain.images == 0) return;
  Index rows = chain.input_size[axis_];
  Index pixels = volume(chain.input_size) / rows;
  Index weight_bytes = 0;
  for (size_t i = 0; i <= last_; ++i) {
    const LayerRun& run = chain.runs[i];
    const Layer& layer = run.layer;
    Stage& stage = stages_[i];
    stage.axis = layer.rank == 0 ? Axis{{}, rows, rows} : run.axes[axis_];
    stage.granule = layer.is_winograd() ? layer.winograd_outputs() * stage.axis.dilation : 1;
    rows = stage.axis.output;
    stage.input_pixels = pixels;
    stage.output_pixels = pixels = run.output_pixels() / chain.images / rows;
    const double outputs = real(pixels) * real(layer.output_channels);
    stage.cost = cycles_for(machine, outputs * real(layer.depth()), 2 * outputs);
    weight_bytes += layer.size;
    layer_scratch_bytes_ = std::max(layer_scratch_bytes_, band_scratch_bytes(alone_, run, axis_));
  }
  const Index all_rows = chain.images * height();
  threads_ = worthwhile_threads(machine, cost_of(all_rows));
  band_rows_ = choose_band(weight_bytes);
  // Each thread reads all the weights.
  const bool has_many_weights = needs_prefetching(weight_bytes, machine.caches.l2);
  choose_units(has_many_weights ? divide_up(kFewestChainPixels, pixels) : 1);
  pays_ = pays_ || buffer_bytes(all_rows) > machine.threads * kMaxStagedBytes;
  band_rows_ = even_rows(unit_rows_, band_rows_);

  layer_scratch_ = reserve<std::byte>(layer_scratch_bytes_);
  const ByLayer<Index> capacities = rows_for(band_rows_);
  for (size_t i = 0; i < last_; ++i)
    stages_[i].buffer = reserve<std::byte>(product(capacities[i], row_bytes(i)));
}

ChainJob::ByLayer<Index> ChainJob::rows_for(Index band) const {
  ByLayer<Index> rows = {};
  rows[last_] = band;
  for (size_t i = last_; i-- > 0;) {
    const Stage& stage = stages_[i];
    const Index read = stages_[i + 1].axis.inputs_under(rows[i + 1]) + 2 * (stage.granule - 1);
    rows[i] = band >= height() ? product(std::max<Index>(band / height(), 1), stage.axis.output)
                               : std::min(read, stage.axis.output);
  }
  return rows;
}

Index ChainJob::buffer_bytes(Index band) const {
  const ByLayer<Index> rows = rows_for(band);
  Index bytes = 0;
  for (size_t i = 0; i < last_; ++i) bytes += round_up(product(rows[i], row_bytes(i)), kCacheLine);
  return bytes;
}

Index ChainJob::most_scratch_bytes() const {
  if (chain_.images == 0) return 0;
  // The smallest band's bytes grow with the image, but for any last rows that it leaves unread.
  Index smallest = stages_[last_].granule;
  Index bytes = 0;
  for (size_t i = last_; i-- > 0;) {
    const Stage& stage = stages_[i];
    const Axis& next = stages_[i + 1].axis;
    smallest = std::min(next.inputs_under(smallest) + next.stride - 1 + 2 * (stage.granule - 1),
                        stage.axis.output);
    bytes += round_up(product(smallest, row_bytes(i)), kCacheLine);
  }
  const Index whole = buffer_bytes(chain_.images * height());
  return round_up(layer_scratch_bytes_, kCacheLine) +
         std::min(whole, std::max(bytes, kMaxStagedBytes));
}

double ChainJob::cost_of(Index unit_rows) const {
  const ByLayer<Index> rows = rows_for(unit_rows);
  double cycles = 0;
  for (size_t i = 0; i <= last_; ++i) cycles += stages_[i].cost * real(rows[i]);
  return cycles;
}

// `total` is within an image, or is whole ones.
Index ChainJob::even_rows(Index total, Index limit) const {
  if (limit >= height() && total >= height())
    return even_piece(total / height(), limit / height()) * height();
  return std::min(even_piece(std::min(total, height()), limit, stages_[last_].granule), height());
}

Index ChainJob::count_units(Index unit_rows) const {
  return unit_rows < height() ? chain_.images * divide_up(height(), unit_rows)
                              : divide_up(chain_.images, unit_rows / height());
}

Index ChainJob::choose_band(Index weight_bytes) const {
  const auto most_within = [&](Index bytes) {
    Index fitting = 0;
    for (Index too_many = chain_.images * height() + 1; fitting + 1 < too_many;) {
      const Index band = fitting + (too_many - fitting) / 2;
      (buffer_bytes(band) <= bytes ? fitting : too_many) = band;
    }
    return fitting;
  };
  const Index l2 = alone_.caches.l2;
  const Index cached = most_within(band_budget(l2));
  // Weights that come from afar, and Winograd's transformed ones, take more pixels to repay.
  Index pixels = needs_prefetching(weight_bytes, l2) ? 2 * kFewestChainPixels : kFewestBoxPixels;
  for (const LayerRun& run : chain_.runs) {
    const Index side = run.layer.winograd_outputs();
    pixels = std::max(pixels, side * side * kFewestWinogradTiles);
  }
  const Index wanted = divide_up(pixels, stages_[last_].output_pixels);
  return cached >= wanted ? cached : std::min(wanted, most_within(kMaxStagedBytes));
}

// The more units there are, the less a slow core matters, and the more rows are computed twice.
void ChainJob::choose_units(Index fewest_rows) {
  const Index all_rows = chain_.images * height();
  unit_rows_ = all_rows;
  units_ = 1;
  pays_ = band_rows_ < all_rows;
  if (threads_ == 1) return;
  const double whole = cost_of(all_rows);
  double share = 0;
  for (Index each = kUnitsPerThread; each > 0 && share < kEvenChainShare; each /= 2) {
    const Index rows = even_rows(all_rows, divide_up(all_rows, each * threads_));
    const Index rounds = divide_up(count_units(rows), threads_);
    const double own = whole / (real(threads_ * rounds) * cost_of(rows));
    if (own <= share || (each > 1 && rows < fewest_rows)) continue;
    share = own;
    unit_rows_ = rows;
  }
  units_ = count_units(unit_rows_);
  pays_ = share >= kLeastChainShare && unit_rows_ >= fewest_rows;
}

void ChainJob::run(Index unit, std::byte* scratch) const {
  const Index pieces = divide_up(height(), unit_rows_);
  const Index band_images = std::max<Index>(band_rows_ / height(), 1);
  const Range images =
      piece(unit / pieces, std::max<Index>(unit_rows_ / height(), 1), chain_.images);
  const Range rows = piece(unit % pieces, unit_rows_, height());
  for (Index image = images.first; image < images.end(); image += band_images) {
    ByLayer<Range> held = {};
    for (Index row = rows.first; row < rows.end(); row += band_rows_) {
      run_band({image, std::min(band_images, images.end() - image)},
               {row, std::min(band_rows_, rows.end() - row)}, held,
               image == images.first && row == rows.first, scratch);
    }
  }
}

// All outputs take all inputs, so that whole images lie evenly spaced.
Range ChainJob::inputs_of(size_t layer, Range outputs) const {
  const Axis& axis = stages_[layer].axis;
  if (band_rows_ >= height()) return {0, axis.input};
  const Index start = outputs.first * axis.stride - axis.pad_begin;
  const Index first = std::max<Index>(start, 0);
  return {first, std::min(start + axis.inputs_under(outputs.count), axis.input) - first};
}

void ChainJob::run_band(Range images, Range rows, ByLayer<Range>& held, bool is_first,
                        std::byte* scratch) const {
  ByLayer<Range> fresh = {};
  fresh[last_] = rows;
  for (size_t i = last_; i-- > 0 && fresh[i + 1].count > 0;) {
    const Stage& stage = stages_[i];
    const Range read = inputs_of(i + 1, fresh[i + 1]);
    const Index first = std::max(held[i].end(), read.first / stage.granule * stage.granule);
    const Index end = std::min(round_up(read.end(), stage.granule), stage.axis.output);
    if (end <= first) break;
    fresh[i] = {first, end - first};
    const Index kept = std::max<Index>(held[i].end() - read.first, 0);
    std::byte* buffer = stage.buffer.in(scratch);
    if (kept > 0)
      std::memmove(buffer, buffer + (held[i].count - kept) * row_bytes(i), kept * row_bytes(i));
    held[i] = {first - kept, kept + end - first};
  }
  for (size_t i = 0; i <= last_; ++i) {
    if (fresh[i].count > 0) run_layer(i, images, fresh[i], held, is_first, scratch);
  }
}

void ChainJob::run_layer(size_t layer, Range images, Range rows, const ByLayer<Range>& held,
                         bool is_first, std::byte* scratch) const {
  const Stage& stage = stages_[layer];
  const Range read = inputs_of(layer, rows);
  LayerRun run = chain_.runs[layer];
  run.has_cold_weights = run.has_cold_weights && is_first;
  run.batch = images.count * (run.layer.rank == 0 ? rows.count * stage.output_pixels : 1);
  if (run.layer.rank > 0) {
    const Index start = rows.first * stage.axis.stride - stage.axis.pad_begin;
    const Index beyond = start + stage.axis.inputs_under(rows.count) - read.end();
    Axis& axis = run.axes[axis_];
    axis.input = read.count;
    axis.output = rows.count;
    axis.pad_begin = read.first - start;
    axis.pad_end = std::clamp<Index>(beyond, 0, axis.pad_end);
  }
  if (layer > 0) {
    run.input = stages_[layer - 1].buffer.in(scratch) +
                (read.first - held[layer - 1].first) * row_bytes(layer - 1);
  } else {
    const Index pixel = (images.first * stage.axis.input + read.first) * stage.input_pixels;
    run.input = static_cast<const std::byte*>(run.input) +
                pixel * run.input_stride * element_bytes(run.layer.input);
  }
  if (layer < last_) {
    run.output = stage.buffer.in(scratch) + (rows.first - held[layer].first) * row_bytes(layer);
  } else {
    const Index pixel = (images.first * height() + rows.first) * stage.output_pixels;
    run.output = static_cast<std::byte*>(run.output) + pixel * output_pixel_bytes(run);
    run.residual =
        offset_or_null(static_cast<const std::byte*>(run.residual),
                       pixel * run.epilogue.residual_stride * element_bytes(run.layer.output));
    run.epilogue = shifted(run.epilogue, pixel, 0);
  }
  with_layer_job(alone_, run, [&](const Job& job) {
    for (Index unit = 0; unit < job.units(); ++unit) job.run(unit, layer_scratch_.in(scratch));
  });
}

}  // namespace lw
