// Products whose weights have fewer bits than f32.
//
// A unit stages its rows of A once. Then, for each block of B, it runs strips of a few rows, and
// finishes each strip's sums while they are in L1, unless the tiles write the outputs themselves.
#pragma once

#include "kernels/ops/grid.h"
#include "kernels/ops/input_stage.h"
#include "kernels/ops/job.h"
#include "kernels/ops/output_stage.h"

namespace lw {

struct StripProduct : ProductShape {
  Algorithm algorithm;
  Coding coding;
  Inputs inputs;
  Outputs outputs;
};

// B and what goes with it, from some column on. Each array but the weights may be null.
struct Columns {
  const uint8_t* weights;
  const int32_t* initial_sums;
  const int32_t* zero_points;
  const float* scale;
  const float* bias;
};

// The arrays of a layer from output `channel` on, and its weights from `offset` bytes on.
Columns columns_of(const Layer& layer, const IntegerKernels& kernels, Index channel, Index offset);

// Each column ends in a sum across lanes, which its depth must repay.
constexpr bool few_columns_suit_byte_dots(Index n, Index k) {
  return n <= 10 && k >= 16 * n * n && k >= kLineBytes;
}

class StripJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  // `is_packed` says that B already lies in panels, which can be prefetched.
  StripJob(const Machine& machine, const StripProduct& product, bool is_packed);
  ~StripJob() = default;

  virtual Columns find_columns(const Offsets& offsets, Range columns, std::byte* scratch) const = 0;

  const Kernels& kernels_;
  const StripProduct& product_;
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

  Index strip_step() const;
  Index most_strip_rows() const;
  void choose_blocks(const Machine& machine, bool is_packed);
  Upcoming plan_prefetch(const Pass& pass, const Strip& strip) const;
  void run_pass(const Pass& pass, std::byte* scratch) const;
  static OutputPlace place_of(const Pass& pass, Index row);
  void finish(const Pass& pass, Range rows, int32_t* sums, std::byte* scratch) const;

  const BulkKernels* bulk_;
  const Route& route_;
  InputStage input_stage_;
  OutputStage output_stage_;
  Grid grid_;
  Index block_depth_ = 0;
  Index rewritten_stride_ = 0;
  bool prefetches_ = false;
  Buffer<std::byte> staged_;
  Buffer<uint8_t> rewritten_;
  Buffer<int32_t> sums_;
  Buffer<float> spare_;
};

// A dense layer, or a convolution whose groups are the batch.
class LayerStripJob final : public StripJob {
 public:
  static StripProduct product_of(const LayerRun& run, bool is_pointwise);

  LayerStripJob(const Machine& machine, const StripProduct& product, const Layer& layer)
      : StripJob(machine, product, true), layer_(layer) {}

 private:
  Columns find_columns(const Offsets& offsets, Range columns, std::byte* scratch) const override;

  const Layer& layer_;
};

}  // namespace lw
