#include "kernels/ops/strip_job.h"

namespace lw {
namespace {

constexpr Index kMaxBlockColumns = 512;
// A unit has enough rows to repay a pass over B, and more while they stay in L2.
constexpr Index kFewestUnitRows = 208;
constexpr Index kMostUnitRows = 512;
constexpr Index kStripSums = 4096;  // Half of the smallest L1.
// Of the 4 MB that a thread may use.
constexpr Index kMaxStagedBytes = Index{2} << 20;
constexpr Index kMaxUnpackedBytes = Index{1} << 20;

constinit const int32_t kZeros[kMaxBlockColumns] = {};

const BulkKernels* choose_bulk(const Kernels& kernels, const StripProduct& product) {
  if (product.algorithm != Algorithm::kQuads) return nullptr;
  const bool is_narrow = few_columns_suit_byte_dots(product.n, product.k);
  const BulkKernels* bulk = is_narrow ? &kernels.integer->few_columns : kernels.bulk;
  return bulk != nullptr && product.m >= bulk->fewest_rows ? bulk : nullptr;
}

const Route& choose_route(const Kernels& kernels, const StripProduct& product) {
  const Code code = product.coding.code;
  switch (product.algorithm) {
    case Algorithm::kDecoded: return kernels.decoding->routes[static_cast<int>(code)];
    case Algorithm::kBlocks:
      return code == Code::kNibbles ? kernels.blocks->nibbles : kernels.blocks->bytes;
    default: return kernels.integer->route;
  }
}

const char* name_of(const Kernels& kernels, const StripProduct& product, const BulkKernels* bulk) {
  if (product.algorithm == Algorithm::kDecoded) return "decode-in-tile";
  if (product.algorithm == Algorithm::kBlocks) return "int8-blocks";
  return bulk == nullptr ? "int8" : bulk == kernels.bulk ? "int8-bulk" : "int8-dot";
}

}  // namespace

Columns columns_of(const Layer& layer, const IntegerKernels& kernels, Index channel, Index offset) {
  const Index form = kernels.takes_signed_inputs ? layer.padded_channels() : 0;
  return {layer.at<uint8_t>(layer.weights_offset) + offset,
          offset_or_null(layer.at<int32_t>(layer.initial_sums_offset), form + channel),
          offset_or_null(layer.at<int32_t>(layer.zero_points_offset), channel),
          offset_or_null(layer.at<float>(layer.scale_offset), channel),
          offset_or_null(layer.at<float>(layer.bias_offset), channel)};
}

StripJob::StripJob(const Machine& machine, const StripProduct& product, bool is_packed)
    : kernels_(machine.kernels),
      product_(product),
      panel_stride_(panel_bytes(product.coding, product.k)),
      bulk_(choose_bulk(kernels_, product)),
      route_(bulk_ != nullptr ? bulk_->route : choose_route(kernels_, product)),
      input_stage_(kernels_, product.inputs, product.algorithm, product.k, route_.depth_step),
      output_stage_(*kernels_.convert, product.outputs),
      grid_(product) {
  kernel_ = name_of(kernels_, product, bulk_);
  if (product.is_empty()) return;
  // Bytes take about half the time of floats.
  if (machine.threads > 1) threads_ = worthwhile_threads(machine, cycles_for(machine, product) / 2);
  choose_blocks(machine, is_packed);

  const Index row_bytes = std::max<Index>(input_stage_.row_bytes(), 1);
  const Index rows =
      std::min(std::clamp<Index>(machine.caches.l2 / 4 / row_bytes, kFewestUnitRows, kMostUnitRows),
               kMaxStagedBytes / row_bytes);
  units_ = grid_.cut(rows, route_.tile_rows, product.n, kColumnStep, wanted_units());
  block_columns_ = std::min({block_columns_, grid_.columns(), round_up(product.n, kPanel)});

  const Index unit_rows = std::min(grid_.rows(), product.m);
  staged_ = reserve<std::byte>(input_stage_.scratch_bytes(unit_rows));
  sums_ = reserve<int32_t>(block_columns_ * (block_depth_ < product.k
                                                 ? unit_rows
                                                 : std::min(unit_rows, most_strip_rows())));
  spare_ = reserve<float>(block_columns_);
  if (bulk_ != nullptr) {
    const Index depth = round_up(std::min(block_depth_, product.k), route_.depth_step);
    rewritten_stride_ = depth * kPanel * bulk_->growth + kLineBytes;
    rewritten_ = reserve<uint8_t>(block_columns_ / kPanel * rewritten_stride_);
  }
}

// Narrow blocks may take taller tiles, of which this is a whole number too.
Index StripJob::strip_step() const { return route_.tile_rows * (block_columns_ <= 32 ? 4 : 1); }

Index StripJob::most_strip_rows() const {
  return std::max(kStripSums / block_columns_, strip_step());
}

void StripJob::choose_blocks(const Machine& machine, bool is_packed) {
  const Index n = product_.n;
  const Index growth = bulk_ == nullptr ? 1 : bulk_->growth;
  // A quarter of L2, as for floats. One row of tiles reads B only once, so needs no blocks.
  const Index budget = product_.m <= route_.tile_rows ? kMaxElements : machine.caches.l2 / 4;
  const Index step_bytes = panel_bytes(product_.coding, kMaxBlockSize) * growth;
  const Index narrowest = divide_up(std::min(n, kColumnStep), kPanel);
  const Index steps =
      std::min(budget / (step_bytes * narrowest), divide_up(product_.k, kMaxBlockSize));
  block_depth_ = even_piece(product_.k, steps * kMaxBlockSize, kMaxBlockSize);

  const Index block_bytes = panel_bytes(product_.coding, std::min(block_depth_, product_.k));
  const Index panels =
      std::min(budget / std::max<Index>(block_bytes * growth, 1), kMaxBlockColumns / kPanel);
  block_columns_ = even_piece(n, panels * kPanel, kColumnStep);
  if (!is_packed) {
    const Index most = kMaxUnpackedBytes / std::max<Index>(panel_stride_, 1) * kPanel;
    block_columns_ = std::min(block_columns_, whole_steps(most, kPanel));
  }
  prefetches_ = is_packed && divide_up(n, kPanel) * panel_stride_ > machine.caches.l2 / 2;
}

void StripJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  const StagedRows staged = input_stage_.stage(place.offsets.a, place.rows, staged_.in(scratch));
  for (Index done = 0; done < place.columns.count; done += block_columns_) {
    const Range columns{place.columns.first + done,
                        std::min(block_columns_, place.columns.count - done)};
    Pass pass{place, staged, columns, find_columns(place.offsets, columns, scratch), {}};
    do {
      pass.depth = {pass.depth.end(), std::min(block_depth_, product_.k - pass.depth.end())};
      run_pass(pass, scratch);
    } while (pass.depth.end() < product_.k);
  }
}

