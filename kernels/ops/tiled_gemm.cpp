// A unit walks K in blocks and, within each, its columns in blocks. Sums wait in scratch memory
// between blocks of K, so blocking never regroups them.
#include "kernels/ops/gemm.h"

namespace lw {
namespace {

// Of the 4 MB that a thread may use, this much holds partial sums.
constexpr Index kMaxPartialFloats = Index{512} * 1024;

// Reading B where it lies saves a pass over it, but its rows are a stride apart. That is harmless
// if it is small, and the only choice if so few rows use it that memory sets the pace.
bool streams_b(const Gemm& gemm) { return gemm.b_layout == BLayout::kRows && gemm.m <= Index{8}; }

bool b_is_small(const Machine& machine, const Gemm& gemm) {
  return gemm.b_layout == BLayout::kRows &&
         gemm.k * gemm.b_stride * kFloatBytes <= machine.caches.l1 * Index{2};
}

}  // namespace

BlockShape cached_block(const Machine& machine, Index k, Index n) {
  // A quarter of L2 leaves room for the next block, which is being prefetched, and for A and C.
  const Index floats = machine.caches.l2 / Index{4} / kFloatBytes;
  constexpr Index kColumnStep = 64;
  const Index depth = even_piece(k, floats / std::min(round_up(n, kPanel), Index{128}), 4);
  return {depth, even_piece(n, floats / depth, kColumnStep)};
}

TiledGemmJob::TiledGemmJob(const Machine& machine, const Gemm& gemm) : GemmJob(machine, gemm) {
  if (gemm.is_empty()) return;
  const BlockShape cached = cached_block(machine, gemm.k, gemm.n);
  block_depth_ = cached.depth;
  block_columns_ = cached.columns;
  Index rows = gemm.m;
  Index columns = block_columns_;

  if (gemm.b_layout == BLayout::kPanels) {
    kernel_ = "tile";
    if (gemm.m <= kernels_.tile_rows && !gemm.a_is_transposed) {
      block_depth_ = std::max<Index>(gemm.k, 1);
      block_columns_ = columns = round_up(gemm.n, kPanel);
    } else if (block_columns_ < gemm.n) {
      rows = Index{512};
    }
  } else if (b_is_small(machine, gemm)) {
    kernel_ = "tile-in-place";
  } else if (streams_b(gemm)) {
    kernel_ = "tile-streamed";
    block_depth_ = Index{16};
    block_columns_ = columns = Index{4096};
  } else {
    kernel_ = "tile-packing";
    packs_b_ = true;
  }
  if (gemm.a_is_transposed) {
    // One transposed block of A serves several blocks of columns.
    block_depth_ = std::min(block_depth_, even_piece(gemm.k, 512, 4));
    rows = std::min<Index>(rows, 512);
    columns = std::max(columns, whole_steps(1024, block_columns_));
  }
  const bool blocks_k = block_depth_ < gemm.k;
  if (blocks_k) rows = std::min(rows, kMaxPartialFloats / std::min(columns, round_up(gemm.n, 64)));

  cut(rows, kernels_.tile_rows, columns, 64);
  block_columns_ = std::min({block_columns_, unit_columns_, round_up(gemm.n, kPanel)});
  if (gemm.a_is_transposed) packed_a_ = reserve<float>(unit_rows_ * (block_depth_ + kPanel));
  if (packs_b_) packed_b_ = reserve<float>((block_depth_ + 1) * block_columns_);
  if (blocks_k) partial_ = reserve<float>(unit_rows_ * round_up(unit_columns_, block_columns_));
}

void TiledGemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = rectangle(unit);
  Segment segment{};
  Block block{};
  block.rows = place.rows.count;
  block.segments = &segment;
  block.segment_count = 1;
  block.partial_stride = block_columns_;

  for (Index k = 0; !block.finishes; k += block_depth_) {
    const Range depth{k, std::min(block_depth_, gemm_.k - k)};
    segment.depth = depth.count;
    block.resumes = k > 0;
    block.finishes = depth.end() == gemm_.k;
    if (gemm_.a_is_transposed) {
      // The odd stride keeps the rows of a tile in different cache sets.
      block.a = packed_a_.in(scratch);
      block.a_stride = block_depth_ + kPanel;
      kernels_.transpose(place.a + k * gemm_.a_stride + place.rows.first, gemm_.a_stride,
                         depth.count, block.rows, packed_a_.in(scratch), block.a_stride);
    } else {
      block.a = place.a + place.rows.first * gemm_.a_stride + k;
      block.a_stride = gemm_.a_stride;
    }
    for (Index done = 0; done < place.columns.count; done += block_columns_) {
      const Range columns{place.columns.first + done,
                          std::min(block_columns_, place.columns.count - done)};
      block.columns = columns.count;
      if (block.resumes || !block.finishes)
        block.partial = partial_.in(scratch) + done * unit_rows_;
      aim_at_b(place, depth, columns, scratch, block);
      aim_at_outputs(place, columns.first, block);
      kernels_.multiply(block);
    }
  }
}

void TiledGemmJob::aim_at_b(const Rectangle& rectangle, Range depth, Range columns,
                            std::byte* scratch, Block& block) const {
  const Index stride = gemm_.b_stride;
  if (gemm_.b_layout == BLayout::kPanels) {
    block.b = rectangle.b + columns.first / kPanel * stride + depth.first * kPanel;
    block.b_row_stride = kPanel;
    block.b_panel_stride = stride;
    block.b_next = b_after(rectangle, depth, columns);
  } else if (packs_b_) {
    // A spare row between panels keeps them in different cache sets.
    float* packed = packed_b_.in(scratch);
    block.b = packed;
    block.b_row_stride = kPanel;
    block.b_panel_stride = (depth.count + 1) * kPanel;
    if (gemm_.b_layout == BLayout::kRows) {
      kernels_.pack(rectangle.b + depth.first * stride + columns.first, stride, depth.count,
                    columns.count, packed, block.b_panel_stride);
    } else {
      kernels_.pack_transposed(rectangle.b + columns.first * stride + depth.first, stride,
                               columns.count, depth.count, packed, block.b_panel_stride);
    }
  } else {
    block.b = rectangle.b + depth.first * stride + columns.first;
    block.b_row_stride = stride;
    block.b_panel_stride = kPanel;
    block.b_is_ragged = true;
  }
}

// The block of packed weights that this thread will most likely need next.
const float* TiledGemmJob::b_after(const Rectangle& rectangle, Range depth, Range columns) const {
  const auto at = [&](Index k, Index column) {
    return rectangle.b + column / kPanel * gemm_.b_stride + k * kPanel;
  };
  if (depth.end() < gemm_.k) return at(depth.end(), columns.first);
  return at(0, columns.end() < gemm_.n ? columns.end() : 0);
}

}  // namespace lw
