// Attention by blocks of keys, with a running softmax, over the tiles of the matrix product.
#pragma once

#include <lanewise/attention.h>

#include "kernels/ops/job.h"
#include "kernels/ops/long_sums.h"

namespace lw {

// A unit is some of the rows that share a key head: each query of each head in its group.
class AttentionJob final : public Job {
 public:
  // Every tensor of `desc` has rank 4 and all its strides, and so has the output.
  AttentionJob(const Machine& machine, const lw_attention_desc& desc);
  void run(Index unit, std::byte* scratch) const override;

 private:
  struct Row {
    Index mask_offset;
    Index output_offset;
    Index visible_keys;
    RunningSoftmax softmax;
    double long_total;  // Takes over the softmax's total after each block of a long sum.
  };

  struct KeyBlock {
    Range keys;
    const float* values;
    Index value_stride;
    bool values_are_packed;
  };

  // Returns the most keys that any of them sees.
  Index locate_rows(Index batch, Index key_head, Range rows, std::byte* scratch) const;
  KeyBlock pack_keys(Index batch, Index key_head, Range keys, Index rows, std::byte* scratch) const;
  void attend(const KeyBlock& block, Range band, std::byte* scratch) const;
  void score(Range band, Index keys, std::byte* scratch) const;
  // Adds the terms of `keys`, counted within the block, to the sums of `rows` of the band.
  void add_values(const KeyBlock& block, Range band, Range rows, Range keys,
                  std::byte* scratch) const;
  LongSums long_sums_of(Index row, std::byte* scratch) const;

  const lw_attention_desc& desc_;
  const Kernels& kernels_;
  const GemmKernels& gemm_;
  const RowKernels& rowwise_;
  Index queries_, depth_, width_;
  Index group_ = 0;
  Index unit_rows_ = 0;
  Index score_stride_ = 0;
  Index sum_stride_ = 0;
  Index key_panel_stride_ = 0;
  Buffer<Row> rows_;
  Buffer<Index> query_offsets_;
  Buffer<float> packed_keys_, packed_values_, scores_, sums_;
  Buffer<float> totals_, score_totals_;  // For long sums.
};

}  // namespace lw
