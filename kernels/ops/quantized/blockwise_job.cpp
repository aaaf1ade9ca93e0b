#include "kernels/ops/quantized/blockwise_job.h"

#include <cmath>
#include <tuple>

#include "kernels/ops/long_sums.h"

namespace lw {
namespace {

constexpr Index kLongSumGroups = kWideLongSumBlock / kBlockDepth;

// Where main memory gives one long stream more than several, how far ahead to fetch it. Otherwise
// 0.
Index single_stream_lead(Core core) {
  return is_zen4_or_5(core) ? kZen4StreamLead : core == Core::kZen3 ? kZen3StreamLead : 0;
}

bool leaves_sums_alone(const Epilogue& epilogue) {
  return epilogue.scale == nullptr && epilogue.bias == nullptr && epilogue.residual == nullptr &&
         epilogue.activate == nullptr && !epilogue.clamps;
}

}  // namespace

BlockwiseJob::BlockwiseJob(const Machine& machine, const LayerRun& run)
    : kernels_(machine.kernels),
      run_(run),
      block_kernels_(kernels_.blockwise->of[static_cast<int>(run.layer.layout.type)]),
      shape_{run.batch, run.layer.output_channels, run.layer.input_channels, {}},
      output_stage_(*kernels_.convert, outputs_of(run)),
      panel_stride_(run.layer.panel_stride()),
      groups_(divide_up(shape_.k, kBlockDepth)),
      tile_rows_(shape_.m == 1 ? 1 : block_kernels_.tile_rows),
      grid_(shape_) {
  kernel_ = shape_.m == 1 ? "int8-blocks" : "int8-strips";
  if (shape_.is_empty()) return;
  const bool is_long = is_long_sum(shape_.k);
  if (shape_.m == 1) {
    stream_lead_ = run.has_cold_weights ? single_stream_lead(machine.core) : 0;
    piece_groups_ = is_long ? kLongSumGroups : groups_;
    block_columns_ = strip_columns_ = is_long ? kColumnStep : kMaxBlockColumns;
  } else {
    const Index group_bytes = kernels_.blockwise->strip_panels * kUnpackedBytes;
    piece_groups_ = is_long ? kFewestStripGroups
                            : even_piece(groups_, strip_groups(machine.caches.l1, group_bytes));
    strip_columns_ = kernels_.blockwise->strip_panels * kPanel;
    block_columns_ = is_long ? strip_columns_ : kColumnStep;
    strip_ = reserve<uint8_t>(piece_groups_ * group_bytes);
  }
  choose_units(machine);
  const Index rows = grid_.rows();
  inputs_ = reserve<uint8_t>(rows * groups_ * block_kernels_.input_bytes);
  units_of_rows_ = reserve<float>(rows);
  sums_ = reserve<float>(rows * block_columns_);
  if (is_long) totals_ = reserve<float>(rows * strip_columns_);
}

// Units that share rows each quantise them, and those that share columns each unpack them. So more
// units even out the threads, but add work.
void BlockwiseJob::choose_units(const Machine& machine) {
  const Index row_bytes = std::max<Index>(groups_, 1) * block_kernels_.input_bytes;
  const Index most_rows = std::min(kMostStripRows, kMaxStagedBytes / row_bytes);
  const Index step = shape_.m > 1 ? strip_columns_ : stream_lead_ != 0 ? kPanel : kColumnStep;
  const auto cut = [&](Index down, Index across) {
    return grid_.cut(std::min(most_rows, round_up(divide_up(shape_.m, down), tile_rows_)),
                     tile_rows_, round_up(divide_up(shape_.n, across), step), step, 1);
  };
  // Narrower products do not make main memory any faster.
  const double cycles =
      machine.threads == 1
          ? 0
          : cycles_for(machine, shape_) * (run_.has_cold_weights && shape_.m == 1 ? 1 : kInt8Cost);
  threads_ = worthwhile_threads(machine, cycles);
  const Index most_turns = std::clamp<Index>(
      static_cast<Index>(cycles / kCyclesPerBlockwiseUnit) / threads_, 1, kUnitsPerThread);
  if (threads_ == 1 || shape_.m == 1) {
    units_ = cut(1, threads_ == 1 ? 1 : threads_ * most_turns);
    return;
  }
  std::tuple<double, Index, Index> best{HUGE_VAL, 1, 1};
  for (Index turns = 1; turns <= most_turns; turns *= 2) {
    const Index wanted = turns * threads_;
    for (Index down = 1; down <= std::min(wanted, divide_up(shape_.m, tile_rows_)); ++down) {
      const Index units = cut(down, wanted / down);
      const auto work = static_cast<double>((grid_.rows() + kUnpackingRows) *
                                            (grid_.columns() + kQuantizingColumns));
      const double time =
          work * (static_cast<double>(divide_up(units, threads_)) + kStragglerShare);
      best = std::min(best, {time, down, wanted / down});
    }
  }
  units_ = cut(std::get<1>(best), std::get<2>(best));
}

// Each piece of K holds all the rows, so that the tiles read one stream.
Index BlockwiseJob::input_offset(Index rows, Index row, Range groups) const {
  const Index within_tile = row % tile_rows_;
  return (round_up(rows, tile_rows_) * groups.first + (row - within_tile) * groups.count +
          within_tile) *
         block_kernels_.input_bytes;
}

const float* BlockwiseJob::quantize(Range rows, std::byte* scratch) const {
  const Index stride = tile_rows_ * block_kernels_.input_bytes;
  float* units = units_of_rows_.in(scratch);
  bool has_huge_row = false;
  for (Index row = 0; row < rows.count; ++row) {
    const auto for_each_piece = [&](auto visit) {
      for (Index i = 0; i * piece_groups_ < groups_; ++i) {
        const Range groups = piece(i, piece_groups_, groups_);
        visit(groups, inputs_.in(scratch) + input_offset(rows.count, row, groups));
      }
    };
    const float* input = run_.input_floats() + (rows.first + row) * run_.input_stride;
    bool is_huge = false;
    for_each_piece([&](Range groups, uint8_t* target) {
      const Index first = groups.first * kBlockDepth;
      const Index count = std::min(groups.count * kBlockDepth, shape_.k - first);
      is_huge |= block_kernels_.quantize(input + first, count, target, stride) > kHugeInputScale;
    });
    units[row] = is_huge ? kHugeInputUnit : 1;
    if (!is_huge) continue;
    has_huge_row = true;
    for_each_piece([&](Range groups, uint8_t* target) {
      for (Index i = 0; i < groups.count; ++i)
        *reinterpret_cast<float*>(target + i * stride) /= kHugeInputUnit;
    });
  }
  return has_huge_row ? units : nullptr;
}

PackedPanels BlockwiseJob::panels_of(Range columns, Range groups) const {
  const Layer& layer = run_.layer;
  return {layer.at<uint8_t>(layer.weights_offset) + columns.first / kPanel * panel_stride_,
          panel_stride_,
          divide_up(columns.count, kPanel),
          layer.layout,
          groups.first,
          groups.count};
}

// The piece after this one: further down K, or else the next strip's first.
PrefetchPlan BlockwiseJob::plan_prefetch(Range columns, Range groups) const {
  const auto start = reinterpret_cast<uintptr_t>(panels_of(columns, groups).start);
  const auto offset_of = [&](Index group) {
    return panel_bytes(run_.layer.layout, std::min(group, groups_) * kBlockDepth);
  };
  if (groups.end() == groups_) {
    const Index next_strip = strip_columns_ / kPanel * panel_stride_;
    return {start + next_strip, panel_stride_, offset_of(piece_groups_), 1};
  }
  const Index done = offset_of(groups.end());
  return {start + done, panel_stride_, offset_of(groups.end() + piece_groups_) - done, 1};
}

void BlockwiseJob::multiply(const Block& block, Range columns, Range groups,
                            const BlockwiseSums& sums, std::byte* scratch) const {
  const uint8_t* a = inputs_.in(scratch) + input_offset(block.rows.count, 0, groups);
  const PackedPanels panels = panels_of(columns, groups);
  if (shape_.m == 1) return block_kernels_.multiply_row({a, panels, sums, stream_lead_});
  block_kernels_.unpack(panels, strip_.in(scratch));
  block_kernels_.multiply_strip({block.rows.count, groups.count, a, strip_.in(scratch),
                                 panels.layout.zero_point_bytes != 0, sums,
                                 plan_prefetch(columns, groups)});
}

void BlockwiseJob::run_block(const Block& block, std::byte* scratch) const {
  const Index rows = block.rows.count;
  const bool is_long = is_long_sum(shape_.k);
  const Index whole = shape_.m == 1 ? kPanel : strip_columns_;
  const bool writes_outputs = leaves_sums_alone(run_.epilogue) && block.units == nullptr &&
                              block.columns.count % whole == 0 && !is_long && groups_ > 0;
  if (groups_ == 0) std::fill_n(sums_.in(scratch), rows * block_columns_, 0.0F);
  for (Index i = 0; i * strip_columns_ < block.columns.count; ++i) {
    Range columns = piece(i, strip_columns_, block.columns.count);
    float* own = sums_.in(scratch) + (writes_outputs ? 0 : columns.first);
    const Index stride = writes_outputs ? strip_columns_ : block_columns_;
    columns.first += block.columns.first;
    for (Index j = 0; j * piece_groups_ < groups_; ++j) {
      const Range groups = piece(j, piece_groups_, groups_);
      const bool is_last = groups.end() == groups_;
      BlockwiseSums sums{j == 0 ? nullptr : own, stride, own, stride};
      if (is_last && writes_outputs) {
        sums.stride = run_.output_stride;
        sums.start = run_.output_floats() + block.rows.first * sums.stride + columns.first;
      }
      multiply(block, columns, groups, sums, scratch);
      if (is_long && (is_last || groups.end() % kLongSumGroups == 0)) {
        const LongSums long_sums{*kernels_.rowwise, own, totals_.in(scratch), rows * stride};
        long_sums.end_block(groups.first < kLongSumGroups, is_last);
      }
    }
  }
  if (writes_outputs) return;
  const SumRows finished{rows, block.columns.count, sums_.in(scratch), block_columns_};
  const OutputPlace place{.row = block.rows.first,
                          .row_table = nullptr,
                          .column = block.columns.first,
                          .scale = offset_or_null(run_.epilogue.scale, block.columns.first),
                          .bias = offset_or_null(run_.epilogue.bias, block.columns.first),
                          .row_scales = nullptr};
  if (block.units == nullptr) return output_stage_.write_floats(finished, place);
  output_stage_.write_in_units(finished, place, block.units);
}

void BlockwiseJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  // The stream starts while the row is quantised.
  const uint8_t* weights = panels_of(place.columns, {}).start;
  for (Index i = 0; i < std::min(stream_lead_, panel_stride_); i += kLineBytes)
    __builtin_prefetch(weights + i);
  const float* units = quantize(place.rows, scratch);
  for (Index i = 0; i * block_columns_ < place.columns.count; ++i) {
    const Range columns = piece(i, block_columns_, place.columns.count);
    run_block({place.rows, {place.columns.first + columns.first, columns.count}, units}, scratch);
  }
}

}  // namespace lw
