// Matrix products: matmul, dense layers and pointwise convolutions.
#pragma once

#include "kernels/ops/job.h"
#include "kernels/tables/decoding.h"

namespace lw {

enum class BLayout {
  kRows,        // k x n, rows `b_stride` apart.
  kColumns,     // n x k, rows `b_stride` apart.
  kPanels,      // Packed, panels `b_stride` apart.
  kCompressed,  // Likewise, in a format that must be decoded.
};

// C = epilogue(A B). A residual moves with C from one matrix of a batch to the next.
struct Gemm : ProductShape {
  const float* a;
  Index a_stride;
  bool a_is_transposed;
  const float* b;
  Index b_stride;
  BLayout b_layout;
  float* c;
  Index c_stride;
  Epilogue epilogue;
  const WeightLayout* layout;
  bool has_cold_weights = false;
};

struct BlockShape {
  Index depth;
  Index columns;
};

// The block of B that stays in L2 while rows of A pass over it: `columns` wide, or more if K is
// short.
BlockShape cached_block(Index budget, Index k, Index n, Index columns, Index depth_step = 4);

// A job whose units are rectangles of C.
class GemmJob : public Job {
 protected:
  // `cost` is that of a multiply-add, over f32's.
  GemmJob(const Machine& machine, const Gemm& gemm, double cost = 1);
  ~GemmJob() = default;

  // The rectangle's rows of C, from `column` on.
  Output output_at(const Rectangle& rectangle, Index column) const;

  const Gemm& gemm_;
  const GemmKernels& kernels_;
  Grid grid_;
};

// Register tiles over cache-sized blocks of B, packed on the way if that pays.
class TiledGemmJob final : public GemmJob {
 public:
  TiledGemmJob(const Machine& machine, const Gemm& gemm);
  void run(Index unit, std::byte* scratch) const override;

 private:
  void aim_at_a(const Rectangle& rectangle, Range depth, std::byte* scratch,
                GemmBlock& block) const;
  void aim_at_b(const float* b, Range depth, Range columns, std::byte* scratch,
                GemmBlock& block) const;
  const float* next_strip(const Rectangle& rectangle, Range depth, Range columns) const;
  void end_long_block(GemmBlock block, Range depth, std::byte* scratch) const;

  const DecodingKernels& decoding_;
  const RowKernels& rowwise_;
  BlockShape block_ = {};
  bool packs_b_ = false;
  bool streams_b_ = false;
  bool reads_strips_ = false;
  bool is_one_stream_ = false;
  bool prefetches_a_ = false;
  bool prefetches_b_ = false;
  bool prefetches_panels_ = false;
  bool prefetches_c_ = false;
  Buffer<float> packed_a_;
  Buffer<float> packed_b_;
  Buffer<float> partial_;
  Buffer<float> totals_;
};

// Dot products of A's rows with B's columns. A B that is stored by rows must be small.
class DotGemmJob final : public GemmJob {
 public:
  DotGemmJob(const Machine& machine, const Gemm& gemm, DotFn dot);
  void run(Index unit, std::byte* scratch) const override;

 private:
  DotFn dot_;
  bool streams_b_ = false;
  Buffer<float> columns_;
};

}  // namespace lw
