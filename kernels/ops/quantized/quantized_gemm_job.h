// Products of 8-bit weights, and those of a few rows that decode their weights in the tile.
//
// A unit stages its rows of A once. Then, for each block of B, it runs bands of a few rows, and
// finishes each block's sums while they are in L1, unless the tiles write the outputs themselves.
#pragma once

#include "kernels/ops/grid.h"
#include "kernels/ops/job.h"
#include "kernels/ops/quantized/input_stage.h"
#include "kernels/ops/quantized/layer_columns.h"
#include "kernels/ops/quantized/output_stage.h"
#include "kernels/tables/decoding.h"

namespace lw {

struct QuantizedGemm : ProductShape {
  Algorithm algorithm;
  WeightLayout layout;
  Inputs inputs;
  Outputs outputs;
  bool has_cold_weights = false;
  const uint8_t* packed_weights = nullptr;  // Unless B is packed in the call.
};

inline void advance(PrefetchPlan& plan, Index passes_done) {
  plan.address += passes_done * plan.bytes;
  plan.passes -= passes_done;
}

class QuantizedGemmJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  QuantizedGemmJob(const Machine& machine, const QuantizedGemm& product);
  ~QuantizedGemmJob() = default;

  virtual Columns find_columns(const Offsets& offsets, Range columns, std::byte* scratch) const = 0;

  const Kernels& kernels_;
  const QuantizedGemm& product_;
  const Index panel_stride_;
  Index block_columns_ = 0;

 private:
  // One block of B, and the rows that pass over it.
  struct Pass {
    const Rectangle& place;
    const StagedRows& staged;
    Range columns;
    Columns arrays;
    Range depth;
  };

  bool has_long_sums() const;
  bool decodes_blocks() const;
  Index band_step() const;
  Index most_band_rows() const;
  void choose_blocks(const Machine& machine);
  PrefetchPlan plan_prefetch(const Pass& pass, const QuantizedBlock& args) const;
  void run_pass(const Pass& pass, std::byte* scratch) const;
  static OutputPlace place_of(const Pass& pass, Index row);
  void finish(const Pass& pass, Range rows, int32_t* sums, std::byte* scratch) const;

  const RepackedKernels* repacked_;
  const MacroKernel& macro_kernel_;
  InputStage input_stage_;
  OutputStage output_stage_;
  Grid grid_;
  Index block_depth_ = 0;
  Index repacked_stride_ = 0;
  bool prefetches_ = false;
  bool is_one_stream_ = false;
  Buffer<std::byte> staged_;
  Buffer<uint8_t> repacked_b_;
  Buffer<int32_t> sums_;
  Buffer<float> totals_;
  Buffer<float> spare_;
};

// A dense layer, or a convolution whose groups are the batch.
class QuantizedLayerJob final : public QuantizedGemmJob {
 public:
  static QuantizedGemm product_of(const LayerRun& run, bool is_pointwise);

  QuantizedLayerJob(const Machine& machine, const QuantizedGemm& product, const LayerRun& run)
      : QuantizedGemmJob(machine, product),
        columns_(machine.kernels, run),
        arrays_(reserve<std::byte>(columns_.scratch_bytes(block_columns_))) {}

 private:
  Columns find_columns(const Offsets& offsets, Range columns, std::byte* scratch) const override;

  LayerColumns columns_;
  Buffer<std::byte> arrays_;
};

}  // namespace lw
