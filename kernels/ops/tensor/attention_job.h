// Attention by blocks of keys, with a running softmax. attention_products.h has its two products.
#pragma once

#include <lanewise/attention.h>

#include "kernels/ops/job.h"
#include "kernels/ops/long_sums.h"

namespace lw {

// A unit is some of the rows that share a key head: each query of each head in its group.
//
// One query has too few rows to go round the threads, and cutting its keys would regroup its sums.
// So early units each score some of the keys, and the others then weigh a slice of the values'
// columns. The bits are those of one thread.
class AttentionJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  struct Row {
    Index mask_offset;
    Index output_offset;
    Index visible_keys;
    double long_total;  // Takes over the softmax's total after each block of a long sum.
  };

  struct KeyBlock {
    Range range;
    const float* keys;
    const float* values;
    Index rows;     // Of the unit.
    float* scores;  // Where early units keep them, if there are any.

    Index seen_by(const Row& row) const {
      return std::clamp<Index>(row.visible_keys - range.first, 0, range.count);
    }
  };

  // Every tensor of `desc` has rank 4 and all its strides, and so has the output.
  AttentionJob(const Machine& machine, const lw_attention_desc& desc);
  ~AttentionJob() = default;

  // These put a block's operands in the form that the products take.
  virtual void prepare_keys(const KeyBlock& block, std::byte* scratch) const = 0;
  virtual void prepare_values(const KeyBlock& block, std::byte* scratch) const = 0;
  // Completes and multiplies `tiles`, whose partial sums are the band's scores.
  virtual void score(Range band, GemmBlock& tiles, std::byte* scratch) const = 0;
  // By key, for the weights; null if there are none.
  virtual const float* weight_factors(std::byte* /*scratch*/) const { return nullptr; }
  // Adds the values, weighed by the scores, to the band's sums.
  virtual void add_values(const KeyBlock& block, Range band, std::byte* scratch) const = 0;

  // All but the operands of a product that adds to the sums of `rows`.
  GemmBlock adding_to(Range rows, std::byte* scratch) const;

  const lw_attention_desc& desc_;
  const Kernels& kernels_;
  const GemmKernels& gemm_;
  const RowKernels& rowwise_;
  Index queries_, depth_;
  Index width_;  // Of a slice of the values.
  Index group_ = 0;
  Index unit_rows_ = 0;
  Index band_rows_ = 0;
  Index block_keys_ = 0;  // In whole panels.
  Index score_stride_ = 0;
  Index sum_stride_ = 0;
  Buffer<Row> rows_;
  Buffer<Index> query_offsets_;
  Buffer<float> scores_;

 private:
  // A unit's rows, and the first of its columns.
  struct Share {
    Index index;  // Among all sets of rows.
    Index batch, key_head;
    Range rows;
    Index column;
  };

  void spread_over_keys();
  Share share_of(Index index, Index column) const;
  KeyBlock block_of(const Share& share, Range keys) const;
  // Returns the most keys that any of them sees.
  Index locate_rows(const Share& share, std::byte* scratch) const;
  void score_early(Index unit, std::byte* scratch) const;
  // Without columns if the band sees none of the block.
  GemmBlock scores_of(const KeyBlock& block, Range band, std::byte* scratch) const;
  void attend(const KeyBlock& block, Range band, std::byte* scratch) const;
  void finish(Range band, std::byte* scratch) const;
  LongSums long_sums_of(Index row, std::byte* scratch) const;

  Index slices_ = 1;
  Index kept_stride_ = 0;  // Of the scores that early units keep.
  Buffer<ScoreRow> softmaxes_;
  Buffer<float> sums_;
  Buffer<float> totals_;  // For long sums.
};

}  // namespace lw