// Each row of tiles fetches its share of the next block. One or two rows are over too soon to gain
// from that, so there the first runs just ahead of itself.
Upcoming StripJob::plan_prefetch(const Pass& pass, const Strip& strip) const {
  constexpr Index kBytesAhead = 1024;
  if (!prefetches_ || pass.depth.count == 0) return {};
  const auto start = reinterpret_cast<uintptr_t>(pass.arrays.weights);
  const Index bytes = panel_bytes(product_.coding, pass.depth.count);
  const Index passes = divide_up(pass.place.rows.count, route_.tile_rows);
  if (passes <= 2 && bulk_ == nullptr)
    return {reinterpret_cast<uintptr_t>(strip.b) + kBytesAhead, panel_stride_, bytes, 1};
  const Index next = pass.depth.end() < product_.k ? panel_bytes(product_.coding, pass.depth.end())
                                                   : strip.panels * panel_stride_;
  return {start + next, panel_stride_, divide_up(bytes, passes), passes};
}

void StripJob::run_pass(const Pass& pass, std::byte* scratch) const {
  const bool resumes = pass.depth.first > 0;
  const bool keeps_sums = block_depth_ < product_.k;
  Strip strip{};
  strip.columns = pass.columns.count;
  strip.panels = divide_up(pass.columns.count, kPanel);
  strip.depth = round_up(pass.depth.count, route_.depth_step);
  const Segment segment{0, 0, strip.depth};
  strip.segments = &segment;
  strip.segment_count = 1;
  strip.b = pass.arrays.weights + panel_bytes(product_.coding, pass.depth.first);
  strip.b_stride = panel_stride_;
  strip.coding = product_.coding;
  strip.upcoming = plan_prefetch(pass, strip);
  strip.initial = pass.arrays.initial_sums == nullptr ? kZeros : pass.arrays.initial_sums;
  strip.sums_stride = block_columns_;
  strip.initial_stride = resumes ? strip.sums_stride : 0;
  if (bulk_ != nullptr) {
    for (Index panel = 0; panel < strip.panels; ++panel) {
      bulk_->rewrite(strip.b + panel * panel_stride_, strip.columns,
                     round_up(pass.depth.count, kQuad),
                     rewritten_.in(scratch) + panel * rewritten_stride_);
    }
    strip.b = rewritten_.in(scratch);
    strip.b_stride = rewritten_stride_;
  }

  const uint8_t* a = pass.staged.a + input_stage_.offset_of(pass.depth.first);
  const Index count = pass.place.rows.count;
  const bool finishes = pass.depth.end() == product_.k;
  const bool is_fused =
      finishes && pass.arrays.zero_points == nullptr && output_stage_.is_fused_into(route_);
  const Index strip_rows = is_fused ? count : even_piece(count, most_strip_rows(), strip_step());
  const Index strip_passes = strip_rows / route_.tile_rows;
  for (Index row = 0; row < count; row += strip_rows) {
    int32_t* sums = sums_.in(scratch) + (keeps_sums ? row * block_columns_ : 0);
    strip.rows = std::min(strip_rows, count - row);
    strip.a = {a + row * pass.staged.stride, pass.staged.stride};
    strip.sums = sums;
    if (resumes) strip.initial = sums;
    strip.row_terms = resumes ? nullptr : offset_or_null(pass.staged.terms, row);
    if (is_fused) return output_stage_.run_fused(route_, strip, place_of(pass, row));
    route_.multiply(strip);
    strip.upcoming.advance(strip_passes);
    if (finishes) finish(pass, {row, strip.rows}, sums, scratch);
  }
}

