// A dense layer whose blocks of codes meet 8-bit inputs.
//
// A unit quantises its rows once. A single row then streams the packed weights. More rows take
// them a strip at a time: a piece of K is unpacked into L1, and all the rows pass over it while
// they fetch the next.
#pragma once

#include "kernels/ops/job.h"
#include "kernels/ops/quantized/output_stage.h"
#include "kernels/tables/blockwise.h"

namespace lw {

class BlockwiseJob final : public Job {
 public:
  BlockwiseJob(const Machine& machine, const LayerRun& run);

  void run(Index unit, std::byte* scratch) const override;

 private:
  // A unit's rows, and a block of its columns.
  struct Block {
    Range rows;
    Range columns;
    const float* units;  // Set if a row is so large that it counts in one of these.
  };

  void choose_units(const Machine& machine);
  Index input_offset(Index rows, Index row, Range groups) const;
  const float* quantize(Range rows, std::byte* scratch) const;
  PackedPanels panels_of(Range columns, Range groups) const;
  PrefetchPlan plan_prefetch(Range columns, Range groups) const;
  void multiply(const Block& block, Range columns, Range groups, const BlockwiseSums& sums,
                std::byte* scratch) const;
  void run_block(const Block& block, std::byte* scratch) const;

  const Kernels& kernels_;
  const LayerRun& run_;
  const BlockKernels& block_kernels_;
  const ProductShape shape_;
  const OutputStage output_stage_;
  const Index panel_stride_;
  const Index groups_;     // Of kBlockDepth terms, in K.
  const Index tile_rows_;  // 1 for a single row.
  Grid grid_;
  Index piece_groups_ = 0;
  Index strip_columns_ = 0;
  Index block_columns_ = 0;  // Whole strips, whose sums go through the epilogue together.
  Index stream_lead_ = 0;
  Buffer<uint8_t> inputs_;
  Buffer<float> units_of_rows_;
  Buffer<uint8_t> strip_;
  Buffer<float> sums_;
  Buffer<float> totals_;
};

}  // namespace lw
