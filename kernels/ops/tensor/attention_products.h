// Attention's two products, queries times keys and weights times values, in each arithmetic.
#pragma once

#include "kernels/ops/quantized/int16_blocks.h"
#include "kernels/ops/tensor/attention_job.h"

namespace lw {

class FloatAttentionJob final : public AttentionJob {
 public:
  FloatAttentionJob(const Machine& machine, const lw_attention_desc& desc);

 private:
  void prepare_keys(const KeyBlock& block, std::byte* scratch) const override;
  void prepare_values(const KeyBlock& block, std::byte* scratch) const override;
  void score(Range band, GemmBlock& tiles, std::byte* scratch) const override;
  void add_values(const KeyBlock& block, Range band, std::byte* scratch) const override;
  // For `keys` of the block, and `rows` of the band.
  void add_some_values(const KeyBlock& block, Range band, Range rows, Range keys,
                       std::byte* scratch) const;

  Index key_panel_stride_ = 0;
  Buffer<float> packed_keys_, packed_values_, score_totals_;
};

// Each query, key and value has scales of its own, so none depends on its neighbours. A value's
// scale runs along the sum, so it goes into that key's weights before they are converted.
class Int16AttentionJob final : public AttentionJob {
 public:
  Int16AttentionJob(const Machine& machine, const lw_attention_desc& desc);

 private:
  void prepare_keys(const KeyBlock& block, std::byte* scratch) const override;
  void prepare_values(const KeyBlock& block, std::byte* scratch) const override;
  void score(Range band, GemmBlock& tiles, std::byte* scratch) const override;
  void add_values(const KeyBlock& block, Range band, std::byte* scratch) const override;
  const float* weight_factors(std::byte* scratch) const override {
    return value_scales_.in(scratch);
  }
  void convert_queries(Index rows, std::byte* scratch) const;
  void choose_units(Range keys, std::byte* scratch) const;

  const Int16Kernels& int16_;
  Int16Blocks blocks_;
  // In dwords, between rows of codes and between panels.
  Index query_stride_ = 0, value_stride_ = 0, weight_stride_ = 0;
  Index key_panel_stride_ = 0, value_panel_stride_ = 0;
  Buffer<Segment> segments_;
  Buffer<float> query_codes_, weight_codes_;
  Buffer<float> codes_;  // Of keys or values, on their way into panels.
  Buffer<float> packed_keys_, packed_values_, value_scales_;
  Buffer<float> key_units_;
  Buffer<bool> has_large_keys_;
};

// Builds the job, and returns visit(job).
template <class Visit>
auto with_attention_job(const Machine& machine, const lw_attention_desc& desc, Visit visit) {
  if (desc.compute == LW_COMPUTE_INT16) return visit(Int16AttentionJob(machine, desc));
  return visit(FloatAttentionJob(machine, desc));
}

}  // namespace lw
