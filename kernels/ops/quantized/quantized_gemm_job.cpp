#include "kernels/ops/quantized/quantized_gemm_job.h"

#include "kernels/ops/long_sums.h"

namespace lw {
namespace {

constinit const int32_t kZeros[kMaxBlockColumns] = {};

const RepackedKernels* choose_repacked(const Kernels& kernels, const QuantizedGemm& product) {
  if (product.algorithm != Algorithm::kInt8) return nullptr;
  const bool is_narrow = few_columns_suit_byte_dots(product.n, product.k);
  const bool can_sample = !is_narrow && product.packed_weights != nullptr && !product.is_empty();
  for (const auto* each = kernels.byte_pairs; can_sample && each != nullptr;
       each = each->otherwise) {
    if (product.m >= each->fewest_rows &&
        each->suits(product.packed_weights, panel_bytes(product.layout, product.k),
                    divide_up(product.n, kPanel), product.k))
      return each;
  }
  const RepackedKernels* repacked = is_narrow ? &kernels.int8->few_columns : kernels.repacked;
  return repacked != nullptr && product.m >= repacked->fewest_rows ? repacked : nullptr;
}

const MacroKernel& choose_kernel(const Kernels& kernels, const QuantizedGemm& product) {
  if (product.algorithm == Algorithm::kInt8) return kernels.int8->gemm;
  return kernels.decoding->gemm[static_cast<int>(product.layout.type)];
}

const char* name_of(const QuantizedGemm& product, const RepackedKernels* repacked) {
  if (product.algorithm == Algorithm::kDecoded) return "decode-in-tile";
  return repacked == nullptr ? "int8" : repacked->name;
}

}  // namespace

QuantizedGemmJob::QuantizedGemmJob(const Machine& machine, const QuantizedGemm& product)
    : kernels_(machine.kernels),
      product_(product),
      panel_stride_(panel_bytes(product.layout, product.k)),
      repacked_(choose_repacked(kernels_, product)),
      macro_kernel_(repacked_ != nullptr ? repacked_->kernel : choose_kernel(kernels_, product)),
      input_stage_(kernels_, product.inputs, product.algorithm, product.k, macro_kernel_.depth_step,
                   repacked_ != nullptr && repacked_->suits != nullptr),
      output_stage_(*kernels_.convert, product.outputs),
      grid_(product) {
  kernel_ = name_of(product, repacked_);
  if (product.is_empty()) return;
  // Narrower products do not make main memory any faster.
  const double cost = product.has_cold_weights && product.m == 1 ? 1 : kInt8Cost;
  if (machine.threads > 1)
    threads_ = worthwhile_threads(machine, cycles_for(machine, product) * cost);
  choose_blocks(machine);

  const Index row_bytes = std::max<Index>(input_stage_.row_bytes(), 1);
  const Index rows = std::min(std::clamp<Index>(block_budget(machine.caches.l2) / row_bytes,
                                                kFewestQuantizedUnitRows, kMostUnitRows),
                              kMaxStagedBytes / row_bytes);
  units_ = grid_.cut(rows, macro_kernel_.tile_rows, product.n, kColumnStep, wanted_units());
  block_columns_ = std::min({block_columns_, grid_.columns(), round_up(product.n, kPanel)});

  const Index unit_rows = std::min(grid_.rows(), product.m);
  staged_ = reserve<std::byte>(input_stage_.scratch_bytes(unit_rows));
  sums_ = reserve<int32_t>(block_columns_ * (block_depth_ < product.k
                                                 ? unit_rows
                                                 : std::min(unit_rows, most_band_rows())));
  if (has_long_sums()) totals_ = reserve<float>(block_columns_ * unit_rows);
  spare_ = reserve<float>(block_columns_);
  if (repacked_ != nullptr) {
    const Index depth = round_up(std::min(block_depth_, product.k), macro_kernel_.depth_step);
    repacked_stride_ = round_up(depth * (kPanel * repacked_->growth + 1), kLineBytes) + kLineBytes;
    repacked_b_ = reserve<uint8_t>(block_columns_ / kPanel * repacked_stride_);
  }
}

bool QuantizedGemmJob::has_long_sums() const {
  return product_.algorithm != Algorithm::kInt8 && is_long_sum(product_.k);
}

// That is slow enough to want several panels' sums in flight, and to fetch behind.
bool QuantizedGemmJob::decodes_blocks() const {
  return product_.algorithm == Algorithm::kDecoded && product_.layout.block_size > 1;
}

// Narrow blocks may take taller tiles, of which this is a whole number too.
Index QuantizedGemmJob::band_step() const {
  return macro_kernel_.tile_rows * (block_columns_ <= 32 ? 4 : 1);
}

Index QuantizedGemmJob::most_band_rows() const {
  return std::max(kBandSums / block_columns_, band_step());
}

void QuantizedGemmJob::choose_blocks(const Machine& machine) {
  const bool is_packed = product_.packed_weights != nullptr;
  const Index n = product_.n;
  const Index growth = repacked_ == nullptr ? 1 : repacked_->growth;
  // One row of tiles reads B only once, so needs no blocks.
  const Index budget =
      product_.m <= macro_kernel_.tile_rows ? kMaxElements : block_budget(machine.caches.l2);
  const Index step_bytes = panel_bytes(product_.layout, kMaxBlockSize) * growth;
  const Index narrowest = divide_up(std::min(n, kColumnStep), kPanel);
  const Index steps =
      std::min(budget / (step_bytes * narrowest), divide_up(product_.k, kMaxBlockSize));
  block_depth_ = even_piece(product_.k, steps * kMaxBlockSize, kMaxBlockSize);
  if (has_long_sums()) block_depth_ = kLongSumBlock;

  const Index block_bytes = panel_bytes(product_.layout, std::min(block_depth_, product_.k));
  const Index panels =
      std::min(budget / std::max<Index>(block_bytes * growth, 1), kMaxBlockColumns / kPanel);
  block_columns_ = even_piece(n, panels * kPanel, kColumnStep);
  // One row of tiles then still reads its few panels from end to end.
  if (has_long_sums() && product_.m <= macro_kernel_.tile_rows)
    block_columns_ = std::min(block_columns_, kColumnStep);
  if (!is_packed) {
    const Index most = kMaxUnpackedBytes / std::max<Index>(panel_stride_, 1) * kPanel;
    block_columns_ = std::min(block_columns_, whole_steps(most, kPanel));
  }
  // One stream is one chain of multiply-adds, which Zen 5's memory outruns with 16-bit floats.
  const bool waits_on_chain =
      decodes_blocks() || (machine.core == Core::kZen5 && product_.algorithm != Algorithm::kInt8);
  is_one_stream_ =
      !waits_on_chain && reads_one_stream(machine, product_, product_.has_cold_weights);
  prefetches_ = is_packed && !is_one_stream_ &&
                (product_.has_cold_weights ||
                 needs_prefetching(divide_up(n, kPanel) * panel_stride_, machine.caches.l2));
}

void QuantizedGemmJob::run(Index unit, std::byte* scratch) const {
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
PrefetchPlan QuantizedGemmJob::plan_prefetch(const Pass& pass, const QuantizedBlock& args) const {
  if (!prefetches_ || pass.depth.count == 0) return {};
  const auto start = reinterpret_cast<uintptr_t>(pass.arrays.weights);
  const Index bytes = panel_bytes(product_.layout, pass.depth.count);
  const Index passes = divide_up(pass.place.rows.count, macro_kernel_.tile_rows);
  const Index lead = decodes_blocks() && product_.has_cold_weights
                         ? kColumnStep / kPanel * panel_stride_
                         : kWeightBytesAhead;
  if (passes <= 2 && repacked_ == nullptr)
    return {reinterpret_cast<uintptr_t>(args.b) + lead, panel_stride_, bytes, 1};
  const Index next = pass.depth.end() < product_.k ? panel_bytes(product_.layout, pass.depth.end())
                                                   : args.panels * panel_stride_;
  return {start + next, panel_stride_, divide_up(bytes, passes), passes};
}

void QuantizedGemmJob::run_pass(const Pass& pass, std::byte* scratch) const {
  const bool resumes = pass.depth.first > 0;
  const bool keeps_sums = block_depth_ < product_.k;
  QuantizedBlock args{};
  args.columns = pass.columns.count;
  args.panels = divide_up(pass.columns.count, kPanel);
  args.depth = round_up(pass.depth.count, macro_kernel_.depth_step);
  const Segment segment{0, 0, args.depth};
  args.int8.segments = &segment;
  args.int8.segment_count = 1;
  args.b = pass.arrays.weights + panel_bytes(product_.layout, pass.depth.first);
  args.b_stride = panel_stride_;
  args.layout = product_.layout;
  args.upcoming = plan_prefetch(pass, args);
  args.is_one_stream = is_one_stream_;
  args.initial = pass.arrays.initial_sums == nullptr ? kZeros : pass.arrays.initial_sums;
  args.sums_stride = block_columns_;
  args.initial_stride = resumes ? args.sums_stride : 0;
  if (repacked_ != nullptr) {
    for (Index panel = 0; panel < args.panels; ++panel) {
      repacked_->repack(args.b + panel * panel_stride_, args.columns,
                        round_up(pass.depth.count, kDotDepth),
                        repacked_b_.in(scratch) + panel * repacked_stride_);
    }
    args.b = repacked_b_.in(scratch);
    args.b_stride = repacked_stride_;
  }

  const uint8_t* a = pass.staged.a + input_stage_.offset_of(pass.depth.first);
  const Index count = pass.place.rows.count;
  const bool finishes = pass.depth.end() == product_.k;
  const bool is_fused = finishes && pass.arrays.zero_points == nullptr &&
                        pass.staged.units == nullptr && output_stage_.is_fused_into(macro_kernel_);
  const Index band_rows = is_fused ? count : even_piece(count, most_band_rows(), band_step());
  const Index band_passes = band_rows / macro_kernel_.tile_rows;
  for (Index row = 0; row < count; row += band_rows) {
    int32_t* sums = sums_.in(scratch) + (keeps_sums ? row * block_columns_ : 0);
    args.rows = std::min(band_rows, count - row);
    args.a = {a + row * pass.staged.stride, pass.staged.stride};
    args.sums = sums;
    if (resumes) args.initial = sums;
    args.int8.row_terms = resumes ? nullptr : offset_or_null(pass.staged.terms, row);
    if (is_fused) return output_stage_.run_fused(macro_kernel_, args, place_of(pass, row));
    macro_kernel_.multiply(args);
    advance(args.upcoming, band_passes);
    if (has_long_sums()) {
      const LongSums long_sums{*kernels_.rowwise, reinterpret_cast<float*>(sums),
                               totals_.in(scratch) + row * block_columns_,
                               args.rows * block_columns_};
      long_sums.end_block(!resumes, finishes);
    }
    if (finishes) finish(pass, {row, args.rows}, sums, scratch);
  }
}

OutputPlace QuantizedGemmJob::place_of(const Pass& pass, Index row) {
  return {.row = pass.place.rows.first + row,
          .row_table = nullptr,
          .column = pass.place.offsets.c + pass.columns.first,
          .scale = pass.arrays.scale,
          .bias = pass.arrays.bias,
          .row_scales = offset_or_null(pass.staged.scales, row)};
}

void QuantizedGemmJob::finish(const Pass& pass, Range rows, int32_t* sums,
                              std::byte* scratch) const {
  for (Index i = 0; pass.arrays.zero_points != nullptr && i < rows.count; ++i) {
    kernels_.convert->correct(sums + i * block_columns_, pass.columns.count,
                              pass.staged.sums[rows.first + i], pass.arrays.zero_points);
  }
  const SumRows finished{rows.count, pass.columns.count, sums, block_columns_};
  if (pass.staged.units != nullptr) {
    output_stage_.write_in_units(finished, place_of(pass, rows.first),
                                 pass.staged.units + rows.first);
  } else if (product_.algorithm == Algorithm::kInt8) {
    output_stage_.write_integers(finished, place_of(pass, rows.first), spare_.in(scratch));
  } else {
    output_stage_.write_floats(finished, place_of(pass, rows.first));
  }
}

QuantizedGemm QuantizedLayerJob::product_of(const LayerRun& run, bool is_pointwise) {
  const Layer& layer = run.layer;
  const Index outputs = layer.group_outputs();
  const BatchAxis groups{layer.groups, layer.group_inputs(),
                         divide_up(outputs, kPanel) * layer.panel_stride(), outputs};
  return {{run.output_pixels(), outputs, layer.depth(), {BatchAxis{}, groups}},
          layer.algorithm,
          layer.layout,
          {run.input, run.input_stride, run.input_encoding, false, is_pointwise ? nullptr : &run,
           layer.zero_points_offset != 0},
          outputs_of(run),
          run.has_cold_weights,
          layer.at<uint8_t>(layer.weights_offset)};
}

Columns QuantizedLayerJob::find_columns(const Offsets& offsets, Range columns,
                                        std::byte* scratch) const {
  return columns_.find({offsets.c + columns.first, columns.count},
                       offsets.b + columns.first / kPanel * panel_stride_, arrays_.in(scratch));
}

}  // namespace lw