OutputPlace StripJob::place_of(const Pass& pass, Index row) {
  return {.row = pass.place.rows.first + row,
          .row_table = nullptr,
          .column = pass.place.offsets.c + pass.columns.first,
          .scale = pass.arrays.scale,
          .bias = pass.arrays.bias,
          .row_scales = offset_or_null(pass.staged.scales, row)};
}

void StripJob::finish(const Pass& pass, Range rows, int32_t* sums, std::byte* scratch) const {
  for (Index i = 0; pass.arrays.zero_points != nullptr && i < rows.count; ++i) {
    kernels_.convert->correct(sums + i * block_columns_, pass.columns.count,
                              pass.staged.sums[rows.first + i], pass.arrays.zero_points);
  }
  const SumRows finished{rows.count, pass.columns.count, sums, block_columns_};
  if (product_.algorithm == Algorithm::kQuads) {
    output_stage_.write_integers(finished, place_of(pass, rows.first), spare_.in(scratch));
  } else {
    output_stage_.write_floats(finished, place_of(pass, rows.first));
  }
}

StripProduct LayerStripJob::product_of(const LayerRun& run, bool is_pointwise) {
  const Layer& layer = run.layer;
  const Index outputs = layer.group_outputs();
  const BatchAxis groups{layer.groups, layer.group_inputs(),
                         divide_up(outputs, kPanel) * layer.panel_stride(), outputs};
  return {{run.output_pixels(), outputs, layer.depth(), {BatchAxis{}, groups}},
          layer.algorithm,
          layer.coding,
          {run.input, run.input_stride, layer.input, false, is_pointwise ? nullptr : &run,
           layer.zero_points_offset != 0},
          outputs_of(run)};
}

Columns LayerStripJob::find_columns(const Offsets& offsets, Range columns,
                                    std::byte* /*scratch*/) const {
  return columns_of(layer_, *kernels_.integer, offsets.c + columns.first,
                    offsets.b + columns.first / kPanel * panel_stride_);
}

}  // namespace lw
