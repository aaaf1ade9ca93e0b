// Keeps memory working behind the arithmetic of a block.
#pragma once

#include "kernels/micro/register_tile.h"
#include "kernels/tables/gemm.h"

LW_TIER_BEGIN

// Gives each pass (a row of tiles) its share of the next block's B. Up to `few_rows` are over too
// soon to gain from that, so there the first runs just ahead of itself.
class WeightPrefetcher {
 public:
  LW_INLINE WeightPrefetcher(const GemmBlock& block, Index height, Index few_rows,
                             Index tile_columns) {
    const Index rows_ahead = weight_rows_ahead(tile_columns);
    if (block.prefetches.next_b == nullptr || block.a.segment_count == 0) return;
    if (!block.b_is_packed) {
      // For each four terms that it adds, a pass takes a whole number of B's rows.
      passes_left_ = block.rows <= height ? 1 : block.rows <= 3 * height ? 2 : 4;
      const Index row_bytes = block.b_stride * Index{sizeof(float)};
      ahead_ = {address_of(block.prefetches.next_b), (4 >> (passes_left_ >> 1)) * row_bytes};
      share_ = (block.a.segments[0].depth >> 2) * ahead_.step;
    } else if (block.rows <= few_rows) {
      ahead_ = {address_of(block.b) + (block.a.segments[0].b_row + rows_ahead) * kLineBytes,
                4 * kLineBytes};
    } else {
      const auto passes = static_cast<uint32_t>((block.rows + height - 1) / height);
      passes_left_ = passes;
      ahead_ = {address_of(block.prefetches.next_b),
                (uint32_t{4 * kLineBytes} + passes - 1) / passes};
      for (Index i = 0; i < block.a.segment_count; ++i)
        share_ += (block.a.segments[i].depth >> 2) * ahead_.step;
    }
  }

  LW_INLINE Lookahead next_pass() {
    const Lookahead current = ahead_;
    ahead_ = {ahead_.address + share_, --passes_left_ > 0 ? ahead_.step : 0};
    return current;
  }

 private:
  Lookahead ahead_ = {};
  Index share_ = 0;
  Index passes_left_ = 1;
};

// Fetches a matrix in order, a little before each tile, so that it has all come when the work ends.
class SourcePrefetcher {
 public:
  LW_INLINE SourcePrefetcher(const Matrix& source, Index work)
      : source_(source), row_(address_of(source.start)), rows_left_(source.rows) {
    if (rows_left_ > 0)
      bytes_per_work_ = source.rows * source.columns * Index{sizeof(float)} / work + 1;
  }

  LW_INLINE void keep_pace(Index work) {
    if (__builtin_expect(rows_left_ == 0, 1)) return;
    const Index row_bytes = source_.columns * Index{sizeof(float)};
    due_ += work * bytes_per_work_;
    while (rows_left_ > 0) {
      for (const Index end = smaller(due_, row_bytes); done_ < end; done_ += kLineBytes)
        prefetch(row_ + done_);
      if (due_ < row_bytes) return;
      due_ -= row_bytes;
      done_ = 0;
      row_ += source_.stride * sizeof(float);
      --rows_left_;
    }
  }

 private:
  const Matrix& source_;
  uintptr_t row_;
  Index rows_left_;
  Index bytes_per_work_ = 0;
  Index due_ = 0;   // Bytes from the start of this row,
  Index done_ = 0;  // as are these.
};

// The rows are not in a table.
LW_INLINE void prefetch_inputs(const GemmBlock& block, Index row, Index count) {
  for (Index i = 0; i < count; ++i) {
    const uintptr_t start =
        address_of(block.a.rows.start) + (row + i) * block.a.rows.stride * sizeof(float);
    for (Index done = 0; done < kInputBytesAhead; done += kLineBytes) prefetch(start + done);
  }
}

// Stores that miss the cache drain one by one, so a tile fetches their lines before it computes.
__attribute__((noinline, unused)) void prefetch_outputs(const Output& output, Index row, Index rows,
                                                        Index column, Index columns) {
  for (Index i = 0; i < rows; ++i) {
    float* start[1];
    find_rows(start, output.rows, row + i, column);
    for (Index j = 0; j < columns; j += kPanel) prefetch(address_of(start[0]) + j * sizeof(float));
  }
}

LW_TIER_END
