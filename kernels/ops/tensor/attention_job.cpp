#include "kernels/ops/tensor/attention_job.h"

#include <cmath>
#include <utility>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/tensor/tensor_jobs.h"

namespace lw {
namespace {

Index offset_of(const int64_t* stride, Index batch, Index head, Index row) {
  return batch * stride[0] + head * stride[1] + row * stride[2];
}

}  // namespace

AttentionJob::AttentionJob(const Machine& machine, const lw_attention_desc& desc)
    : desc_(desc),
      kernels_(machine.kernels),
      gemm_(*machine.kernels.gemm),
      rowwise_(*machine.kernels.rowwise),
      queries_(desc.query.size[2]),
      depth_(desc.query.size[3]),
      width_(desc.value.size[3]) {
  const Index all_rows = product(desc.query.size[0], desc.query.size[1], queries_);
  if (all_rows == 0 || width_ == 0) return;
  const Index keys = desc.key.size[2];
  const Index key_heads = desc.key.size[0] * desc.key.size[1];
  group_ = desc.query.size[1] / desc.key.size[1];
  threads_ = worthwhile_threads(
      machine,
      cycles_for(machine,
                 static_cast<double>(product(all_rows, keys, depth_ + width_ + kSoftmaxCost)),
                 static_cast<double>(product(key_heads, keys, depth_ + width_))));
  const Index rows = group_ * queries_;
  const Index share = divide_up(rows, divide_up(wanted_units(), key_heads));
  unit_rows_ =
      std::min(rows, even_piece(rows, std::min(share, kMostAttentionRows), kAttentionBandRows));
  units_ = key_heads * divide_up(rows, unit_rows_);
  if (desc.compute != LW_COMPUTE_INT16) spread_over_keys();

  band_rows_ = std::min(unit_rows_, kAttentionBandRows);
  block_keys_ = round_up(std::min(keys, kKeyBlock), kPanel);
  // A spare panel between rows keeps them in different cache sets.
  score_stride_ = block_keys_ + kPanel;
  sum_stride_ = round_up(width_, kPanel);
  rows_ = reserve<Row>(unit_rows_);
  softmaxes_ = reserve<ScoreRow>(unit_rows_);
  query_offsets_ = reserve<Index>(unit_rows_);
  scores_ = reserve<float>(band_rows_ * score_stride_);
  sums_ = reserve<float>(unit_rows_ * sum_stride_);
  if (is_long_sum(keys)) totals_ = reserve<float>(unit_rows_ * sum_stride_);
}

void AttentionJob::spread_over_keys() {
  const Index keys = desc_.key.size[2];
  const Index stride = round_up(keys, kPanel) + kPanel;
  const Index floats = product(units_, unit_rows_, stride);
  const bool is_even = units_ % threads_ == 0 || units_ >= wanted_units();
  if (is_even || is_long_sum(depth_) || keys < 2 * kScoredKeys ||
      floats > kMaxScoreFloats * threads_)
    return;
  for (; width_ % (2 * kPanel) == 0 && units_ * slices_ % threads_ != 0; width_ /= 2) slices_ *= 2;
  kept_stride_ = stride;
  shared_bytes_ = floats * kFloatBytes;
  early_units_ = units_ * divide_up(keys, kScoredKeys);
  units_ = early_units_ + units_ * slices_;
}

AttentionJob::Share AttentionJob::share_of(Index index, Index column) const {
  const Index pieces = divide_up(group_ * queries_, unit_rows_);
  return {index, index / pieces / desc_.key.size[1], index / pieces % desc_.key.size[1],
          piece(index % pieces, unit_rows_, group_ * queries_), column};
}

AttentionJob::KeyBlock AttentionJob::block_of(const Share& share, Range keys) const {
  const auto start_of = [&](const lw_tensor& tensor) {
    return floats_of(tensor) + offset_of(tensor.stride, share.batch, share.key_head, keys.first);
  };
  float* kept = early_units_ == 0 ? nullptr : reinterpret_cast<float*>(shared_);
  return {keys, start_of(desc_.key), start_of(desc_.value) + share.column, share.rows.count,
          offset_or_null(kept, share.index * unit_rows_ * kept_stride_ + keys.first)};
}

GemmBlock AttentionJob::scores_of(const KeyBlock& block, Range band, std::byte* scratch) const {
  GemmBlock tiles{};
  tiles.rows = band.count;
  tiles.columns = block.seen_by(rows_.in(scratch)[band.end() - 1]);
  tiles.partial = {scores_.in(scratch), score_stride_, false, false};
  if (block.scores != nullptr)
    tiles.partial = {block.scores + band.first * kept_stride_, kept_stride_, false, false};
  return tiles;
}

void AttentionJob::score_early(Index unit, std::byte* scratch) const {
  const Index spans = divide_up(desc_.key.size[2], kScoredKeys);
  const Share share = share_of(unit / spans, 0);
  const Index keys = std::min(locate_rows(share, scratch), (unit % spans + 1) * kScoredKeys);
  for (Index i = unit % spans * (kScoredKeys / kKeyBlock); i * kKeyBlock < keys; ++i) {
    const KeyBlock block = block_of(share, piece(i, kKeyBlock, keys));
    prepare_keys(block, scratch);
    for (Index j = 0; j * kAttentionBandRows < block.rows; ++j) {
      const Range band = piece(j, kAttentionBandRows, block.rows);
      GemmBlock tiles = scores_of(block, band, scratch);
      if (tiles.columns > 0) score(band, tiles, scratch);
    }
  }
}

void AttentionJob::run(Index unit, std::byte* scratch) const {
  if (unit < early_units_) return score_early(unit, scratch);
  unit -= early_units_;
  const Share share = share_of(unit / slices_, unit % slices_ * width_);
  const Range rows = share.rows;
  const Index keys = locate_rows(share, scratch);
  std::fill_n(sums_.in(scratch), rows.count * sum_stride_, 0.0F);
  if (is_long_sum(keys)) std::fill_n(totals_.in(scratch), rows.count * sum_stride_, 0.0F);

  for (Index i = 0; i * kKeyBlock < keys; ++i) {
    const KeyBlock block = block_of(share, piece(i, kKeyBlock, keys));
    if (block.scores == nullptr) prepare_keys(block, scratch);
    prepare_values(block, scratch);
    for (Index band = 0; band * kAttentionBandRows < rows.count; ++band)
      attend(block, piece(band, kAttentionBandRows, rows.count), scratch);
  }
  for (Index band = 0; band * kAttentionBandRows < rows.count; ++band)
    finish(piece(band, kAttentionBandRows, rows.count), scratch);
}

void AttentionJob::finish(Range band, std::byte* scratch) const {
  const Row* rows = rows_.in(scratch) + band.first;
  std::array<float, kAttentionBandRows> factors;
  for (Index i = 0; i < band.count; ++i) {
    RunningSoftmax& softmax = softmaxes_.in(scratch)[band.first + i].softmax;
    if (is_long_sum(rows[i].visible_keys)) {
      long_sums_of(band.first + i, scratch).settle();
      softmax.total = static_cast<float>(rows[i].long_total);
    }
    factors[i] = inverse_total(softmax);
  }
  // A head's rows are evenly spaced, and the heads of a group take turns.
  for (Index i = 0; i < std::min(group_, band.count); ++i) {
    rowwise_.multiply({sums_.in(scratch) + (band.first + i) * sum_stride_, group_ * sum_stride_},
                      {&factors[i], group_, true},
                      {divide_up(band.count - i, group_), width_,
                       desc_.output + rows[i].output_offset, desc_.output_stride[2]});
  }
}

LongSums AttentionJob::long_sums_of(Index row, std::byte* scratch) const {
  return {rowwise_, sums_.in(scratch) + row * sum_stride_, totals_.in(scratch) + row * sum_stride_,
          width_};
}

Index AttentionJob::locate_rows(const Share& share, std::byte* scratch) const {
  const auto [index, batch, key_head, rows, column] = share;
  const Index keys = desc_.key_counts == nullptr ? desc_.key.size[2] : desc_.key_counts[batch];
  const Index seen_by_first = desc_.causal == LW_CAUSAL_FIRST  ? 1
                              : desc_.causal == LW_CAUSAL_LAST ? keys - queries_ + 1
                                                               : keys;
  // A query's heads are neighbours, so that no row sees fewer keys than the one before.
  Index query = rows.first / group_;
  Index member = rows.first % group_;
  for (Index i = 0; i < rows.count; ++i) {
    const Index head = key_head * group_ + member;
    query_offsets_.in(scratch)[i] = offset_of(desc_.query.stride, batch, head, query);
    rows_.in(scratch)[i] = {offset_of(desc_.mask.stride, batch, head, query),
                            offset_of(desc_.output_stride, batch, head, query) + column,
                            std::clamp<Index>(seen_by_first + query, 0, keys), 0};
    softmaxes_.in(scratch)[i].softmax = {};
    if (++member < group_) continue;
    member = 0;
    ++query;
  }
  return rows_.in(scratch)[rows.count - 1].visible_keys;
}

void AttentionJob::attend(const KeyBlock& block, Range band, std::byte* scratch) const {
  Row* rows = rows_.in(scratch) + band.first;
  GemmBlock tiles = scores_of(block, band, scratch);
  if (tiles.columns == 0) return;
  if (block.scores == nullptr) score(band, tiles, scratch);

  const float scale =
      is_zero(desc_.scale) ? 1 / std::sqrt(static_cast<float>(depth_)) : desc_.scale;
  std::array<float, kAttentionBandRows> shrink;
  ScoreRow* softmaxes = softmaxes_.in(scratch) + band.first;
  for (Index i = 0; i < band.count; ++i) {
    softmaxes[i].mask =
        offset_or_null(floats_of(desc_.mask), rows[i].mask_offset + block.range.first);
    softmaxes[i].count = block.seen_by(rows[i]);
  }
  const RowOperand scores{tiles.partial.start, tiles.partial.stride};
  rowwise_.weigh(
      {band.count, scores, scale, weight_factors(scratch), scores_.in(scratch), score_stride_},
      softmaxes, shrink.data());
  if (block.range.first > 0) {
    float* sums = sums_.in(scratch) + band.first * sum_stride_;
    rowwise_.multiply({sums, sum_stride_}, {shrink.data(), 1, true},
                      {band.count, sum_stride_, sums, sum_stride_});
  }
  add_values(block, band, scratch);

  // Each row's own keys decide, so that it gets the same bits alone as among others.
  for (Index i = band.count - 1; i >= 0 && is_long_sum(rows[i].visible_keys); --i) {
    const LongSums sums = long_sums_of(band.first + i, scratch);
    rowwise_.multiply({sums.totals, 0}, {&shrink[i], 0, true}, {1, width_, sums.totals, 0});
    sums.carry();
    rows[i].long_total =
        rows[i].long_total * shrink[i] + std::exchange(softmaxes[i].softmax.total, 0);
  }
}

GemmBlock AttentionJob::adding_to(Range rows, std::byte* scratch) const {
  GemmBlock tiles{};
  tiles.rows = rows.count;
  tiles.columns = width_;
  tiles.partial = {sums_.in(scratch) + rows.first * sum_stride_, sum_stride_, true, false};
  return tiles;
}

}  // namespace lw
