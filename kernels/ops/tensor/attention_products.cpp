#include "kernels/ops/tensor/attention_products.h"

#include <span>

#include "kernels/ops/tensor/tensor_jobs.h"

namespace lw {
namespace {

// A spare row between panels keeps them in different cache sets.
Index panel_stride_for(Index lines) { return (lines + 1) * kPanel; }

}  // namespace

FloatAttentionJob::FloatAttentionJob(const Machine& machine, const lw_attention_desc& desc)
    : AttentionJob(machine, desc), key_panel_stride_(panel_stride_for(depth_)) {
  kernel_ = "attention";
  if (units_ == 0) return;
  packed_keys_ = reserve<float>(block_keys_ / kPanel * key_panel_stride_);
  if (unit_rows_ > kFewAttentionRows)
    packed_values_ = reserve<float>((block_keys_ + 1) * sum_stride_);
  if (is_long_sum(depth_)) score_totals_ = reserve<float>(band_rows_ * score_stride_);
}

void FloatAttentionJob::prepare_keys(const KeyBlock& block, std::byte* scratch) const {
  const Index keys = block.range.count;
  gemm_.pack_transposed(block.keys, desc_.key.stride[2], keys, depth_, packed_keys_.in(scratch),
                        key_panel_stride_);
}

void FloatAttentionJob::prepare_values(const KeyBlock& block, std::byte* scratch) const {
  if (block.rows <= kFewAttentionRows) return;
  const Index keys = block.range.count;
  gemm_.pack(block.values, desc_.value.stride[2], keys, width_, packed_values_.in(scratch),
             panel_stride_for(keys));
}

void FloatAttentionJob::score(Range band, GemmBlock& tiles, std::byte* scratch) const {
  const Segment segment{0, 0, depth_};
  tiles.a = {{floats_of(desc_.query), 1, query_offsets_.in(scratch) + band.first}, &segment};
  tiles.b = packed_keys_.in(scratch);
  tiles.b_stride = key_panel_stride_;
  multiply_any_depth(kernels_, tiles, score_totals_.in(scratch));
}

// A weight of zero would not hide a NaN, so keys that only some rows see go row by row.
void FloatAttentionJob::add_values(const KeyBlock& block, Range band, std::byte* scratch) const {
  const Row* rows = rows_.in(scratch) + band.first;
  const Index shared = block.seen_by(rows[0]);
  add_some_values(block, band, {0, band.count}, {0, shared}, scratch);
  for (Index i = 1; i < band.count; ++i)
    add_some_values(block, band, {i, 1}, {shared, block.seen_by(rows[i]) - shared}, scratch);
}

void FloatAttentionJob::add_some_values(const KeyBlock& block, Range band, Range rows, Range keys,
                                        std::byte* scratch) const {
  if (keys.count == 0) return;
  const Segment segment{keys.first, keys.first, keys.count};
  GemmBlock tiles = adding_to({band.first + rows.first, rows.count}, scratch);
  tiles.a = {{scores_.in(scratch) + rows.first * score_stride_, score_stride_}, &segment};
  tiles.b_is_packed = block.rows > kFewAttentionRows;
  tiles.b = tiles.b_is_packed ? packed_values_.in(scratch) : block.values;
  tiles.b_stride = tiles.b_is_packed ? panel_stride_for(block.range.count) : desc_.value.stride[2];
  gemm_.multiply(tiles);
}

Int16AttentionJob::Int16AttentionJob(const Machine& machine, const lw_attention_desc& desc)
    : AttentionJob(machine, desc),
      int16_(*machine.kernels.int16),
      blocks_(depth_),
      query_stride_(blocks_.row_stride(blocks_.count())),
      value_stride_(round_up(width_, 2 * kPanel) / 2 + kPanel),
      weight_stride_(kKeyBlock / 2 + kPanel),
      key_panel_stride_(panel_stride_for(query_stride_)),
      value_panel_stride_(panel_stride_for(block_keys_ / 2)) {
  kernel_ = "attention-int16";
  if (units_ == 0) return;
  segments_ = reserve<Segment>(blocks_.count());
  query_codes_ = reserve<float>(unit_rows_ * query_stride_);
  weight_codes_ = reserve<float>(band_rows_ * weight_stride_);
  codes_ = reserve<float>(kPanel * std::max(query_stride_, value_stride_));
  packed_keys_ = reserve<float>(block_keys_ / kPanel * key_panel_stride_);
  packed_values_ = reserve<float>(sum_stride_ / kPanel * value_panel_stride_);
  value_scales_ = reserve<float>(block_keys_);
  key_units_ = reserve<float>(block_keys_);
  has_large_keys_ = reserve<bool>(1);
}

// A head's queries are evenly spaced, and the heads of a group take turns.
void Int16AttentionJob::convert_queries(Index rows, std::byte* scratch) const {
  for (Index head = 0; head < std::min(group_, rows); ++head) {
    int16_.convert({floats_of(desc_.query) + query_offsets_.in(scratch)[head],
                    divide_up(rows - head, group_), depth_, desc_.query.stride[2]},
                   blocks_.size(), query_codes_.in(scratch) + head * query_stride_,
                   group_ * query_stride_);
  }
  // A panel of keys is rows like these, transposed.
  blocks_.list({0, blocks_.count()}, segments_.in(scratch));
  for (Segment& segment : std::span(segments_.in(scratch), blocks_.count()))
    segment.b_row = segment.a_offset;
}

void Int16AttentionJob::prepare_keys(const KeyBlock& block, std::byte* scratch) const {
  if (block.range.first == 0) convert_queries(block.rows, scratch);
  const Segment& last = segments_.in(scratch)[blocks_.count() - 1];
  const Index stride = desc_.key.stride[2];
  *has_large_keys_.in(scratch) = false;
  for (Index panel = 0; panel * kPanel < block.range.count; ++panel) {
    const Range keys = piece(panel, kPanel, block.range.count);
    int16_.convert({block.keys + keys.first * stride, keys.count, depth_, stride}, blocks_.size(),
                   codes_.in(scratch), query_stride_);
    choose_units(keys, scratch);
    gemm_.pack_transposed(codes_.in(scratch), query_stride_, keys.count,
                          last.a_offset + last.depth + 1,
                          packed_keys_.in(scratch) + panel * key_panel_stride_, 0);
  }
}

// For keys that have just been converted.
void Int16AttentionJob::choose_units(Range keys, std::byte* scratch) const {
  const std::span segments(segments_.in(scratch), blocks_.count());
  for (Index i = 0; i < keys.count; ++i) {
    const auto scale_of = [&](const Segment& segment) -> float& {
      return codes_.in(scratch)[i * query_stride_ + segment.a_offset + segment.depth];
    };
    const bool is_large = std::ranges::any_of(segments, [&](const Segment& segment) {
      return scale_of(segment) > kLargestPlainInt16Scale;
    });
    key_units_.in(scratch)[keys.first + i] = is_large ? kLargeInt16Unit : 1;
    if (!is_large) continue;
    *has_large_keys_.in(scratch) = true;
    for (const Segment& segment : segments) scale_of(segment) /= kLargeInt16Unit;
  }
}

void Int16AttentionJob::prepare_values(const KeyBlock& block, std::byte* scratch) const {
  const Index stride = desc_.value.stride[2];
  float* codes = codes_.in(scratch);
  float* panels = packed_values_.in(scratch);
  for (Index i = 0; i * kPanel < block.range.count; ++i) {
    const Range keys = piece(i, kPanel, block.range.count);
    int16_.convert_values({block.values + keys.first * stride, keys.count, width_, stride},
                          round_up(width_, 2 * kPanel), codes, value_stride_);
    int16_.pair_rows({codes, keys.count, width_, value_stride_}, panels + keys.first / 2 * kPanel,
                     value_panel_stride_);
    for (Index j = 0; j < keys.count; ++j)
      value_scales_.in(scratch)[keys.first + j] = codes[j * value_stride_ + int16_pairs(width_)];
  }
  float* scales = panels + int16_pairs(block.range.count) * kPanel;
  for (Index column = 0; column < width_; column += kPanel)
    std::fill_n(scales + column / kPanel * value_panel_stride_, kPanel, 1.0F);
}

void Int16AttentionJob::score(Range band, GemmBlock& tiles, std::byte* scratch) const {
  tiles.a = {{query_codes_.in(scratch) + band.first * query_stride_, query_stride_},
             segments_.in(scratch),
             blocks_.count()};
  tiles.b = packed_keys_.in(scratch);
  tiles.b_stride = key_panel_stride_;
  int16_.multiply(tiles);
  if (!*has_large_keys_.in(scratch)) return;
  rowwise_.multiply({scores_.in(scratch), score_stride_}, {key_units_.in(scratch), 0},
                    {band.count, tiles.columns, scores_.in(scratch), score_stride_});
}

// A code of zero hides any value, so all the rows go together, whichever keys they see.
void Int16AttentionJob::add_values(const KeyBlock& block, Range band, std::byte* scratch) const {
  const Row* rows = rows_.in(scratch) + band.first;
  const Index keys = block.range.count;
  float* weights = scores_.in(scratch);
  for (Index i = 0; i < band.count && block.seen_by(rows[i]) < keys; ++i) {
    float* row = weights + i * score_stride_;
    std::fill(row + block.seen_by(rows[i]), row + keys, 0.0F);
  }
  int16_.convert_weights({weights, band.count, keys, score_stride_}, kKeyBlock,
                         weight_codes_.in(scratch), weight_stride_);
  const Segment segment{0, 0, int16_pairs(keys)};
  GemmBlock tiles = adding_to(band, scratch);
  tiles.a = {{weight_codes_.in(scratch), weight_stride_}, &segment};
  tiles.b = packed_values_.in(scratch);
  tiles.b_stride = value_panel_stride_;
  int16_.multiply(tiles);
}

}  // namespace lw
